// Bytes that travel on their own, and counters that say when they are in: see primitives.h. All need sm_90.
//
// A counter lies in shared memory, beside the bytes' destination. A round of it ends once each of its
// announcers has called expectBytes, and that many bytes have come, in either order. The bytes of the next
// round must not set out before that. The emulator's twins come second.

constexpr bool kHasCopyEngine = kCodeCapability >= 90;

#ifndef MLP_EMULATED

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr bool kHasPairedCopies = true;
#else
constexpr bool kHasPairedCopies = false;
#endif

// A place in the shared memory of some block of this cluster.
using FarAddress = unsigned;

__device__ inline FarAddress farAddress(const void* shared, int rank) {
  FarAddress address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(sharedAddress(shared)), "r"(rank));
  return address;
}

// The whole block calls this, between two barriers. The fence puts its stores before any copy's.
template <class Announcers>
__device__ void prepareCounters([[maybe_unused]] Counter* counters, [[maybe_unused]] int count,
                                [[maybe_unused]] Announcers announcers) {
#if __CUDA_ARCH__ >= 900
  if (int(threadIdx.x) < count) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(sharedAddress(counters + threadIdx.x)),
                 "r"(announcers(threadIdx.x))
                 : "memory");
  }
  asm volatile("fence.proxy.async;" ::: "memory");
#endif
}

__device__ inline void expectBytes(Counter* counter, unsigned bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(sharedAddress(counter)), "r"(bytes)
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

// `round` counts from 0. No thread may be more than one round behind.
__device__ inline void awaitBytes(Counter* counter, unsigned round) {
  for (int polls = 0, done = 0;; keepWaiting(++polls)) {
    asm volatile("{.reg .pred p;" MLP_TRY_WAIT "selp.b32 %0, 1, 0, p;}"
                 : "=r"(done)
                 : "r"(sharedAddress(counter)), "r"(round % 2)
                 : "memory");
    if (done != 0) return;
  }
}

#undef MLP_TRY_WAIT

// Goes between ordinary stores to shared memory and the copy engine or the tensor cores reading it, in the
// thread that stored or in the one that starts them.
__device__ inline void handOverToEngines() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// True in one lane of a whole warp. The compiler knows that, and gives the lane's copies the shortest code.
__device__ inline bool isElected() {
  int elected = 0;
  asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p;}" : "=r"(elected));
  return elected != 0;
}

// The copy engine moves a multiple of 16 bytes.
__device__ inline void startBulkCopy(void* shared, const void* global, unsigned bytes, Counter* counter) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
          sharedAddress(shared)),
      "l"(global), "r"(bytes), "r"(sharedAddress(counter))
      : "memory");
}

// The same to both blocks of a cluster of two, at the same place in each, and counted in each. PTX promises
// that this is fast only on the chips that a build names, such as sm_90a.
__device__ inline void startPairedCopy(void* shared, const void* global, unsigned bytes, Counter* counter) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], %2, "
      "[%3], %4;" ::"r"(sharedAddress(shared)),
      "l"(global), "r"(bytes), "r"(sharedAddress(counter)), "h"(uint16_t(3))
      : "memory");
}

// The same from this block's shared memory to another's, after handOverToEngines.
__device__ inline void sendBulk(FarAddress to, const void* shared, unsigned bytes, FarAddress counter) {
  asm volatile(
      "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
          to),
      "r"(sharedAddress(shared)), "r"(bytes), "r"(counter)
      : "memory");
}

// Stores to a block of the cluster, and counts the bytes there.
__device__ inline void send(FarAddress to, const Packed<uint32_t, 4>& w, FarAddress counter) {
  asm volatile(
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(to),
      "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3]), "r"(counter)
      : "memory");
}

__device__ inline void send(FarAddress to, const Packed<uint32_t, 2>& w, FarAddress counter) {
  asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.b32 [%0], {%1, %2}, [%3];" ::"r"(to),
               "r"(w[0]), "r"(w[1]), "r"(counter)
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

constexpr bool kHasPairedCopies = true;

using FarAddress = char*;

inline FarAddress farAddress(const void* shared, int rank) {
  emulator::Block& own = *emulator::runningBlock;
  return static_cast<char*>(own.inCluster(rank).dynamicShared()) +
         (static_cast<const char*>(shared) - static_cast<char*>(own.dynamicShared()));
}

template <class Announcers>
void prepareCounters(Counter* counters, int count, Announcers announcers) {
  if (int(threadIdx.x) < count) counters[threadIdx.x] = {0, uint8_t(announcers(threadIdx.x)), 0, 0};
}

inline void countBytes(Counter* counter, int owed, int announced) {
  counter->owed += owed;
  counter->announced += announced;
  if (counter->announced > counter->announcers ||
      (counter->announced == counter->announcers && counter->owed < 0))
    emulator::runningBlock->fail("a counter gets more than its round expects");
  if (counter->announced < counter->announcers || counter->owed > 0) return;
  counter->announced = 0;
  ++counter->rounds;
}

inline void expectBytes(Counter* counter, unsigned bytes) { countBytes(counter, int(bytes), 1); }

__attribute__((noinline)) inline void awaitBytes(Counter* counter, unsigned round) {
  for (int polls = 0; counter->rounds == uint16_t(round); keepWaiting(++polls))
    emulator::runningBlock->yield();
  if (counter->rounds != uint16_t(round + 1))
    emulator::runningBlock->fail("waits for another round than this");
}

inline void handOverToEngines() {}
inline bool isElected() { return threadIdx.x % 32 == 0; }

inline void startBulkCopy(void* shared, const void* global, unsigned bytes, Counter* counter) {
  std::memcpy(shared, global, bytes);
  countBytes(counter, -int(bytes), 0);
}

inline void sendBulk(FarAddress to, const void* shared, unsigned bytes, FarAddress counter) {
  startBulkCopy(to, shared, bytes, reinterpret_cast<Counter*>(counter));
}

inline void startPairedCopy(void* shared, const void* global, unsigned bytes, Counter* counter) {
  for (int rank = 0; rank < 2; ++rank)
    sendBulk(farAddress(shared, rank), global, bytes, farAddress(counter, rank));
}

template <int kCount>
void send(FarAddress to, const Packed<uint32_t, kCount>& words, FarAddress counter) {
  sendBulk(to, &words, sizeof words, counter);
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
