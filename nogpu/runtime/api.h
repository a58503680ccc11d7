// The declarations of CUDA's runtime, as a program sees them. Each header's definitions are in its .cpp file.
#pragma once

#include "device.h"
#include "kernels.h"
#include "memory.h"
#include "streams.h"
