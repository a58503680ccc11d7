// A program's `new` and `delete`, which tell host_heap.h. The library's other forms call these. They are
// weak, so a program may bring its own.

#include "host_heap.h"

#include <cstdlib>
#include <new>

__attribute__((weak)) void* operator new(size_t bytes) {
  void* memory = std::malloc(bytes > 0 ? bytes : 1);
  if (memory == nullptr) throw std::bad_alloc();
  return mlp::emulator::HostHeap::add(memory, bytes, false);
}

__attribute__((weak)) void operator delete(void* memory) noexcept {
  mlp::emulator::HostHeap::remove(memory);
  std::free(memory);
}

__attribute__((weak)) void operator delete(void* memory, size_t /*bytes*/) noexcept {
  operator delete(memory);
}
