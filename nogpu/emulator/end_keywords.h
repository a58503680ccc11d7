// Ends what begin_keywords.h began. There is no include guard.

#pragma pop_macro("MLP_EMULATED")
#pragma pop_macro("__global__")
#pragma pop_macro("__device__")
#pragma pop_macro("__host__")
#pragma pop_macro("__shared__")
#pragma pop_macro("__forceinline__")
#pragma pop_macro("__launch_bounds__")
#pragma pop_macro("__align__")
#pragma pop_macro("__restrict__")
