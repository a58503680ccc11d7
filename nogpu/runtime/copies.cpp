// The runtime's copies and fills, in one, two and three dimensions.

#include <cstring>
#include <optional>

#include "../checks/host_heap.h"
#include "../checks/host_watch.h"
#include "call.h"

namespace mlp::emulator {
namespace {

// One end of a copy: rows of bytes, in slices.
struct Box {
  char* first;
  size_t pitch = 0;
  size_t slicePitch = 0;
  size_t room = SIZE_MAX;  // of a host array
  std::optional<Region> region{};

  Box(const void* start, size_t rowPitch)
      : first(const_cast<char*>(static_cast<const char*>(start))), pitch(rowPitch) {}
  Box(const cudaPitchedPtr& whole, cudaPos at) : Box(whole.ptr, whole.pitch) {
    slicePitch = pitch * whole.ysize;
    first += at.z * slicePitch + at.y * pitch + at.x;
  }

  char* row(size_t y, size_t z) const { return first + z * slicePitch + y * pitch; }
  bool isOnDevice() const { return region && !region->isOnHost(); }

  // Finds its memory, and fails unless that holds it.
  void locate(cudaExtent extent, const char* role) {
    const auto refuse = [&](const std::string& cause) {
      return Failure(format("its %s ", role) + cause, cudaErrorInvalidValue);
    };
    if (first == nullptr) throw refuse("is a null pointer");
    require(extent.width <= pitch || extent.height * extent.depth == 1, "a row is wider than its pitch",
            cudaErrorInvalidPitchValue);
    const size_t span = size_t(row(extent.height - 1, extent.depth - 1) - first) + extent.width;
    region = findMemory(first);
    if (region && region->serial == 0 && !region->holds(first)) region.reset();  // the variable's neighbour
    if (region && region->freedBy != nullptr) throw refuse("is " + describeFreed(*region, first));
    if (region && !region->holds(first, span)) {
      throw refuse(format("goes out of bounds, to %s: %zu bytes are asked for",
                          region->describe(region->holds(first) ? first + span - 1 : first).c_str(), span));
    }
    if (!region && mode() == Mode::kCheck) room = std::min(room, HostHeap::roomAt(first));
    if (!region && span > room && mode() != Mode::kRun)
      throw refuse(
          format("goes out of bounds: %zu bytes are asked for, and the host's array has %zu", span, room));
  }
};

template <class Visit>
void forEachRow(cudaExtent extent, Visit visit) {
  for (size_t z = 0; z < extent.depth; ++z) {
    for (size_t y = 0; y < extent.height; ++y) visit(y, z);
  }
}

Spans spansOf(const Box& box, cudaExtent extent) {
  Spans spans;
  forEachRow(extent, [&](size_t y, size_t z) {
    append(spans, {box.row(y, z), box.row(y, z) + extent.width});
  });
  return spans;
}

// Holds one end of the operation against the work that may still be under way.
void noteUse(const Operation& operation, const Box& box, cudaExtent extent, Use::Kind kind,
             const std::function<bool(Span)>& changes = nullptr) {
  if (mode() == Mode::kCheck && box.region)
    pending().add(operation, *box.region, {kind, spansOf(box, extent)}, changes);
}

// A copy takes along what nothing has written, or else has that word as a value.
void followUnwritten(const Box& to, const Box& from, cudaExtent extent) {
  const bool bringsGarbage = from.region && showsUnwritten(*from.region);
  const Spans spans = spansOf(to, extent);
  const bool hasTheWord = std::any_of(spans.begin(), spans.end(),
                                      [](Span span) { return hasUnwrittenWord(span.first, span.end); });
  if (hasTheWord && !bringsGarbage && to.region) unmark(*to.region);
  if (mode() != Mode::kCheck || to.isOnDevice()) return;
  const Span whole{spans.front().first, spans.back().end};
  hostWatch().forgetCopiesTo(whole);
  if (hasTheWord && bringsGarbage) hostWatch().noteUnwrittenCopy(whole, *from.region, currentCaller());
}

bool isEmpty(cudaExtent extent) { return extent.width == 0 || extent.height == 0 || extent.depth == 0; }

// CUDA refuses only plain host memory that is called the device's. The other way round it is undefined.
void requireDirection(const Box& to, const Box& from, cudaMemcpyKind kind) {
  if (kind == cudaMemcpyDefault) return;
  const bool toDevice = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
  const bool fromDevice = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
  const bool refused = (toDevice && !to.region) || (fromDevice && !from.region);
  const bool undefined = (!toDevice && to.isOnDevice()) || (!fromDevice && from.isOnDevice());
  if (!refused && (!undefined || mode() == Mode::kRun)) return;
  const auto side = [](bool isDevice) { return isDevice ? "Device" : "Host"; };
  throw Failure(
      format(
          "the direction is wrong: it says cudaMemcpy%sTo%s, but its pointers make it cudaMemcpy%sTo%s; the "
          "destination comes first",
          side(fromDevice), side(toDevice), side(from.isOnDevice()), side(to.isOnDevice())),
      cudaErrorInvalidValue);
}

void copy(Box to, Box from, cudaExtent extent, cudaMemcpyKind kind, cudaStream_t stream, bool waits) {
  require(unsigned(kind) <= cudaMemcpyDefault, "there is no such direction", cudaErrorInvalidMemcpyDirection);
  if (isEmpty(extent)) return;
  to.locate(extent, "destination");
  from.locate(extent, "source");
  requireDirection(to, from, kind);
  const Operation operation = enqueue(stream);
  noteUse(operation, from, extent, Use::kRead);
  noteUse(operation, to, extent, Use::kWrite, [&](Span span) {
    const bool isFlat = extent.height * extent.depth == 1;
    return !isFlat || std::memcmp(span.first, from.first + (span.first - to.first), span.bytes()) != 0;
  });
  // A copy into memory that is not pinned is never asynchronous, and one within the device always is.
  if (!to.region || (waits && !(to.isOnDevice() && from.isOnDevice()))) waitFor(operation.clock);

  const size_t bytes = extent.width * extent.height * extent.depth;
  if (to.isOnDevice() && from.isOnDevice())
    tellProfiler(HostCall::kCopyOnDevice, bytes, to.first, from.first);
  if (to.isOnDevice() && !from.isOnDevice()) tellProfiler(HostCall::kCopyToDevice, bytes, to.first);
  if (!to.isOnDevice() && from.isOnDevice()) tellProfiler(HostCall::kCopyToHost, bytes, nullptr, from.first);
  const MemoryOpen open;
  forEachRow(extent, [&](size_t y, size_t z) { std::memmove(to.row(y, z), from.row(y, z), extent.width); });
  if (mode() != Mode::kRun) followUnwritten(to, from, extent);
}

void copy(const Transfer& transfer) {
  Box to(transfer.to, 0), from(transfer.from, 0);
  to.room = transfer.roomTo;
  from.room = transfer.roomFrom;
  copy(to, from, {transfer.bytes, 1, 1}, transfer.kind, transfer.stream, transfer.waits);
}

void copy(const cudaMemcpy3DParms* asked, cudaStream_t stream, bool waits) {
  require(asked != nullptr, "it is given a null pointer");
  copy({asked->dstPtr, asked->dstPos}, {asked->srcPtr, asked->srcPos}, asked->extent, asked->kind, stream,
       waits);
}

void fill(Box to, int value, cudaExtent extent, cudaStream_t stream, bool waits) {
  if (isEmpty(extent)) return;
  to.locate(extent, "destination");
  if (!to.region) throw Failure("it is given host memory", cudaErrorInvalidValue);
  const Operation operation = enqueue(stream);
  noteUse(operation, to, extent, Use::kWrite, [&](Span span) {
    return std::any_of(span.first, span.end, [&](char old) { return old != char(value); });
  });
  if (waits && !to.isOnDevice()) waitFor(operation.clock);
  tellProfiler(HostCall::kFill, extent.width * extent.height * extent.depth, to.first);
  const MemoryOpen open;
  forEachRow(extent, [&](size_t y, size_t z) { std::memset(to.row(y, z), value, extent.width); });
}

}  // namespace

cudaError_t copyMemory(const char* name, const Transfer& transfer) {
  return serve([&] { copy(transfer); }, true, Caller::here(name));
}

cudaError_t copySymbol(const char* name, const Transfer& transfer, SymbolArgument symbol, size_t offset,
                       bool toSymbol) {
  const auto work = [&] {
    const Region variable = variableAt(symbol);
    if (transfer.kind == cudaMemcpyHostToHost ||
        transfer.kind == (toSymbol ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice))
      throw Failure("the direction is wrong: a symbol is on the device", cudaErrorInvalidMemcpyDirection);
    char* place = const_cast<char*>(static_cast<const char*>(symbol.address)) + offset;
    if (!variable.holds(place, transfer.bytes)) {
      throw Failure(format("it goes out of bounds: %zu bytes are asked for, and %s has %zu",
                           offset + transfer.bytes, variable.name.c_str(), variable.bytes),
                    cudaErrorInvalidValue);
    }
    Transfer whole = transfer;
    if (toSymbol) whole.to = place;
    if (!toSymbol) whole.from = place;
    copy(whole);
  };
  return serve(work, true, Caller::here(name));
}

}  // namespace mlp::emulator

namespace emulated {

using emulator::copy;
using emulator::fill;
using emulator::serve;

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return serve([&] { fill({to, 0}, value, {bytes, 1, 1}, nullptr, true); });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return serve([&] { fill({to, 0}, value, {bytes, 1, 1}, stream, false); });
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return serve([&] { fill({to, pitch}, value, {width, height, 1}, nullptr, true); });
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return serve([&] { fill({to, pitch}, value, {width, height, 1}, stream, false); });
}

cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent) {
  return serve([&] { fill({to, {}}, value, extent, nullptr, true); });
}

cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent extent, cudaStream_t stream) {
  return serve([&] { fill({to, {}}, value, extent, stream, false); });
}

cudaError_t cudaMemcpy2D(void* to, size_t toPitch, const void* from, size_t fromPitch, size_t width,
                         size_t height, cudaMemcpyKind kind) {
  return serve([&] { copy({to, toPitch}, {from, fromPitch}, {width, height, 1}, kind, nullptr, true); });
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t toPitch, const void* from, size_t fromPitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return serve([&] { copy({to, toPitch}, {from, fromPitch}, {width, height, 1}, kind, stream, false); });
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* asked) {
  return serve([&] { copy(asked, nullptr, true); });
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* asked, cudaStream_t stream) {
  return serve([&] { copy(asked, stream, false); });
}

cudaError_t cudaMemcpyPeer(void* to, int toDevice, const void* from, int fromDevice, size_t bytes) {
  return cudaMemcpyPeerAsync(to, toDevice, from, fromDevice, bytes);
}

cudaError_t cudaMemcpyPeerAsync(void* to, int toDevice, const void* from, int fromDevice, size_t bytes,
                                cudaStream_t stream) {
  return serve([&] {
    emulator::requireDevice(toDevice | fromDevice);
    copy({to, from, bytes, cudaMemcpyDeviceToDevice, stream, false});
  });
}

}  // namespace emulated
