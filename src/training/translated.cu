// The textbook kernels as make compiles them: in ordinary CUDA, which make/translate.awk has rewritten.

#include "kernel_headers.h"
#include "nogpu/ordinary_cuda.h"

#include <kernel_includes.h>

#define MLP_TRANSLATED
#include "textbook.cu"  // NOLINT(bugprone-suspicious-include)
