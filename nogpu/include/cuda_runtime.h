// Lets a kernel file include this CUDA header where there is no CUDA. The emulator has the declarations.
