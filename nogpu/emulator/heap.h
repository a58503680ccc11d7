// What the translator puts in place of a kernel's `new` and `delete`. The host may run the same code.
#pragma once

#include <cstddef>
#include <new>
#include <type_traits>

#include "calls.h"

namespace mlp::emulator {

struct KernelsHeap {};

// `object` may lie anywhere in its block of the heap.
struct HeapBlock {
  void* first;
  size_t bytesLeft;  // from the object on
};
HeapBlock heapBlockOf(const void* object);

template <class T>
MLP_INLINE void deleteObject(T* object) {
  if (object == nullptr || !insideKernel()) return delete object;
  void* block = heapBlockOf(object).first;
  object->~T();
  releaseInKernel(block);
}

template <class T>
MLP_INLINE void deleteArray(T* objects) {
  if (objects == nullptr || !insideKernel()) return delete[] objects;
  const HeapBlock block = heapBlockOf(objects);
  if constexpr (std::is_class_v<T>) {
    for (size_t i = block.bytesLeft / sizeof(T); i-- > 0;) objects[i].~T();
  }
  releaseInKernel(block.first);
}

}  // namespace mlp::emulator

// As on a GPU, these give null when the heap is full.
MLP_INLINE void* operator new(size_t bytes, mlp::emulator::KernelsHeap /*heap*/) noexcept {
  return mlp::emulator::insideKernel() ? mlp::emulator::allocateInKernel(bytes) :
                                       operator new(bytes, std::nothrow);
}
MLP_INLINE void* operator new[](size_t bytes, mlp::emulator::KernelsHeap /*heap*/) noexcept {
  return mlp::emulator::insideKernel() ? mlp::emulator::allocateInKernel(bytes) :
                                       operator new[](bytes, std::nothrow);
}
