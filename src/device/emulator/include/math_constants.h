// Lets a kernel file include this CUDA header where there is no CUDA.
#pragma once

#define CUDART_INF_F __builtin_inff()
#define CUDART_NAN_F __builtin_nanf("")
