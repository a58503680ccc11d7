// A program's __shared__, __device__ and __constant__ variables, which make themselves known before main.
// translator/variables.h writes the calls.
#pragma once

#include <cstddef>
#include <cstdint>

#include "calls.h"

namespace mlp::emulator {

// On either side of a __shared__ variable. A stray write shows there, and harms nothing.
constexpr size_t kSharedGuardBytes = 4 << 10;

struct Variable {
  const char* name;
  size_t bytes;
  Space space;
  char* address;  // null for a __shared__ one, since each CPU thread has its own:
  char* (*onThisThread)();
  const Variable* next;
};

inline const Variable* variables = nullptr;

inline bool add(Variable variable) {
  variable.next = variables;
  variables = new Variable(variable);
  return true;
}

// A const one lies in memory that cannot be written, which no check need watch.
template <class T>
bool registerVariable(T& variable, const char* name, Space space) {
  return !std::is_const_v<T> &&
         add({name, sizeof(T), space, const_cast<char*>(&reinterpret_cast<const volatile char&>(variable)),
              nullptr, nullptr});
}

// A CPU thread runs one block at a time. The memory is plain bytes, since a GPU runs no constructor on it
// either.
template <class T, class Label>
struct StaticShared {
  static MLP_INLINE char* address() {
    alignas(128) static thread_local char bytes[kSharedGuardBytes + sizeof(T) + kSharedGuardBytes];
    return bytes + kSharedGuardBytes;
  }
  static inline const bool registered =
      add({Label::name(), sizeof(T), Space::kShared, nullptr, &address, nullptr});
};

template <class T, class Label>
MLP_INLINE T& staticShared() {
  static_assert(sizeof(T) <= kUsualSharedBytes, "a kernel may declare at most 48 KB of __shared__ memory");
  static_cast<void>(&StaticShared<T, Label>::registered);
  return *reinterpret_cast<T*>(StaticShared<T, Label>::address());
}

template <class T>
MLP_INLINE T& dynamicShared() {
  return *static_cast<T*>(dynamicSharedMemory());
}

}  // namespace mlp::emulator
