// Launches the generic persistent kernel. Its planner is host code, which engine.cpp keeps away from nvcc.

#include "kernel.cuh"

namespace mlp::persistent::generic {

template <class T>
void launchKernel(const Arguments<T>& arguments, int blocks, int models) {
  launchCooperative<trainGeneric<T>>("trainGeneric", dim3(blocks, models), kThreads,
                                     arguments.programAt + arguments.programs.cols * sizeof(Operation),
                                     arguments);
}

template void launchKernel(const Arguments<Half>&, int, int);
template void launchKernel(const Arguments<float>&, int, int);

}  // namespace mlp::persistent::generic
