// Holds the CPU's vector activations to the scalar ones, bit for bit. Prints how many of how many differ.
//
//   units STRIDE   tries every STRIDE-th float, and the neighbours of each value where a formula changes

#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include "trainer/engines/simd/units.h"

int main(int /*argc*/, char** argv) {
  using namespace mlp;
  std::vector<float> sums;
  for (uint64_t bits = 0; bits < uint64_t(1) << 32; bits += std::stoul(argv[1]))
    sums.push_back(exact::bitCast<float>(uint32_t(bits)));
  for (const float edge : {0.0F, 0.17F, 2.5F, 12.0F, INFINITY}) {
    for (const float near : {std::nextafter(edge, 0.0F), edge, std::nextafter(edge, INFINITY)})
      sums.insert(sums.end(), {near, -near});
  }
  const int count = int(sums.size());
  sums.resize(count + 16);
  std::vector<float> values(sums.size()), slopes(sums.size());
  const auto same = [](float a, float b) {
    return exact::bitCast<int>(a) == exact::bitCast<int>(b) || (a != a && b != b);
  };
  int different = 0;
  for (const Activation activation : {Activation::kTanh, Activation::kSigmoid, Activation::kGelu}) {
    simd::activateRow(activation, sums.data(), count, values.data(), slopes.data());
    for (int i = 0; i < count; ++i) {
      different += int(!same(values[i], activate(activation, sums[i])) ||
                       !same(0.3F * slopes[i], activateBackward(activation, sums[i], 0.3F)));
    }
  }
  std::printf("%d of %d\n", different, count);
}
