// kernel<<<grid, block, bytes, stream>>>(arguments...) on the emulator.
#pragma once

#include <type_traits>

#include "calls.h"

namespace mlp::emulator {

struct Chevrons {
  Dim3 grid;
  Dim3 block;
  size_t sharedBytes;
  const void* stream;
  const char* file;
  int line;
  Chevrons(Dim3 blocks, Dim3 threads, size_t bytes = 0, const void* queue = nullptr,
           const char* inFile = __builtin_FILE(), int onLine = __builtin_LINE())
      : grid(blocks), block(threads), sharedBytes(bytes), stream(queue), file(inFile), line(onLine) {}
};

template <class T>
struct Passing {
  static T send(T value) { return value; }
  static T receive(T value) { return value; }
};

// A reference travels as a pointer, and like one it must lead to memory that the GPU can reach.
template <class T>
struct Passing<T&> {
  T* address;
  operator T&() const { return *address; }
  static T* send(T& value) { return &value; }
  static Passing receive(T* sent) { return {sent}; }
};

// Converts the arguments to the kernel's parameters, as a call would: so NULL and braces work.
template <class Call, class... Parameters>
struct Launcher {
  Launch shape;
  Call call;

  void operator()(Parameters... arguments) const {
    if constexpr ((std::is_reference_v<Parameters> || ...)) {
      const auto byAddress = [kernel = call](auto... sent)
                                 MLP_KERNEL_LAMBDA { kernel(Passing<Parameters>::receive(sent)...); };
      launchInspected(shape, byAddress, Passing<Parameters>::send(arguments)...);
    } else {
      launchInspected(shape, call, arguments...);
    }
  }

  // For default arguments, and for a template whose parameters are still to be deduced.
  template <class... Arguments, class = std::enable_if_t<sizeof...(Arguments) != sizeof...(Parameters)>>
  void operator()(Arguments... arguments) const {
    launchInspected(shape, call, arguments...);
  }
};

template <class Call>
struct LauncherOfFunction {
  Launch shape;
  Call call;

  template <class... Parameters>
  Launcher<Call, Parameters...> operator()(void (*kernel)(Parameters...)) const {
    Launch known = shape;
    known.function = reinterpret_cast<const void*>(kernel);
    return {known, call};
  }
};

// `call` calls the kernel. `find` passes it to its argument, and compiles only if its name is of one
// function.
template <class Call, class Find>
auto launcher(const char* name, const Chevrons& chevrons, Call call, Find find) {
  Launch shape{name, chevrons.grid, chevrons.block, chevrons.sharedBytes};
  shape.stream = chevrons.stream;
  shape.file = chevrons.file;
  shape.line = chevrons.line;
  if constexpr (std::is_invocable_v<Find, LauncherOfFunction<Call>>) {
    return find(LauncherOfFunction<Call>{shape, call});
  } else {
    return Launcher<Call>{shape, call};
  }
}

}  // namespace mlp::emulator
