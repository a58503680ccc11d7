// Named barriers, cp.async, the clock and programmatic dependent launch. The emulator's twins come second.
#pragma once

#include "../kernel_code.h"
#include "packed.h"

namespace mlp {

#ifndef MLP_EMULATED

__device__ inline unsigned sharedAddress(const void* pointer) {
  return unsigned(__cvta_generic_to_shared(pointer));
}

// A named barrier for `threads` of the block's threads, whole warps only. __syncthreads is number 0.
__device__ __forceinline__ void namedBarrierSync(int number, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

// Counts towards such a barrier, and goes on. Those who wait at it then see what this thread wrote.
__device__ __forceinline__ void namedBarrierArrive(int number, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

// A load from shared memory that the compiler keeps in its place among the others, so a prefetch stays one.
template <int kCount>
__device__ __forceinline__ Packed<float, kCount> loadVolatile(const float* shared) {
  Packed<float, kCount> v;
  const unsigned at = sharedAddress(shared);
  if constexpr (kCount == 1) {
    asm volatile("ld.volatile.shared.f32 %0, [%1];" : "=f"(v[0]) : "r"(at) : "memory");
  } else if constexpr (kCount == 2) {
    asm volatile("ld.volatile.shared.v2.f32 {%0, %1}, [%2];" : "=f"(v[0]), "=f"(v[1]) : "r"(at) : "memory");
  } else {
    asm volatile("ld.volatile.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(v[0]), "=f"(v[1]), "=f"(v[2]), "=f"(v[3])
                 : "r"(at)
                 : "memory");
  }
  return v;
}

// Tells the compiler a range that it cannot see, so that it can drop a loop or a test.
__device__ __forceinline__ int knownBelow(int value, int limit) {
  __builtin_assume(value >= 0 && value < limit);
  return value;
}

// Makes the compiler work a value out here, and not where it is used: for while a warp has to wait anyway.
template <class T>
__device__ __forceinline__ T readyNow(T value) {
  if constexpr (sizeof(T) == 8) {
    asm volatile("" : "+l"(value));
  } else if constexpr (std::is_same_v<T, float>) {
    asm volatile("" : "+f"(value));
  } else {
    asm volatile("" : "+r"(value));
  }
  return value;
}

// The block's dynamic shared memory, at an address that stays in a register. For sm_90 the compiler may
// else read a special register for each use, which takes longer than a load.
__device__ __forceinline__ float* sharedNow() {
  return static_cast<float*>(__cvta_shared_to_generic(readyNow(sharedAddress(dynamicShared<float>()))));
}

// Even and odd registers lie in two banks, and a multiply-add waits if it reads two operands from one. This
// has the compiler keep each sum in the other bank than a loaded vector's number with that index. It does so
// by a store that never runs, but the compiler must not know that `notNegative` is.
template <int kCount>
__device__ __forceinline__ void keepInOtherBanks(const Packed<float, kCount>& sums, int notNegative) {
  if constexpr (kCount == 2) {
    asm volatile(
        "{.reg .pred p; setp.lt.s32 p, %0, 0; @p st.shared.v2.f32 [%0], {%1, %2};}" ::"r"(notNegative),
        "f"(sums[1]), "f"(sums[0]));
  } else {
    asm volatile("{.reg .pred p; setp.lt.s32 p, %0, 0; @p st.shared.v4.f32 [%0], {%1, %2, %3, %4};}" ::"r"(
                     notNegative),
                 "f"(sums[1]), "f"(sums[0]), "f"(sums[3]), "f"(sums[2]));
  }
}

// Starts a copy of 16 bytes to shared memory. Before sm_80 it goes through registers, at once.
__device__ inline void cpAsync16(void* shared, const void* global) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(sharedAddress(shared)), "l"(global));
#else
  *static_cast<uint4*>(shared) = *static_cast<const uint4*>(global);
#endif
}

// The same for one word.
__device__ inline void cpAsync4(void* shared, const void* global) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(sharedAddress(shared)), "l"(global));
#else
  *static_cast<uint32_t*>(shared) = *static_cast<const uint32_t*>(global);
#endif
}

// cpAsync16, or 16 bytes of zeros; `global` is then not read.
__device__ inline void cpAsync16OrZeros(void* shared, const void* global, bool copies) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(sharedAddress(shared)), "l"(global),
               "r"(copies ? 16 : 0));
#else
  *static_cast<uint4*>(shared) = copies ? *static_cast<const uint4*>(global) : uint4{};
#endif
}

__device__ inline void cpAsyncWaitAll() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

__device__ inline void prefetchToL2(const void* global) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}

__device__ inline uint32_t cycleCount() {
  uint32_t cycles;
  asm volatile("mov.u32 %0, %%clock;" : "=r"(cycles)::"memory");
  return cycles;
}

// Waits until `cycles` after the reading `from`. A clock that jumps, either way, ends the wait.
__device__ inline void pauseSince(uint32_t from, uint32_t cycles) {
  while (cycleCount() - from < cycles) {
  }
}

// Holds the thread until `value` is there, by a test whose outcome does no harm.
__device__ inline void awaitValue(uint32_t value) {
  asm volatile("{.reg .pred p; setp.eq.u32 p, %0, 0x9e3779b9; @p nanosleep.u32 0;}" ::"r"(value) : "memory");
}

// Programmatic dependent launch: a kernel started by launchDependent may run beside the one before it up to
// this call, and lets the next one start after it.
__device__ inline void gridDependencyWait() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// Lets the next kernel start, and waits for nothing.
__device__ inline void launchDependents() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// While the kernel runs, a multiprocessor gives shared memory all it can, and L1 the rest. The split changes
// only on an idle one, so this leaves room for another kernel's blocks.
template <auto kKernel>
void preferSharedMemory() {
  checkCuda(
      cudaFuncSetAttribute(reinterpret_cast<const void*>(kKernel),
                           cudaFuncAttributePreferredSharedMemoryCarveout, cudaSharedmemCarveoutMaxShared),
      "asking for shared memory");
}

// `early` needs code built for sm_90 or later. Without it this is an ordinary launch.
template <auto kKernel, class Argument>
void launchDependent(const char* name, bool early, dim3 grid, dim3 block, size_t sharedBytes,
                     const Argument& argument) {
  LaunchShape shape(reinterpret_cast<const void*>(kKernel), grid, block, sharedBytes, 1);
  // A graph can hold such a launch only from CUDA 12.3, in the toolkit and in the driver.
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (early && lesser(driver, CUDART_VERSION) >= 12030)
    shape.add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed = 1;
  cudaLaunchKernelEx(&shape.config, kKernel, argument);
  finishLaunch(name);
}

#else

inline void namedBarrierSync(int number, int threads, int line = __builtin_LINE()) {
  emulator::runningBlock->barrier(number, threads, line);
}

inline void namedBarrierArrive(int number, int threads) { emulator::runningBlock->arrive(number, threads); }

template <int kCount>
Packed<float, kCount> loadVolatile(const float* shared) {
  return loadPacked<kCount>(shared);
}

inline int knownBelow(int value, int limit) {
  if (value < 0 || value >= limit)
    emulator::runningBlock->fail("a value is outside the range that was promised");
  return value;
}

template <class T>
T readyNow(T value) {
  return value;
}

inline float* sharedNow() { return dynamicShared<float>(); }

template <int kCount>
void keepInOtherBanks(const Packed<float, kCount>& /*sums*/, int /*notNegative*/) {}

inline void cpAsync16(void* shared, const void* global) { std::memcpy(shared, global, 16); }
inline void cpAsync4(void* shared, const void* global) { std::memcpy(shared, global, 4); }
inline void cpAsync16OrZeros(void* shared, const void* global, bool copies) {
  *static_cast<Quad*>(shared) = copies ? *static_cast<const Quad*>(global) : Quad{};
}

inline void cpAsyncWaitAll() {}

inline void prefetchToL2(const void* /*global*/) {}
inline uint32_t cycleCount() { return 0; }
inline void pauseSince(uint32_t /*from*/, uint32_t /*cycles*/) {}
inline void awaitValue(uint32_t /*value*/) {}
inline void gridDependencyWait() {}
inline void launchDependents() {}

template <auto kKernel>
void preferSharedMemory() {}

template <auto kKernel, class Argument>
void launchDependent(const char* /*name*/, bool /*early*/, dim3 grid, dim3 block, size_t sharedBytes,
                     const Argument& argument) {
  LAUNCH_SHARED(kKernel, grid, block, sharedBytes, argument);
}

#endif

}  // namespace mlp
