// Binds the textbook kernels to the GPU and to the emulator.
//
// `make cases` and `make check` compile just this part anew, with MLP_KERNELS_ONLY: in float32 alone.

#include "kernel_headers.h"
#include "kernel_table.h"

#define MLP_DEVICE_CODE "src/training/textbook.cuh"
#define MLP_INSPECTED
#include "trainer/device/compile_twice.h"

namespace mlp {

template <class T>
Kernels<T> textbookKernels([[maybe_unused]] bool onGpu) {
#ifdef __CUDACC__
  if (onGpu) return gpu::textbookTable<T>();
#endif
  return emulated::textbookTable<T>();
}

std::string kernelPath(const char* file) {
#ifdef MLP_TRANSLATED
  if (std::strstr(MLP_OWN_FILES, file) != nullptr) return MLP_OWN_FOLDER + std::string(file);
#endif
  return "src/kernels/" + std::string(file);
}

template Kernels<float> textbookKernels(bool);

#ifdef MLP_KERNELS_ONLY
template <>
Kernels<double> textbookKernels(bool /*onGpu*/) {
  return {};
}
#else
template Kernels<double> textbookKernels(bool);
#endif

}  // namespace mlp
