// The capstone's kernels as a file of an ordinary CUDA program, for the nogpu command to compile: see
// make/check.mk. make writes the file in brackets with splice.awk.

#include <kernels.cu>

#include "base/error.h"
#include "kernels.h"

#include "bind_kernels.h"

mlp::course::Kernels mlp::course::learnersKernels(bool /*onGpu*/) { return mlp_binding::table(); }
std::string mlp::course::placeOf(const std::string& section) { return mlp_binding::placeOf(section); }
