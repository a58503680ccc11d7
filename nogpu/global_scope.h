// Puts the emulator's CUDA where a program expects CUDA: at global scope. The nogpu command includes this
// before each of a program's files.
#pragma once

// CUDA's own headers bring these in, and programs count on that.
// NOLINTBEGIN(modernize-deprecated-headers)
#include <assert.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
// NOLINTEND(modernize-deprecated-headers)

#include <new>
#include <utility>

#include "cuda.h"

using namespace emulated;

// The translator removes the keywords. These are for a program that asks `#ifdef __host__`.
#define __host__ __host__
#define __device__ __device__
#define __global__ __global__
#define __shared__ __shared__
#define __constant__ __constant__
#define __forceinline__ __forceinline__

// NVIDIA's samples test these to learn which headers have been included.
#define __CUDA_RUNTIME_H__
#define __CUDA_RUNTIME_API_H__
#define __DRIVER_TYPES_H__
#ifndef CUDART_VERSION
#define CUDART_VERSION 13000
#endif
#define CUDA_VERSION CUDART_VERSION
