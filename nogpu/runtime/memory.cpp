// The runtime's allocations, of every kind.

#include <optional>

#include "../checks/pending.h"
#include "../checks/unwritten.h"
#include "call.h"

namespace mlp::emulator {
namespace {

size_t deviceBytesUsed = 0;

bool countsAsDevice(const Region& region) {
  return region.space == Space::kDevice || region.space == Space::kManaged;
}

void allocate(void** pointer, size_t bytes, Space space) {
  answer(pointer, nullptr);
  if (bytes == 0) return;
  const MemoryOpen open;
  Region region{
      nullptr, bytes, 0, 0, "the memory from " + currentCaller().name, 0, true, space, currentCaller().code};
  const size_t room = space == Space::kPinned ? physicalBytes() : kDeviceBytes - deviceBytesUsed;
  if (bytes <= room) region = allocations().allocate(region, mode() != Mode::kRun);
  if (region.first == nullptr)
    throw Failure(format("there is no room for %zu bytes", bytes), cudaErrorMemoryAllocation,
                  Failure::kMayBeHandled);
  *pointer = region.first;
  tellProfiler(HostCall::kAllocate);
  countScratch(1);
  if (!countsAsDevice(region)) return;
  deviceBytesUsed += bytes;
  if (mode() == Mode::kCheck) watchHostAt(region.first, region.end());
  // A program that takes all of a card's memory must not take all of this machine's.
  if (mode() != Mode::kRun && deviceBytesUsed < physicalBytes() / 4) markUnwritten(region);
}

size_t allocatePitched(void** pointer, size_t width, size_t rows) {
  const size_t pitch = roundUp(width, 512);
  allocate(pointer, rows == 0 || pitch <= SIZE_MAX / rows ? pitch * rows : SIZE_MAX, Space::kDevice);
  return pitch;
}

void release(const Region& region) {
  pending().forget(region);
  if (region.space == Space::kRegistered) return allocations().disown(region.first);
  if (mode() == Mode::kCheck) watchHostAt(region.first, region.end());
  unmark(region);
  countScratch(-1);
  deviceBytesUsed -= countsAsDevice(region) ? region.bytes : 0;
  allocations().retire(region.first, currentCaller().code);
}

Region toBeFreed(const void* memory, bool isPinned) {
  const std::optional<Region> region = allocations().around(memory);
  const auto refuse = [](const std::string& cause) { return Failure(cause, cudaErrorInvalidValue); };
  if (region && region->freedBy != nullptr)
    throw refuse(format("%s is already free: it was freed%s", describeMade(*region).c_str(),
                        sourceLine(region->freedBy).c_str()));
  if (!region || !region->isScratch || region->space == Space::kRegistered)
    throw refuse(format("its pointer is not from %s", isPinned ? "cudaMallocHost" : "cudaMalloc"));
  if (region->first != memory) throw refuse("its pointer is not the start, but " + region->describe(memory));
  if (isPinned != (region->space == Space::kPinned))
    throw refuse(describeMade(*region) + " must be freed by " + (isPinned ? "cudaFree" : "cudaFreeHost"));
  tellProfiler(HostCall::kFree);
  return *region;
}

void freeWhenIdle(const void* memory, bool isPinned) {
  if (memory == nullptr) return;
  const Region region = toBeFreed(memory, isPinned);
  waitFor(timeline().endOfAll());
  release(region);
}

void requireManaged(const void* memory, size_t bytes) {
  const std::optional<Region> region = findMemory(memory);
  require(region && region->space == Space::kManaged && region->freedBy == nullptr &&
              region->holds(memory, bytes),
          "that is not all in one piece of managed memory");
}

// Moving pages changes no value, and here nothing moves.
void hint(const void* memory, size_t bytes, int device) {
  requireManaged(memory, bytes);
  if (device != cudaCpuDeviceId) requireDevice(device);
}

int deviceAt(cudaMemLocation where) {
  return where.type == cudaMemLocationTypeDevice ? where.id : cudaCpuDeviceId;
}

}  // namespace

void freeAllMemory() {
  for (const Region& region : allocations().scratch()) release(region);
}

Region variableAt(const SymbolArgument& symbol) {
  const std::optional<Region> known = findMemory(symbol.address);
  if (known && known->serial == 0 && known->holds(symbol.address)) return *known;
  require(!known && symbol.bytes > 0,
          "its symbol is no __device__ or __constant__ variable; give the variable itself, with no &",
          cudaErrorInvalidSymbol);
  return exposedVariables().emplace_back(
      Region{const_cast<char*>(static_cast<const char*>(symbol.address)), symbol.bytes, 0, 0, "a variable"});
}

}  // namespace mlp::emulator

namespace emulated {

using emulator::allocate;
using emulator::answer;
using emulator::Region;
using emulator::require;
using emulator::serve;
using emulator::Space;

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return serve([&] { allocate(pointer, bytes, Space::kDevice); });
}

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream) {
  return serve([&] {
    emulator::enqueue(stream);
    allocate(pointer, bytes, Space::kDevice);
  });
}

cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned flags) {
  return serve([&] {
    require(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost, "there are no such flags");
    allocate(pointer, bytes, Space::kManaged);
  });
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes, unsigned /*flags*/) {
  return serve([&] { allocate(pointer, bytes, Space::kPinned); });
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return serve([&] {
    require(flags < 2 * cudaHostAllocWriteCombined, "there are no such flags");
    allocate(pointer, bytes, Space::kPinned);
  });
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  return serve([&] { answer(pitch, emulator::allocatePitched(pointer, width, height)); });
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* pointer, cudaExtent extent) {
  return serve([&] {
    answer(pointer, cudaPitchedPtr{nullptr, 0, extent.width, extent.height});
    pointer->pitch = emulator::allocatePitched(&pointer->ptr, extent.width, extent.height * extent.depth);
  });
}

cudaError_t cudaHostGetDevicePointer(void** pointer, void* onHost, unsigned /*flags*/) {
  return serve([&] {
    const std::optional<Region> region = emulator::findMemory(onHost);
    require(region && region->isOnHost(), "that memory is not pinned");
    answer(pointer, onHost);
  });
}

cudaError_t cudaFree(void* memory) {
  return serve([&] { emulator::freeWhenIdle(memory, false); });
}
cudaError_t cudaFreeHost(void* memory) {
  return serve([&] { emulator::freeWhenIdle(memory, true); });
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  return serve([&] {
    if (memory == nullptr) return;
    const Region region = emulator::toBeFreed(memory, false);
    const emulator::Operation operation = emulator::enqueue(stream);
    if (emulator::mode() == emulator::Mode::kCheck)
      emulator::pending().add(operation, region, {emulator::Use::kFree, {{region.first, region.end()}}},
                              nullptr);
    emulator::release(region);
  });
}

cudaError_t cudaHostRegister(void* memory, size_t bytes, unsigned /*flags*/) {
  return serve([&] {
    require(memory != nullptr && bytes > 0, "it is given no memory");
    const Region region{static_cast<char*>(memory),       bytes, 0,    0,
                        "the memory of cudaHostRegister", 0,     true, Space::kRegistered,
                        emulator::currentCaller().code};
    require(!emulator::allocations().around(memory) && emulator::allocations().adopt(region),
            "some of that memory is pinned already", cudaErrorHostMemoryAlreadyRegistered);
  });
}

cudaError_t cudaHostUnregister(void* memory) {
  return serve([&] {
    const std::optional<Region> region = emulator::findMemory(memory);
    require(region && region->space == Space::kRegistered && region->first == memory,
            "that memory is not registered", cudaErrorHostMemoryNotRegistered);
    emulator::waitFor(emulator::timeline().endOfAll());
    emulator::release(*region);
  });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return serve([&] {
    if (free != nullptr) *free = emulator::kDeviceBytes - emulator::deviceBytesUsed;
    if (total != nullptr) *total = emulator::kDeviceBytes;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return serve([&] {
    void* same = const_cast<void*>(pointer);
    answer(attributes, cudaPointerAttributes{cudaMemoryTypeUnregistered, cudaInvalidDeviceId, nullptr, same});
    const std::optional<Region> region = emulator::findMemory(pointer);
    if (!region || region->freedBy != nullptr || !region->holds(pointer)) return;
    *attributes = {cudaMemoryTypeDevice, 0, same, region->isOnHost() ? same : nullptr};
    if (region->isOnHost())
      attributes->type = region->space == Space::kManaged ? cudaMemoryTypeManaged : cudaMemoryTypeHost;
  });
}

cudaError_t cudaGetSymbolAddress(void** address, emulator::SymbolArgument symbol) {
  return serve([&] {
    emulator::variableAt(symbol);
    answer(address, const_cast<void*>(symbol.address));
  });
}

cudaError_t cudaGetSymbolSize(size_t* bytes, emulator::SymbolArgument symbol) {
  return serve([&] { answer(bytes, emulator::variableAt(symbol).bytes); });
}

// The pool keeps nothing that has been freed, whatever it is told.
struct CUmemPoolHandle_st {};

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return serve([&] {
    static CUmemPoolHandle_st only;
    emulator::requireDevice(device);
    answer(pool, &only);
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr /*attribute*/, void* value) {
  return serve([&] { require(pool != nullptr && value != nullptr, "it is given a null pointer"); });
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const cudaMemAccessDesc* devices, size_t count) {
  return serve([&] {
    require(pool != nullptr && devices != nullptr, "it is given a null pointer");
    for (size_t i = 0; i < count; ++i) emulator::requireDevice(devices[i].location.id);
  });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t /*bytesToKeep*/) {
  return serve([&] { require(pool != nullptr, "it is given a null pointer"); });
}

cudaError_t cudaMemPrefetchAsync(const void* memory, size_t bytes, int device, cudaStream_t stream) {
  return serve([&] {
    emulator::hint(memory, bytes, device);
    emulator::enqueue(stream);
  });
}

cudaError_t cudaMemPrefetchAsync(const void* memory, size_t bytes, cudaMemLocation where, unsigned /*flags*/,
                                 cudaStream_t stream) {
  return serve([&] {
    emulator::hint(memory, bytes, emulator::deviceAt(where));
    emulator::enqueue(stream);
  });
}

cudaError_t cudaMemAdvise(const void* memory, size_t bytes, cudaMemoryAdvise advice, int device) {
  return serve([&] { emulator::hint(memory, bytes, advice <= cudaMemAdviseUnsetReadMostly ? 0 : device); });
}

cudaError_t cudaMemAdvise(const void* memory, size_t bytes, cudaMemoryAdvise advice, cudaMemLocation where) {
  return cudaMemAdvise(memory, bytes, advice, emulator::deviceAt(where));
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* memory, size_t bytes, unsigned /*flags*/) {
  return serve([&] {
    emulator::requireManaged(memory, bytes);
    emulator::enqueue(stream);
  });
}

}  // namespace emulated
