// Gathers the textbook kernels into their table. They have a namespace of their own, so no name that a
// learner picks can clash with one of ours.

namespace textbook {

#ifdef MLP_EMULATED
template <class... All>
void launchEmulated(const emulator::Launch& shape, All... all) {
  emulator::launchInspected(shape, all...);
}
#endif

#ifdef MLP_TRANSLATED
#include <kernels.cuh>
#else
#include "../kernels/bias.cuh"
#include "../kernels/column_sum.cuh"
#include "../kernels/gemm.cuh"
#include "../kernels/relu.cuh"
#include "../kernels/sgd.cuh"
#include "../kernels/softmax.cuh"
#endif

}  // namespace textbook

// Points `entry` at a generic lambda, if that can be called with the entry's arguments.
template <class Call, class... Arguments>
void bindIfCallable(void (*&entry)(Arguments...), Call call) {
  if constexpr (std::is_invocable_v<Call, Arguments...>) {
    static const Call kept = call;
    entry = [](Arguments... all) { kept(all...); };
  }
}

template <class T>
Kernels<T> textbookTable() {
  Kernels<T> table{};
#ifdef MLP_USES_TENSOR_CORES
  table.usesTensorCores = true;
#endif
#define MLP_BIND(name)       \
  bindIfCallable(table.name, \
                 [](auto... all) -> decltype(void(textbook::name(all...))) { textbook::name(all...); })
  MLP_BIND(gemm);
  MLP_BIND(addBias);
  MLP_BIND(reluForward);
  MLP_BIND(reluBackward);
  MLP_BIND(softmaxCrossEntropy);
  MLP_BIND(columnSum);
  MLP_BIND(momentumStep);
#undef MLP_BIND
  return table;
}
