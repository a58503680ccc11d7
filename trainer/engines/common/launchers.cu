// The small kernels that the engines share: one for each kind of work in step_work.h and inference_work.h.

#include "inference_work.h"
#include "step_work.h"

#ifdef __CUDACC__
#include "../../ops/for_each.cuh"
#include "../../ops/tensor_op.cuh"
#else
#include "base/error.h"
#endif

namespace mlp {

#ifdef __CUDACC__

template <class Work>
void launchRowWork(const char* name, int rows, const Work& work) {
  launchRows(name, rows, work);
}

template <class Work>
void launchEntryWork(const char* name, int rows, int cols, const Work& work) {
  launchEntries(name, rows, cols, work);
}

// The shapes are known, so this needs only the tensor operation's kernel, and none of its planning.
template <class T>
void launchSumsOfSquares(Matrix<const T> values, T* scratch, T* sums) {
  strided::reduce(tensor::Loops{{{values.rows, 1, 1, 1}}, {{values.cols, 1}}}, scratch, op::Sum(),
                  op::Square(), tensor::Output<T>{{sums, {{1}}, {}}, 1, 0},
                  tensor::Operand<const T>{values.data, {{values.cols}}, {{1}}});
}

#else

// A build without nvcc opens no GPU, so none of this is reached.
[[noreturn]] inline void refuseLaunch() { throw deviceError("this build was made without CUDA"); }

template <class Work>
void launchRowWork(const char* /*name*/, int /*rows*/, const Work& /*work*/) {
  refuseLaunch();
}

template <class Work>
void launchEntryWork(const char* /*name*/, int /*rows*/, int /*cols*/, const Work& /*work*/) {
  refuseLaunch();
}

template <class T>
void launchSumsOfSquares(Matrix<const T> /*values*/, T* /*scratch*/, T* /*sums*/) {
  refuseLaunch();
}

#endif

#define MLP_STEP_KERNELS(T)                                                              \
  template void launchRowWork(const char*, int, const FillSchedule<T>&);                 \
  template void launchRowWork(const char*, int, const MeanLosses<T>&);                   \
  template void launchRowWork(const char*, int, const GatherRows<T>&);                   \
  template void launchRowWork(const char*, int, const TakeLoss<T>&);                     \
  template void launchEntryWork(const char*, int, int, const ActivateUnits<T>&);         \
  template void launchEntryWork(const char*, int, int, const ActivateUnitsBackward<T>&); \
  template void launchEntryWork(const char*, int, int, const DropUnits<T>&);             \
  template void launchEntryWork(const char*, int, int, const ApplyGradients<T>&);        \
  template void launchSumsOfSquares(Matrix<const T>, T*, T*)
MLP_STEP_KERNELS(float);
MLP_STEP_KERNELS(double);
#undef MLP_STEP_KERNELS

#define MLP_SCALING_KERNELS(Stored)                                                       \
  template void launchEntryWork(const char*, int, int, const ScaleCells<Stored, Half>&);  \
  template void launchEntryWork(const char*, int, int, const ScaleCells<Stored, float>&); \
  template void launchEntryWork(const char*, int, int, const ScaleCells<Stored, double>&)
MLP_SCALING_KERNELS(uint8_t);
MLP_SCALING_KERNELS(float);
MLP_SCALING_KERNELS(double);
#undef MLP_SCALING_KERNELS

template void launchEntryWork(const char*, int, int, const MarkRowsBeyond<float>&);
template void launchEntryWork(const char*, int, int, const MarkRowsBeyond<double>&);
template void launchEntryWork(const char*, int, int, const AnswerShortRows&);
template void launchRowWork(const char*, int, const AnswerRows&);

}  // namespace mlp
