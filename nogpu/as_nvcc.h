// What nvcc defines for a .cu file. It comes after the emulator's headers, which would take it for the real
// nvcc.
#pragma once

#define __CUDACC__
#define __NVCC__
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#define __CUDACC_VER_BUILD__ 0
#define __CUDACC_EXTENDED_LAMBDA__
