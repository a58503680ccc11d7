// Holds the CPU's vector activations to the scalar ones, bit for bit. Prints how many of how many differ.
//
//   units STRIDE   tries every STRIDE-th float, and the neighbours of each value where a formula changes

#include <cmath>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#include "trainer/engines/simd/units.h"

using namespace mlp;

// `sums` ends in 16 values of padding.
template <class T>
int differences(const std::vector<T>& sums, Activation activation) {
  const int count = int(sums.size()) - 16;
  std::vector<T> values(sums.size()), slopes(sums.size());
  const auto same = [](T a, T b) {
    return (a == b && std::signbit(a) == std::signbit(b)) || (a != a && b != b);
  };
  // On a thread of its own, since wide vectors leave their registers in a state that slows the scalar code.
  std::thread([&] {
    simd::activateRow(activation, sums.data(), count, values.data(), slopes.data());
  }).join();
  int different = 0;
  for (int i = 0; i < count; ++i) {
    different += int(!same(values[i], activate(activation, sums[i])) ||
                     !same(T(0.3) * slopes[i], activateBackward(activation, sums[i], T(0.3))));
  }
  return different;
}

int main(int /*argc*/, char** argv) {
  std::vector<float> sums;
  for (uint64_t bits = 0; bits < uint64_t(1) << 32; bits += std::stoul(argv[1]))
    sums.push_back(exact::bitCast<float>(uint32_t(bits)));
  for (const float edge : {0.0F, 0.17F, 12.0F, 32.0F, INFINITY}) {
    for (const float near : {std::nextafter(edge, 0.0F), edge, std::nextafter(edge, INFINITY)})
      sums.insert(sums.end(), {near, -near});
  }
  const int count = int(sums.size());
  sums.resize(count + 16);
  int different = differences(sums, Activation::kGelu);
  for (const Activation activation : {Activation::kTanh, Activation::kSigmoid})
    different += differences(sums, activation) + differences<double>({sums.begin(), sums.end()}, activation);
  std::printf("%d of %d\n", different, count);
}
