// The emulator's side of calls.h: runs grids of blocks, and serves their threads.

#include <cstdio>
#include <vector>

#include "backend.h"
#include "inspect.h"

namespace mlp::emulator {

void runApart(const Launch& launch) {
  admit(launch);
  runFast(launch);
}

// Blocks that wait for each other take turns on one core. They can have dynamic shared memory only.
void runTogether(const Launch& launch, unsigned clusterBlocks) {
  admit(launch);
  if (launch.grid.count() > uint64_t(kMultiprocessors))
    throw deviceError(format("launching %s: too many blocks in cooperative launch", launch.kernel));
  std::vector<Block> blocks(launch.grid.count());
  for (size_t index = 0; index < blocks.size(); ++index) {
    blocks[index].start(launch, index);
    blocks[index].joinCluster(&blocks[index - index % clusterBlocks], int(clusterBlocks));
  }
  for (bool busy = true; busy;) {
    busy = false;
    for (Block& block : blocks) busy |= block.advance();
  }
}

namespace {

// A launcher cannot touch device memory, except through the runtime.
struct MemoryOpen {
  MemoryOpen() { allocations().open(true); }
  ~MemoryOpen() { allocations().open(false); }
};

void tellProfiler(HostCall call, size_t bytes = 0, const void* to = nullptr, const void* from = nullptr) {
  if (profiler != nullptr) profiler->note(call, bytes, to, from);
}

// Returns whether the bytes are in device memory. Throws if they are only partly so.
bool isOnDevice(const char* caller, const void* address, size_t bytes) {
  const std::optional<Region> region = allocations().around(address);
  if (address == nullptr) throw Error(Fault::kFailed, format("%s is given a null pointer", caller));
  if (!region || region->holds(address, bytes)) return region || isExposed(address);
  const char* stray = static_cast<const char*>(address) + (region->holds(address) ? bytes - 1 : 0);
  throw Error(Fault::kFailed,
              format("%s goes out of bounds, to %s", caller, region->describe(stray).c_str()));
}

ThreadExtras& ownExtras() { return runningBlock->extras(runningBlock->threadNumber()); }

}  // namespace

void runInspected(const Launch& launch, const Argument* arguments, size_t count) {
  admit(launch);
  const MemoryOpen open;
  if (profiler != nullptr) return profiler->run(launch, arguments, count);
  Inspection(launch, arguments, count).run();
}

// What a kernel's threads ask.

bool insideKernel() { return runningBlock != nullptr; }
int laneOfThread() { return runningBlock->lane(); }
void* dynamicSharedMemory() { return runningBlock->dynamicShared(); }
void fence() { MLP_REPORT(kFence, nullptr, 0); }

void announceUnrolled(int turns) {
  if (profiler != nullptr) MLP_REPORT(kUnrolled, nullptr, size_t(turns));
}

Switch arriveAtBarrier(int line) {
  MLP_REPORT(kBarrier, nullptr, 0);
  return runningBlock->arriveWithAll(line);
}

int syncThreadsAndCount(bool vote, int line) {
  MLP_REPORT(kBarrier, nullptr, 0);
  return runningBlock->countAtBarrier(vote, line);
}

void syncWarps(int firstThread, int threads, int line) {
  MLP_REPORT(kBarrier, nullptr, 0);
  runningBlock->barrier(1 + firstThread / 64, threads, line);
}

WarpResult warpCall(uint32_t mask, uint64_t value, int source, int line) {
  MLP_REPORT(kWarpCall, nullptr, 0);
  return runningBlock->warpCall(mask, value, source, line);
}

void requireLaunchBounds(unsigned mostThreads, unsigned /*blocksToFit*/, unsigned /*clusterBlocks*/) {
  if (unsigned(runningBlock->size()) <= mostThreads) return;
  runningBlock->fail(
      format("no GPU takes this launch: a block has %d threads, and its __launch_bounds__ allow %u",
             runningBlock->size(), mostThreads));
}

uint64_t changeBits(void* address, size_t bytes, OrderChanges changes,
                    uint64_t (*change)(uint64_t, const void*), const void* closure) {
  changes == OrderChanges::kRounding ? MLP_REPORT(kAtomicAdd, address, bytes)
                                     : MLP_REPORT(kAtomic, address, bytes);
  if (inspecting != nullptr) inspecting->noteAtomic(changes);
  const auto swap = [&](auto* word) -> uint64_t {
    auto old = __atomic_load_n(word, __ATOMIC_RELAXED);
    Listener* const paused = std::exchange(listener, nullptr);  // `change` is compiled with the kernel
    while (!__atomic_compare_exchange_n(word, &old, decltype(old)(change(old, closure)), false,
                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
    }
    listener = paused;
    return old;
  };
  if (bytes == 2) return swap(static_cast<uint16_t*>(address));
  return bytes == 4 ? swap(static_cast<uint32_t*>(address)) : swap(static_cast<uint64_t*>(address));
}

void* copyInKernel(void* to, const void* from, size_t bytes) {
  MLP_REPORT(kRead, from, bytes);
  MLP_REPORT(kWrite, to, bytes);
  return std::memmove(to, from, bytes);
}

void* fillInKernel(void* to, int value, size_t bytes) {
  MLP_REPORT(kWrite, to, bytes);
  return std::memset(to, value, bytes);
}

// Until the copy lands, its place holds NaNs.
void startAsyncCopy(void* to, const void* from, size_t bytes, size_t zeros) {
  if ((bytes != 4 && bytes != 8 && bytes != 16) || zeros > bytes)
    runningBlock->fail(format("an asynchronous copy moves 4, 8 or 16 bytes, not %zu", bytes));
  if (uintptr_t(to) % bytes != 0) failMisaligned(to, bytes);
  if (uintptr_t(from) % bytes != 0 && zeros < bytes) failMisaligned(from, bytes);
  ThreadExtras::Copy copy{to, bytes, ownExtras().batches, {}};
  MLP_REPORT(kRead, from, bytes - zeros);
  if (zeros < bytes) std::memcpy(copy.values, from, bytes - zeros);
  MLP_REPORT(kCopyStart, to, bytes);
  std::memset(to, 0xff, bytes);
  ownExtras().copies.push_back(copy);
}

void commitAsyncCopies() { ++ownExtras().batches; }

void waitForAsyncCopies(int batchesLeft) {
  std::vector<ThreadExtras::Copy>& copies = ownExtras().copies;
  auto copy = copies.begin();
  for (; copy != copies.end() && copy->batch < ownExtras().batches - batchesLeft; ++copy) {
    MLP_REPORT(kCopyEnd, copy->to, copy->bytes);
    std::memcpy(copy->to, copy->values, copy->bytes);
  }
  copies.erase(copies.begin(), copy);
}

void offer(const void* value) { ownExtras().offered = value; }
const void* offerOf(int thread) { return runningBlock->extras(thread).offered; }

void multiplyFragments(Fragments& own, int line) {
  MLP_REPORT(kTensorProduct, nullptr, 0);
  offer(&own);
  const int lane = laneOfThread();
  if (runningBlock->warpCall(~0U, 0, lane, line).present != ~0U)
    runningBlock->fail(format("mma_sync on line %d needs all 32 lanes of its warp", line));
  const Fragments* lanes[kWarpSize];
  for (int other = 0; other < kWarpSize; ++other)
    lanes[other] = static_cast<const Fragments*>(offerOf(runningBlock->threadNumber() - lane + other));
  for (int i = 0; i < own.m * own.n / kWarpSize; ++i) {
    const int row = (kWarpSize * i + lane) / own.n;
    const int col = (kWarpSize * i + lane) % own.n;
    double sum = own.sums[i];
    for (int k = 0; k < own.k; ++k) {
      const unsigned inA = own.aByColumn ? k * own.m + row : row * own.k + k;
      const unsigned inB = own.bByColumn ? col * own.k + k : k * own.n + col;
      sum += double(lanes[inA % 32]->a[inA / 32]) * lanes[inB % 32]->b[inB / 32];
    }
    own.sums[i] = float(sum);
  }
  runningBlock->warpCall(~0U, 0, lane, line);  // no lane leaves while another reads its stack
}

int printOnce(const char* pattern, va_list values) {
  return rehearsing ? 0 : std::vfprintf(stdout, pattern, values);
}

// The access goes ahead, since the watcher can name the array if that is a shared or global one.
void reportStrayIndex(int64_t index, const char* arrayType, const void* code) {
  if (runningBlock != nullptr) runningBlock->failIfDoomed();
  const std::string cause = format("goes out of bounds%s: index %lld of an array of type %s",
                                   sourceLine(code).c_str(), static_cast<long long>(index), arrayType);
  if (runningBlock == nullptr) throw Error(Fault::kFailed, "a launcher " + cause);
  runningBlock->doom(cause);
}

void failMisaligned(const void* address, size_t bytes) {
  if (runningBlock == nullptr) throw Error(Fault::kFailed, "a launcher uses a misaligned vector");
  const auto explain = [&]() __attribute__((noinline)) {
    std::vector<Region> regions = sharedArrays();
    regions.push_back(runningBlock->dynamicSharedRegion());
    if (const std::optional<Region> region = allocations().around(address)) regions.push_back(*region);
    return format(
        "misaligned vector: the address of a %zu-byte load or store must be a multiple of %zu, but it is %s",
        bytes, bytes, describeStray(regions, address).c_str());
  };
  runningBlock->fail(explain());
}

// What a launcher asks.

void* allocateScratch(size_t bytes) {
  const MemoryOpen open;
  tellProfiler(HostCall::kAllocate);
  countScratch(1);
  return std::memset(allocations().allocate(bytes, true), 0xff, bytes);
}

void releaseScratch(void* memory) {
  if (memory == nullptr) return;
  const std::optional<Region> region = allocations().around(memory);
  if (!region || !region->isScratch || region->first != memory)
    throw Error(Fault::kFailed,
                "cudaFree is given a pointer that is not from cudaMalloc, or is already free");
  tellProfiler(HostCall::kFree);
  countScratch(-1);
  allocations().release(memory);
}

void fillMemory(void* to, int value, size_t bytes) {
  if (bytes == 0) return;
  const MemoryOpen open;
  if (!isOnDevice("cudaMemset", to, bytes)) throw Error(Fault::kFailed, "cudaMemset is given host memory");
  tellProfiler(HostCall::kFill, bytes, to);
  std::memset(to, value, bytes);
}

void copyMemory(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  const MemoryOpen open;
  const bool toDevice = isOnDevice("cudaMemcpy", to, bytes);
  const bool fromDevice = isOnDevice("cudaMemcpy", from, bytes);
  if (toDevice && fromDevice) tellProfiler(HostCall::kCopyOnDevice, bytes, to, from);
  if (toDevice && !fromDevice) tellProfiler(HostCall::kCopyToDevice, bytes, to);
  if (fromDevice && !toDevice) tellProfiler(HostCall::kCopyToHost, bytes, nullptr, from);
  std::memmove(to, from, bytes);
}

void waitForDevice() { tellProfiler(HostCall::kWait); }

void allowDynamicShared(const void* kernel, size_t bytes) {
  if (bytes > kMostSharedBytes)
    throw Error(Fault::kFailed,
                format("cudaFuncSetAttribute: no GPU has %zu bytes of shared memory for a block", bytes));
  allowedSharedBytes[kernel] = bytes;
  allowedSharedBytes[nullptr] = std::max(allowedSharedBytes[nullptr], bytes);
}

void* withinSymbol(const void* symbol, size_t size, size_t offset, size_t bytes) {
  if (offset > size || bytes > size - offset)
    throw Error(Fault::kFailed,
                format("a copy of %zu bytes goes out of bounds of a variable of %zu", offset + bytes, size));
  exposedSymbols[symbol] = size;
  return const_cast<char*>(static_cast<const char*>(symbol)) + offset;
}

}  // namespace mlp::emulator

void mlp::countScratch(int change) { launchContext.scratchBuffers += change; }

std::unique_ptr<mlp::Backend> mlp::openEmulator() { return std::make_unique<emulator::EmulatedBackend>(); }
