// CUDA's runtime: allocating, copying and filling memory of every kind.
#pragma once

#include <cstdint>
#include <type_traits>

#include "base/compiler.h"
#include "types.h"

namespace mlp::emulator {

// How many bytes lie from a pointer to the end of its array, where the compiler can tell; else SIZE_MAX.
MLP_INLINE size_t roomAt(const void* pointer) {
#if defined(__CUDACC__) || (!defined(__clang__) && __GNUC__ < 12)
  return __builtin_object_size(pointer, 0);
#else
  return __builtin_dynamic_object_size(pointer, 0);
#endif
}

struct Transfer {
  void* to;
  const void* from;
  size_t bytes;
  emulated::cudaMemcpyKind kind;
  emulated::cudaStream_t stream;
  bool waits;
  size_t roomTo = SIZE_MAX, roomFrom = SIZE_MAX;
};

// What a program gives as a __device__ or __constant__ variable. It may be something else by mistake.
struct SymbolArgument {
  const void* address;
  size_t bytes = 0;  // 0 unless it is surely a variable, and no mere pointer

  template <class T, class Value = std::remove_reference_t<T>,
            class = std::enable_if_t<!std::is_same_v<std::decay_t<T>, SymbolArgument>>>
  SymbolArgument(T&& symbol) : address((const void*)&symbol) {
    if constexpr (std::is_same_v<std::remove_cv_t<Value>, const void*>) address = symbol;
    if constexpr (std::is_reference_v<T> && !std::is_pointer_v<Value>) bytes = sizeof symbol;
  }
};

emulated::cudaError_t copyMemory(const char* name, const Transfer& transfer);

// The variable, `offset` bytes in, stands for one end of the transfer.
emulated::cudaError_t copySymbol(const char* name, const Transfer& transfer, SymbolArgument symbol,
                                 size_t offset, bool toSymbol);

}  // namespace mlp::emulator

namespace emulated {

cudaError_t cudaMalloc(void** pointer, size_t bytes);
cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream);
cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned flags = cudaMemAttachGlobal);
cudaError_t cudaMallocHost(void** pointer, size_t bytes, unsigned flags = 0);
cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned flags);
cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height);
cudaError_t cudaMalloc3D(cudaPitchedPtr* pointer, cudaExtent extent);
cudaError_t cudaHostGetDevicePointer(void** pointer, void* onHost, unsigned flags);
cudaError_t cudaFree(void* memory);
cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream);
cudaError_t cudaFreeHost(void* memory);
cudaError_t cudaHostRegister(void* memory, size_t bytes, unsigned flags);
cudaError_t cudaHostUnregister(void* memory);

// The same for a pointer of any type.
#define MLP_FOR_ANY_POINTER(name)                                                                      \
  template <class T, class... Rest>                                                                    \
  MLP_INLINE std::enable_if_t<!std::is_same_v<T, void>, cudaError_t> name(T** pointer, Rest... rest) { \
    return name((void**)pointer, rest...);                                                             \
  }
MLP_FOR_ANY_POINTER(cudaMalloc)
MLP_FOR_ANY_POINTER(cudaMallocManaged)
MLP_FOR_ANY_POINTER(cudaMallocHost)
MLP_FOR_ANY_POINTER(cudaHostAlloc)
MLP_FOR_ANY_POINTER(cudaMallocPitch)
MLP_FOR_ANY_POINTER(cudaHostGetDevicePointer)
#undef MLP_FOR_ANY_POINTER

template <class T>
MLP_INLINE cudaError_t cudaMallocAsync(T** pointer, size_t bytes, cudaStream_t stream) {
  return cudaMallocAsync((void**)pointer, bytes, stream);
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total);
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer);
cudaError_t cudaGetSymbolAddress(void** address, mlp::emulator::SymbolArgument symbol);
cudaError_t cudaGetSymbolSize(size_t* bytes, mlp::emulator::SymbolArgument symbol);
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device);
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value);
cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const cudaMemAccessDesc* devices, size_t count);
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t bytesToKeep);

// Hints about managed memory, as CUDA 12 and as CUDA 13 take them.
cudaError_t cudaMemPrefetchAsync(const void* memory, size_t bytes, int device, cudaStream_t stream = nullptr);
cudaError_t cudaMemPrefetchAsync(const void* memory, size_t bytes, cudaMemLocation where, unsigned flags,
                                 cudaStream_t stream = nullptr);
cudaError_t cudaMemAdvise(const void* memory, size_t bytes, cudaMemoryAdvise advice, int device);
cudaError_t cudaMemAdvise(const void* memory, size_t bytes, cudaMemoryAdvise advice, cudaMemLocation where);
cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* memory, size_t bytes = 0,
                                     unsigned flags = cudaMemAttachSingle);

cudaError_t cudaMemset(void* to, int value, size_t bytes);
cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream = nullptr);
cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height);
cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream = nullptr);
cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent);
cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent extent, cudaStream_t stream = nullptr);

cudaError_t cudaMemcpy2D(void* to, size_t toPitch, const void* from, size_t fromPitch, size_t width,
                         size_t height, cudaMemcpyKind kind);
cudaError_t cudaMemcpy2DAsync(void* to, size_t toPitch, const void* from, size_t fromPitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream = nullptr);
cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* asked);
cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* asked, cudaStream_t stream = nullptr);
cudaError_t cudaMemcpyPeer(void* to, int toDevice, const void* from, int fromDevice, size_t bytes);
cudaError_t cudaMemcpyPeerAsync(void* to, int toDevice, const void* from, int fromDevice, size_t bytes,
                                cudaStream_t stream = nullptr);

// These are inline, because only the program's compiler knows how long a host array is.
MLP_INLINE cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  using namespace mlp::emulator;
  return copyMemory("cudaMemcpy", {to, from, bytes, kind, nullptr, true, roomAt(to), roomAt(from)});
}

MLP_INLINE cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                       cudaStream_t stream = nullptr) {
  using namespace mlp::emulator;
  return copyMemory("cudaMemcpyAsync", {to, from, bytes, kind, stream, false, roomAt(to), roomAt(from)});
}

MLP_INLINE cudaError_t cudaMemcpyToSymbol(mlp::emulator::SymbolArgument symbol, const void* from,
                                          size_t bytes, size_t offset = 0,
                                          cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  using namespace mlp::emulator;
  return copySymbol("cudaMemcpyToSymbol", {nullptr, from, bytes, kind, nullptr, true, SIZE_MAX, roomAt(from)},
                    symbol, offset, true);
}

MLP_INLINE cudaError_t cudaMemcpyToSymbolAsync(mlp::emulator::SymbolArgument symbol, const void* from,
                                               size_t bytes, size_t offset = 0,
                                               cudaMemcpyKind kind = cudaMemcpyHostToDevice,
                                               cudaStream_t stream = nullptr) {
  using namespace mlp::emulator;
  return copySymbol("cudaMemcpyToSymbolAsync",
                    {nullptr, from, bytes, kind, stream, false, SIZE_MAX, roomAt(from)}, symbol, offset,
                    true);
}

MLP_INLINE cudaError_t cudaMemcpyFromSymbol(void* to, mlp::emulator::SymbolArgument symbol, size_t bytes,
                                            size_t offset = 0, cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  using namespace mlp::emulator;
  return copySymbol("cudaMemcpyFromSymbol", {to, nullptr, bytes, kind, nullptr, true, roomAt(to)}, symbol,
                    offset, false);
}

MLP_INLINE cudaError_t cudaMemcpyFromSymbolAsync(void* to, mlp::emulator::SymbolArgument symbol, size_t bytes,
                                                 size_t offset = 0,
                                                 cudaMemcpyKind kind = cudaMemcpyDeviceToHost,
                                                 cudaStream_t stream = nullptr) {
  using namespace mlp::emulator;
  return copySymbol("cudaMemcpyFromSymbolAsync", {to, nullptr, bytes, kind, stream, false, roomAt(to)},
                    symbol, offset, false);
}

}  // namespace emulated
