// Serves the functions of base/ and ops/activation.h, one value at a time.
#include "trainer/ops/cos_power.h"
#include "trainer/model/streams.h"
#include "base/isa.h"
#include "base/threads.h"
#include "trainer/ops/activation.h"
#include "requests.h"

namespace {

using namespace mlp;

template <class T>
T evaluate(const std::string& name, T x) {
  if (name == "exp") return exact::exp(x);
  if (name == "log") return exact::log(x);
  if (name == "cos") return T(exact::cos(x));
  const Activation activation = name[0] == 'r'   ? Activation::kRelu
                                : name[0] == 't' ? Activation::kTanh
                                : name[0] == 's' ? Activation::kSigmoid
                                                 : Activation::kGelu;
  return name.back() == '\'' ? activateBackward(activation, x, T(1)) : activate(activation, x);
}

template <class T>
void evaluateAll(const std::string& name) {
  std::vector<T> values = requests::readArray<T>();
  runWithFma([&]() MLP_INLINE_LAMBDA {
    for (T& value : values) value = evaluate(name, value);
  });
  requests::answer(values);
}

// One whole permutation for each of the first epochs.
void permutations() {
  const auto count = int(requests::read<int64_t>());
  const auto epochs = requests::read<int64_t>();
  std::vector<int> all;
  for (int64_t epoch = 0; epoch < epochs; ++epoch) {
    for (int i = 0; i < count; ++i)
      all.push_back(permutedIndex(i, count, streamFor(1, Purpose::kEpochOrder, epoch)));
  }
  requests::answer(all);
}

}  // namespace

int main() {
  requests::serve([](const std::string& name) {
    if (name == "permutations") return permutations();
    if (name == "quota") return requests::answer(std::vector<double>{cpuQuota(requests::readText())});
    requests::readText() == "float32" ? evaluateAll<float>(name) : evaluateAll<double>(name);
  });
}
