// Relaxed, acquire and release accesses, by which blocks pass words through global memory.
// The emulator's twins come second.
#pragma once

#include "../kernel_code.h"
#include "packed.h"

namespace mlp {

#ifndef MLP_EMULATED

// Loads and stores that other blocks may race with. Each word is atomic, and nothing is ordered.
__device__ inline void storeRelaxed(uint32_t* to, Packed<uint32_t, 1> w) {
  asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(to), "r"(w[0]));
}
__device__ inline void storeRelaxed(uint32_t* to, Packed<uint32_t, 2> w) {
  asm volatile("st.relaxed.gpu.global.v2.u32 [%0], {%1, %2};" ::"l"(to), "r"(w[0]), "r"(w[1]));
}
__device__ inline void storeRelaxed(uint32_t* to, Packed<uint32_t, 4> w) {
  asm volatile("st.relaxed.gpu.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(w[0]), "r"(w[1]),
               "r"(w[2]), "r"(w[3]));
}
__device__ inline void loadRelaxed(Packed<uint32_t, 1>& w, const uint32_t* from) {
  asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(w[0]) : "l"(from));
}
__device__ inline void loadRelaxed(Packed<uint32_t, 2>& w, const uint32_t* from) {
  asm volatile("ld.relaxed.gpu.global.v2.u32 {%0, %1}, [%2];" : "=r"(w[0]), "=r"(w[1]) : "l"(from));
}
__device__ inline void loadRelaxed(Packed<uint32_t, 4>& w, const uint32_t* from) {
  asm volatile("ld.relaxed.gpu.global.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
               : "l"(from));
}

// The same for 16 bytes that are atomic as a whole. These need kIsSm90a.
__device__ inline void storeRelaxed128(uint32_t* to, Packed<uint32_t, 4> w) {
  const auto halves = exact::bitCast<Packed<uint64_t, 2>>(w);
  asm volatile("{.reg .b128 w; mov.b128 w, {%1, %2}; st.relaxed.gpu.global.b128 [%0], w;}" ::"l"(to),
               "l"(halves[0]), "l"(halves[1]));
}

__device__ inline Packed<uint32_t, 4> loadRelaxed128(const uint32_t* from) {
  Packed<uint64_t, 2> halves;
  asm volatile("{.reg .b128 w; ld.relaxed.gpu.global.b128 w, [%2]; mov.b128 {%0, %1}, w;}"
               : "=l"(halves[0]), "=l"(halves[1])
               : "l"(from));
  return exact::bitCast<Packed<uint32_t, 4>>(halves);
}

// Ends the launch once a wait has polled for some seconds. It counts polls and not time, because the
// whole kernel stands still while another process has the GPU.
__device__ inline void keepWaiting(int polls) {
  if (polls > 1 << 23) __trap();
}

// Orders this thread's loads and stores for the whole GPU. __threadfence promises more, and takes longer.
__device__ inline void fenceAcqRel() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }

// Whoever sees the new count also sees what this thread wrote before, or saw written.
__device__ inline void addRelease(uint32_t* count, uint32_t by) {
  asm volatile("red.release.gpu.global.add.u32 [%0], %1;" ::"l"(count), "r"(by) : "memory");
}

__device__ inline uint32_t loadAcquire(const uint32_t* count) {
  uint32_t seen;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(count) : "memory");
  return seen;
}

// Returns the count, once it is at least `least`.
__device__ inline uint32_t pollAcquire(const uint32_t* count, uint32_t least) {
  uint32_t seen = 0;
  for (int polls = 0; seen < least; keepWaiting(++polls)) seen = loadAcquire(count);
  return seen;
}

// The same by a whole warp, which leaves the loop together.
__device__ inline void pollAcquireByWarp(const uint32_t* count, uint32_t least) {
  for (int polls = 0; __any_sync(~0U, loadAcquire(count) < least);) keepWaiting(++polls);
}

#else

// Blocks that wait for each other share one CPU thread, so plain accesses serve.
template <class Word, int kCount>
void storeRelaxed(Word* to, Packed<Word, kCount> words) {
  storePacked(to, words);
}

template <class Word, int kCount>
void loadRelaxed(Packed<Word, kCount>& words, const Word* from) {
  words = loadPacked<kCount>(from);
}

inline void storeRelaxed128(uint32_t* to, Packed<uint32_t, 4> words) { storePacked(to, words); }
inline Packed<uint32_t, 4> loadRelaxed128(const uint32_t* from) { return loadPacked<4>(from); }

inline void keepWaiting(int polls) {
  if (polls > 1 << 16) emulator::runningBlock->fail("waits for a word that never comes");
}

inline void fenceAcqRel() {}
inline void addRelease(uint32_t* count, uint32_t by) { *count += by; }

__attribute__((noinline)) inline uint32_t pollAcquire(const uint32_t* count, uint32_t least) {
  for (int polls = 0; *count < least; keepWaiting(++polls)) emulator::runningBlock->yield();
  return *count;
}

inline void pollAcquireByWarp(const uint32_t* count, uint32_t least) { pollAcquire(count, least); }

#endif

}  // namespace mlp
