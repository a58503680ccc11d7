// The emulator's side of calls.h: runs grids of blocks, and serves their threads.

#include <cstdio>
#include <ctime>
#include <vector>

#include "../checks/host_heap.h"
#include "backend.h"
#include "heap.h"
#include "printing.h"
#include "reach.h"
#include "rehearsal.h"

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
ThreadExtras& ownExtras() { return runningBlock->extras(runningBlock->threadNumber()); }
}  // namespace

// What a kernel's threads ask.

bool insideKernel() { return runningBlock != nullptr; }
// The CPU's time would say nothing of a GPU's. This clock goes on a little whenever its thread looks, so that
// a wait for it ends.
int64_t readClock() { return insideKernel() ? ownExtras().clock += 1000 : int64_t(std::clock()); }

int laneOfThread() { return runningBlock->lane(); }
void* dynamicSharedMemory() { return runningBlock->dynamicShared(); }

void fence(Scope scope) {
  if (listener != nullptr)
    listener->hearSignal(Event::kFence, nullptr, 0, __builtin_return_address(0), {scope});
}

void announceUnrolled(int turns) {
  if (profiler != nullptr) MLP_REPORT(kUnrolled, nullptr, size_t(turns));
}

void announceUnsignedStep() {}
void announceRestricted() {}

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

void awaitVolatile(const void* address, bool isLoad, const void* code) {
  if (runningBlock == nullptr || runningBlock->stacks().holds(address)) return;
  if (!isLoad) runningBlock->noteProgress();
  const bool spun = isLoad && runningBlock->poll(address, true, code);
  if (!spun && onlyVolatilesMatter) runningBlock->stepWithWarp();  // the checks report what counts on that
}

void announceBarrier() {
  if (listener != nullptr) listener->barrierOpens();
}

bool runsInLockstep() { return runningBlock->inLockstep(); }
bool isChecked() { return mistakesAreThrown || (listener != nullptr && profiler == nullptr); }

void syncGrid(int line) { runningBlock->syncGrid(line, __builtin_return_address(0)); }

WarpResult warpCall(uint32_t mask, uint64_t value, int source, int line) {
  MLP_REPORT(kWarpCall, nullptr, 0);
  return runningBlock->warpCall(mask, value, source, line);
}

void requireLaunchBounds(unsigned mostThreads, unsigned /*blocksToFit*/, unsigned /*clusterBlocks*/) {
  if (unsigned(runningBlock->size()) <= mostThreads) return;
  runningBlock->fail(
      format("no GPU takes this launch: a block has %d threads, and its __launch_bounds__ allow %u",
             runningBlock->size(), mostThreads),
      emulated::cudaErrorInvalidValue, Failure::kMayBeHandled);
}

uint64_t changeBits(void* address, size_t bytes, OrderChanges changes,
                    uint64_t (*change)(uint64_t, const void*), const void* closure, Scope scope) {
  const void* code = __builtin_return_address(0);
  if (uintptr_t(address) % bytes != 0) failMisaligned(address, bytes);
  if (orderChanges.load(std::memory_order_relaxed) < changes) noteOrderChanges(changes);
  // `change` is compiled with the kernel, but what it does is not the kernel's own work.
  const auto unheard = [&](uint64_t bits) {
    Listener* const paused = std::exchange(listener, nullptr);
    insideAtomic = true;
    bits = change(bits, closure);
    insideAtomic = false;
    listener = paused;
    return bits;
  };
  if (listener != nullptr) {
    const bool overwrites = (unheard(0) ^ unheard(~uint64_t(0))) << (64 - 8 * bytes) == 0;
    listener->hearSignal(changes == OrderChanges::kRounding ? Event::kAtomicAdd : Event::kAtomic, address,
                         bytes, code, {scope, overwrites});
  }
  bool changed = false;
  const auto swap = [&](auto* word) -> uint64_t {
    auto old = __atomic_load_n(word, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(word, &old, decltype(old)(unheard(old)), false, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST)) {
    }
    changed = decltype(old)(unheard(old)) != old;
    return old;
  };
  const uint64_t old = bytes == 1   ? swap(static_cast<uint8_t*>(address))
                       : bytes == 2 ? swap(static_cast<uint16_t*>(address))
                       : bytes == 4 ? swap(static_cast<uint32_t*>(address))
                                    : swap(static_cast<uint64_t*>(address));
  if (runningBlock == nullptr) return tellHostListener(Event::kRead, address, bytes, code, true), old;
  if (changed) runningBlock->noteProgress();
  runningBlock->poll(address, !changed && changes != OrderChanges::kNothing, code);
  return old;
}

void* copyInKernel(void* to, const void* from, size_t bytes) {
  MLP_REPORT_ACCESS(kRead, from, bytes);
  MLP_REPORT_ACCESS(kWrite, to, bytes);
  return std::memmove(to, from, bytes);
}

void* fillInKernel(void* to, int value, size_t bytes) {
  if (bytes > 0) MLP_REPORT_ACCESS(kWrite, to, bytes);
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

void* allocateInKernel(size_t bytes) {
  if (runningBlock == nullptr) return HostHeap::add(std::malloc(bytes), bytes, true);
  bytes = std::max<size_t>(bytes, 1);
  noteOrderChanges(OrderChanges::kAnything);  // a rehearsal would get other addresses
  if ((heapUsed += bytes) > heapLimit || bytes > heapLimit) {
    heapUsed -= bytes;
    return nullptr;
  }
  Region block{static_cast<char*>(std::malloc(bytes)), bytes, 0, 0, "the memory from a kernel's malloc"};
  block.space = Space::kHeap;
  block.madeBy = __builtin_return_address(0);
  allocations().adopt(block);
  return block.first;
}

HeapBlock heapBlockOf(const void* object) {
  const std::optional<Region> block = allocations().around(object);
  if (!block || block->space != Space::kHeap) return {const_cast<void*>(object), 0};
  return {block->first, size_t(block->end() - static_cast<const char*>(object))};
}

void releaseInKernel(void* memory) {
  if (runningBlock != nullptr && memory != nullptr) {
    const std::optional<Region> block = allocations().around(memory);
    if (!block || block->space != Space::kHeap || block->first != memory) {
      runningBlock->fail("frees" + sourceLine(__builtin_return_address(0)) +
                         " what no kernel's malloc returned, or what is already free");
    }
    allocations().disown(memory);
    heapUsed -= block->bytes;
  }
  HostHeap::remove(memory);
  std::free(memory);
}

int printOnce(int line, const char* pattern, va_list values) {
  if (runningBlock == nullptr) return std::vfprintf(stdout, pattern, values);
  if (rehearsing) return 0;
  char* text = nullptr;
  const int length = vasprintf(&text, pattern, values);
  if (length < 0) return length;
  const uint64_t block = (uint64_t(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  printed().add(
      {block, runningBlock->epoch(), runningBlock->threadNumber(), {line, pattern}, {text, size_t(length)}});
  std::free(text);
  return length;
}

// The access goes ahead, since the watcher can name the array if that is a shared or global one.
void reportStrayIndex(int64_t index, const char* arrayType, const void* code) {
  if (runningBlock == nullptr && !mistakesAreThrown) return;  // a program's host code is not CUDA's concern
  if (runningBlock != nullptr) runningBlock->failIfDoomed();
  const std::string cause = format("goes out of bounds%s: index %lld of an array of type %s",
                                   sourceLine(code).c_str(), static_cast<long long>(index), arrayType);
  if (runningBlock == nullptr) throw Error(Fault::kFailed, "a launcher " + cause);
  runningBlock->doom(cause);
}

void failInKernel(const char* what, const char* advice) {
  runningBlock->fail(what + sourceLine(__builtin_return_address(0)) + "; " + advice);
}

void failMisaligned(const void* address, size_t bytes) {
  if (runningBlock == nullptr && !mistakesAreThrown) return;
  if (runningBlock == nullptr) throw Error(Fault::kFailed, "a launcher uses a misaligned vector");
  const auto explain = [&]() __attribute__((noinline)) {
    std::vector<Region> regions = sharedArrays();
    regions.push_back(runningBlock->dynamicSharedRegion());
    if (const std::optional<Region> region = allocations().around(address)) regions.push_back(*region);
    return format(
        "misaligned vector: the address of a %zu-byte load or store must be a multiple of %zu, but it is %s",
        bytes, bytes, describeStray(regions, address).c_str());
  };
  runningBlock->fail(explain(), emulated::cudaErrorMisalignedAddress);
}

}  // namespace mlp::emulator

void mlp::countScratch(int change) { launchContext.scratchBuffers += change; }

std::unique_ptr<mlp::Backend> mlp::openEmulator() {
  emulator::mistakesAreThrown = true;
  return std::make_unique<emulator::EmulatedBackend>();
}
