// TMA bulk copies, mbarriers and distributed shared memory. All need sm_90.
//
// An mbarrier lies in shared memory, beside a copy's destination. Its phase ends once each of its expected
// arrivals has called mbarrierExpectBytes and that many bytes have landed, in either order. No copy for the
// next phase may start before that. The emulator's twins come second.
#pragma once

#include "global_exchange.cuh"
#include "primitives.cuh"

namespace mlp {

// On a GPU its 64 bits are opaque. The members are the emulator's.
struct alignas(8) Mbarrier {
  int32_t owed;
  uint8_t arrivals, arrived;
  uint16_t phases;
};

#ifndef MLP_EMULATED

// An address in distributed shared memory: that of some block of this cluster.
using DsmemAddress = unsigned;

__device__ inline DsmemAddress dsmemAddress(const void* shared, int rank) {
  DsmemAddress address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(sharedAddress(shared)), "r"(rank));
  return address;
}

// What a block of this cluster has in the place of `shared`, for ordinary loads and stores.
template <class T>
__device__ T& inBlockOfCluster(T& shared, int rank) {
  T* other;
  asm("mapa.u64 %0, %1, %2;" : "=l"(other) : "l"(&shared), "r"(rank));
  return *other;
}

// The whole block calls this, between two barriers. The fence puts its stores before any copy's.
template <class Arrivals>
__device__ void initMbarriers([[maybe_unused]] Mbarrier* barriers, [[maybe_unused]] int count,
                              [[maybe_unused]] Arrivals arrivals) {
#if __CUDA_ARCH__ >= 900
  if (int(threadIdx.x) < count) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(sharedAddress(barriers + threadIdx.x)),
                 "r"(arrivals(threadIdx.x))
                 : "memory");
  }
  asm volatile("fence.proxy.async;" ::: "memory");
#endif
}

__device__ inline void mbarrierExpectBytes(Mbarrier* barrier, unsigned bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(sharedAddress(barrier)), "r"(bytes)
               : "memory");
}

// A full acquire also empties L1, which nobody needs. From CUDA 12.8, PTX has one for shared memory alone.
#if CUDART_VERSION >= 12080
#define MLP_TRY_WAIT                                                 \
  "mbarrier.try_wait.parity.relaxed.cluster.shared.b64 p, [%1], %2;" \
  "fence.acquire.sync_restrict::shared::cluster.cluster;"
#else
#define MLP_TRY_WAIT "mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%1], %2;"
#endif

// `phase` counts from 0. No thread may be more than one phase behind.
__device__ inline void mbarrierWait(Mbarrier* barrier, unsigned phase) {
  for (int polls = 0, done = 0;; keepWaiting(++polls)) {
    asm volatile("{.reg .pred p;" MLP_TRY_WAIT "selp.b32 %0, 1, 0, p;}"
                 : "=r"(done)
                 : "r"(sharedAddress(barrier)), "r"(phase % 2)
                 : "memory");
    if (done != 0) return;
  }
}

// The same while a wgmma is in flight, when any trap would make ptxas serialise the kernel's wgmmas. It
// returns false instead, for trapUnless to act on later.
__device__ inline bool mbarrierWaitOrGiveUp(Mbarrier* barrier, unsigned phase) {
  int done = 0;
  MLP_NO_UNROLL
  for (int polls = 0; done == 0 && polls < 1 << 23; ++polls) {
    asm volatile("{.reg .pred p;" MLP_TRY_WAIT "selp.b32 %0, 1, 0, p;}"
                 : "=r"(done)
                 : "r"(sharedAddress(barrier)), "r"(phase % 2)
                 : "memory");
  }
  return done != 0;
}

__device__ inline void trapUnless(bool inTime) {
  if (!inTime) __trap();
}

#undef MLP_TRY_WAIT

// Goes between ordinary stores to shared memory and TMA or the tensor cores reading it, in the
// thread that stored or in the one that starts them.
__device__ inline void asyncProxyFence() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// True in one lane of a whole warp. The compiler knows that, and gives the lane's copies the shortest code.
__device__ inline bool electOne() {
  int elected = 0;
  asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p;}" : "=r"(elected));
  return elected != 0;
}

// A bulk copy of a multiple of 16 bytes. From CUDA 12.8, PTX can say that it stays in this block, which
// sm_120 needs to run it at speed.
__device__ inline void tmaLoad(void* shared, const void* global, unsigned bytes, Mbarrier* barrier) {
  asm volatile(
#if CUDART_VERSION >= 12080
      "cp.async.bulk.shared::cta"
#else
      "cp.async.bulk.shared::cluster"
#endif
      ".global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(sharedAddress(shared)),
      "l"(global), "r"(bytes), "r"(sharedAddress(barrier))
      : "memory");
}

// The same to both blocks of a cluster of two, at the same place in each, and counted in each. PTX promises
// that this is fast only on the chips that a build names, such as sm_90a.
__device__ inline void tmaLoadMulticast(void* shared, const void* global, unsigned bytes, Mbarrier* barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], %2, "
      "[%3], %4;" ::"r"(sharedAddress(shared)),
      "l"(global), "r"(bytes), "r"(sharedAddress(barrier)), "h"(uint16_t(3))
      : "memory");
}

// The same from this block's shared memory to another's, after asyncProxyFence.
__device__ inline void tmaCopyToCluster(DsmemAddress to, const void* shared, unsigned bytes,
                                        DsmemAddress barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
          to),
      "r"(sharedAddress(shared)), "r"(bytes), "r"(barrier)
      : "memory");
}

// Stores to a block of the cluster, and counts the bytes there.
__device__ inline void storeAsync(DsmemAddress to, const Packed<uint32_t, 4>& w, DsmemAddress barrier) {
  asm volatile(
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(to),
      "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3]), "r"(barrier)
      : "memory");
}

__device__ inline void storeAsync(DsmemAddress to, const Packed<uint32_t, 2>& w, DsmemAddress barrier) {
  asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.b32 [%0], {%1, %2}, [%3];" ::"r"(to),
               "r"(w[0]), "r"(w[1]), "r"(barrier)
               : "memory");
}

// The two halves of a barrier for every thread of the cluster. With kPublish, those who wait then see what
// this thread wrote. Without, it says only that the loads whose values this thread has used are over.
template <bool kPublish>
__device__ inline void clusterArrive() {
  if (kPublish) {
    asm volatile("barrier.cluster.arrive.release.aligned;" ::: "memory");
  } else {
    asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
  }
}

__device__ inline void clusterWait() { asm volatile("barrier.cluster.wait.aligned;" ::: "memory"); }

#else

using DsmemAddress = char*;

inline DsmemAddress dsmemAddress(const void* shared, int rank) {
  emulator::Block& own = *emulator::runningBlock;
  return static_cast<char*>(own.inCluster(rank).dynamicShared()) +
         (static_cast<const char*>(shared) - static_cast<char*>(own.dynamicShared()));
}

template <class T>
T& inBlockOfCluster(T& shared, int rank) {
  return *reinterpret_cast<T*>(dsmemAddress(&shared, rank));
}

template <class Arrivals>
void initMbarriers(Mbarrier* barriers, int count, Arrivals arrivals) {
  if (int(threadIdx.x) < count) barriers[threadIdx.x] = {0, uint8_t(arrivals(threadIdx.x)), 0, 0};
}

inline void countTransaction(Mbarrier* barrier, int owed, int arrived) {
  barrier->owed += owed;
  barrier->arrived += arrived;
  if (barrier->arrived > barrier->arrivals || (barrier->arrived == barrier->arrivals && barrier->owed < 0))
    emulator::runningBlock->fail("an mbarrier gets more than its phase expects");
  if (barrier->arrived < barrier->arrivals || barrier->owed > 0) return;
  barrier->arrived = 0;
  ++barrier->phases;
}

inline void mbarrierExpectBytes(Mbarrier* barrier, unsigned bytes) {
  countTransaction(barrier, int(bytes), 1);
}

__attribute__((noinline)) inline void mbarrierWait(Mbarrier* barrier, unsigned phase) {
  for (int polls = 0; barrier->phases == uint16_t(phase); keepWaiting(++polls))
    emulator::runningBlock->yield();
  if (barrier->phases != uint16_t(phase + 1))
    emulator::runningBlock->fail("waits for another phase than this");
}

inline bool mbarrierWaitOrGiveUp(Mbarrier* barrier, unsigned phase) {
  mbarrierWait(barrier, phase);
  return true;
}

inline void trapUnless(bool /*inTime*/) {}
inline void asyncProxyFence() {}
inline bool electOne() { return threadIdx.x % 32 == 0; }

inline void tmaLoad(void* shared, const void* global, unsigned bytes, Mbarrier* barrier) {
  std::memcpy(shared, global, bytes);
  countTransaction(barrier, -int(bytes), 0);
}

inline void tmaCopyToCluster(DsmemAddress to, const void* shared, unsigned bytes, DsmemAddress barrier) {
  tmaLoad(to, shared, bytes, reinterpret_cast<Mbarrier*>(barrier));
}

inline void tmaLoadMulticast(void* shared, const void* global, unsigned bytes, Mbarrier* barrier) {
  for (int rank = 0; rank < 2; ++rank)
    tmaCopyToCluster(dsmemAddress(shared, rank), global, bytes, dsmemAddress(barrier, rank));
}

template <int kCount>
void storeAsync(DsmemAddress to, const Packed<uint32_t, kCount>& words, DsmemAddress barrier) {
  tmaCopyToCluster(to, &words, sizeof words, barrier);
}

template <bool kPublish>
void clusterArrive() {
  emulator::runningBlock->arriveInCluster();
}

__attribute__((noinline)) inline void clusterWait() {
  for (int polls = 0; !emulator::runningBlock->clusterHasArrived(); keepWaiting(++polls))
    emulator::runningBlock->yield();
}

#endif

}  // namespace mlp
