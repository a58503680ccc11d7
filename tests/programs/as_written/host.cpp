// Host code alone, which nvcc leaves to the C++ compiler.

#include <cuda_runtime.h>

#ifdef __CUDACC__
#error "this is no CUDA file"
#endif

int twiceOnHost(int x) { return 2 * make_int2(x, 0).x; }
