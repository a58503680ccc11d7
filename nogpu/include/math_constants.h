// Lets a kernel file include this CUDA header where there is no CUDA.
#pragma once

#ifndef __CUDACC__
#define CUDART_INF_F __builtin_inff()
#define CUDART_NAN_F __builtin_nanf("")
#endif
