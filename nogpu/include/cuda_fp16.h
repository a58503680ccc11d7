// Lets a program include this CUDA header where there is no CUDA. ../cuda.h has the declarations.
