// The macros that translate.awk writes, for the GPU or, after begin_keywords.h, for the emulator.
// There is no include guard.

#undef MLP_LAUNCH
#undef MLP_ON_GPU
#undef MLP_ON_CPU

#ifndef MLP_EMULATED

// clang-format off
#define MLP_LAUNCH(kernel, shape, arguments) \
  (MLP_UNWRAP kernel<<<MLP_UNWRAP shape>>> arguments, ::mlp::finishLaunch(MLP_QUOTE kernel))
// clang-format on
#define MLP_ON_GPU(...) __VA_ARGS__
#define MLP_ON_CPU(...)

#else

#define MLP_LAUNCH(kernel, shape, arguments) MLP_LAUNCH_NAMED(MLP_QUOTE kernel, kernel, shape, arguments)
#define MLP_LAUNCH_NAMED(name, kernel, shape, arguments)                                                \
  ::mlp::emulator::launcher(                                                                            \
      name, ::mlp::emulator::Chevrons shape,                                                            \
      [=](auto... mlpCopies) MLP_KERNEL_LAMBDA { MLP_UNWRAP kernel(mlpCopies...); },                    \
      [=](auto mlpFind) -> decltype(mlpFind(MLP_UNWRAP kernel)) { return mlpFind(MLP_UNWRAP kernel); }) \
      arguments

#define MLP_ON_GPU(...)
#define MLP_ON_CPU(...) __VA_ARGS__

// Outside a function, the pointer is another name for one that the emulator keeps.
#define MLP_LOCAL_EXTERN_SHARED(Array, name) \
  [[maybe_unused]] const auto name = static_cast<std::decay_t<Array>>(::mlp::emulator::dynamicSharedMemory())
#define MLP_GLOBAL_EXTERN_SHARED(Array, name) \
  extern __thread std::decay_t<Array> name asm("mlp_dynamic_shared")

// `make check` and `make analyze` see the same code, and no kernel may hide from them.
#ifdef __SANITIZE_THREAD__
#define MLP_UNROLLED(...)                                    \
  switch (::mlp::emulator::announceUnrolled(__VA_ARGS__), 0) \
  default:
#pragma GCC poison no_sanitize no_sanitize_thread no_sanitize_coverage
#pragma GCC poison __no_sanitize__ __no_sanitize_thread__ __no_sanitize_coverage__
#else
#define MLP_UNROLLED(...)
#endif

#undef __constant__
#undef __noinline__
#undef __grid_constant__
#undef __maxnreg__
#define __constant__ __attribute__((abi_tag("constant")))  // which marks its name in the symbol table
#define __noinline__
#define __grid_constant__
#define __maxnreg__(count)

#endif
