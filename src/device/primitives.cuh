// Synchronisation and data movement: see primitives.h. The emulator's twins come second.

#undef MLP_IN_PLACE

#ifndef MLP_EMULATED

#ifdef __CUDA_ARCH__
constexpr int kCodeCapability = __CUDA_ARCH__ / 10;
#else
constexpr int kCodeCapability = 0;  // nvcc's pass for the host
#endif

// A large kernel argument that is read where it lies, even at a computed index.
#define MLP_IN_PLACE const __grid_constant__

__device__ inline unsigned sharedAddress(const void* pointer) {
  return unsigned(__cvta_generic_to_shared(pointer));
}

// A barrier for `threads` of the block's threads, whole warps only. __syncthreads is number 0.
__device__ __forceinline__ void crewBarrier(int number, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

// Counts towards such a barrier, and goes on. Those who wait at it then see what this thread wrote.
__device__ __forceinline__ void crewArrive(int number, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

// A load from shared memory that the compiler keeps in its place among the others, so a prefetch stays one.
__device__ __forceinline__ Quad loadQuadInTurn(const float* shared) {
  Quad q;
  asm volatile("ld.volatile.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(q[0]), "=f"(q[1]), "=f"(q[2]), "=f"(q[3])
               : "r"(sharedAddress(shared))
               : "memory");
  return q;
}

// Tells the compiler a range that it cannot see, so that it can drop a loop or a test.
__device__ __forceinline__ int knownBelow(int value, int limit) {
  __builtin_assume(value >= 0 && value < limit);
  return value;
}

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
__device__ inline void storeRelaxed(uint64_t* to, Packed<uint64_t, 1> w) {
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(to), "l"(w[0]));
}
__device__ inline void storeRelaxed(uint64_t* to, Packed<uint64_t, 2> w) {
  asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1, %2};" ::"l"(to), "l"(w[0]), "l"(w[1]));
}
__device__ inline void loadRelaxed(Packed<uint32_t, 2>& w, const uint32_t* from) {
  asm volatile("ld.relaxed.gpu.global.v2.u32 {%0, %1}, [%2];" : "=r"(w[0]), "=r"(w[1]) : "l"(from));
}
__device__ inline void loadRelaxed(Packed<uint32_t, 4>& w, const uint32_t* from) {
  asm volatile("ld.relaxed.gpu.global.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
               : "l"(from));
}
__device__ inline void loadRelaxed(Packed<uint64_t, 2>& w, const uint64_t* from) {
  asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];" : "=l"(w[0]), "=l"(w[1]) : "l"(from));
}

// Ends the launch once a wait has polled for some seconds. It counts polls and not time, because the
// whole kernel stands still while another process has the GPU.
__device__ inline void keepWaiting(int polls) {
  if (polls > 1 << 23) __trap();
}

// Starts a copy of 16 bytes to shared memory. Before sm_80 it goes through registers, at once.
__device__ inline void startCopy16(void* shared, const void* global) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(sharedAddress(shared)), "l"(global));
#else
  *static_cast<uint4*>(shared) = *static_cast<const uint4*>(global);
#endif
}

__device__ inline void finishCopies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// From sm_90 a copy engine moves whole rows, multiples of 16 bytes, and counts them off in shared memory.
constexpr bool kHasCopyEngine = kCodeCapability >= 90;

// The whole block calls this, between two barriers. `threads` of them will then call finishBulkCopies.
__device__ inline void prepareBulkCopies([[maybe_unused]] uint64_t* counter, [[maybe_unused]] int threads) {
#if __CUDA_ARCH__ >= 900
  if (threadIdx.x == 0)
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(sharedAddress(counter)), "r"(threads) : "memory");
  asm volatile("fence.proxy.async;" ::: "memory");
#endif
}

__device__ inline void startBulkCopy(void* shared, const void* global, unsigned bytes, uint64_t* counter) {
  asm volatile(
      "mbarrier.expect_tx.shared.b64 [%3], %2;"
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
          sharedAddress(shared)),
      "l"(global), "r"(bytes), "r"(sharedAddress(counter))
      : "memory");
}

// Waits for the copies of all those threads. `round` counts the calls from 0.
__device__ inline void finishBulkCopies(uint64_t* counter, int round) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(sharedAddress(counter)) : "memory");
  for (int polls = 0, done = 0; done == 0; keepWaiting(++polls)) {
    asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p;}"
                 : "=r"(done)
                 : "r"(sharedAddress(counter)), "r"(round % 2)
                 : "memory");
  }
}

__device__ inline void prefetchToL2(const void* global) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}

__device__ inline uint32_t cycleCount() {
  uint32_t cycles;
  asm volatile("mov.u32 %0, %%clock;" : "=r"(cycles)::"memory");
  return cycles;
}

// A kernel started by launchEarly may run beside the one before it up to this call, and lets the next one
// start after it.
__device__ inline void awaitPreviousKernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// `early` needs code built for sm_90 or later. Without it this is an ordinary launch.
template <auto kKernel, class Argument>
void launchEarly(const char* name, bool early, dim3 grid, dim3 block, size_t sharedBytes,
                 const Argument& argument) {
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{grid, block, sharedBytes, gpuStream(), &overlap, early ? 1U : 0U};
  cudaLaunchKernelEx(&config, kKernel, argument);
  finishLaunch(name);
}

#else

constexpr int kCodeCapability = 90;

#define MLP_IN_PLACE const

inline void crewBarrier(int number, int threads, int line = __builtin_LINE()) {
  emulator::runningBlock->barrier(number, threads, line);
}

inline void crewArrive(int number, int threads) { emulator::runningBlock->arrive(number, threads); }
inline Quad loadQuadInTurn(const float* shared) { return loadQuad(shared); }

inline int knownBelow(int value, int limit) {
  if (value < 0 || value >= limit)
    emulator::runningBlock->fail("a value is outside the range that was promised");
  return value;
}

// Blocks that wait for each other share one CPU thread, so plain accesses serve.
template <class Word, int kCount>
void storeRelaxed(Word* to, Packed<Word, kCount> words) {
  storePacked(to, words);
}

template <class Word, int kCount>
void loadRelaxed(Packed<Word, kCount>& words, const Word* from) {
  words = loadPacked<kCount>(from);
}

inline void keepWaiting(int polls) {
  if (polls > 1 << 16) emulator::runningBlock->fail("waits for a word that never comes");
}

inline void startCopy16(void* shared, const void* global) { std::memcpy(shared, global, 16); }
inline void finishCopies() {}

constexpr bool kHasCopyEngine = true;
inline void prepareBulkCopies(uint64_t* /*counter*/, int /*threads*/) {}
inline void startBulkCopy(void* shared, const void* global, unsigned bytes, uint64_t* /*counter*/) {
  std::memcpy(shared, global, bytes);
}
inline void finishBulkCopies(uint64_t* /*counter*/, int /*round*/) {}

inline void prefetchToL2(const void* /*global*/) {}
inline uint32_t cycleCount() { return 0; }
inline void awaitPreviousKernel() {}

template <auto kKernel, class Argument>
void launchEarly(const char* /*name*/, bool /*early*/, dim3 grid, dim3 block, size_t sharedBytes,
                 const Argument& argument) {
  LAUNCH_SHARED(kKernel, grid, block, sharedBytes, argument);
}

#endif
