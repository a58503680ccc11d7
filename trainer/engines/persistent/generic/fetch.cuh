// How tiles reach shared memory: from the workspace, and from the dataset. A copy is over after
// awaitOperands.
#pragma once

#include "../../../device/ptx/cp_async.cuh"
#include "exchange.cuh"

namespace mlp::persistent::generic {

// Starts the copies 0 .. kCopiesAtOnce - 1 that are wanted(n), each from source(n) if it is real(n) and else
// of zeros. With no cp.async they go through registers, and the thread waits once for them all.
constexpr int kCopiesAtOnce = 4;

template <class Wanted, class Target, class Source, class Real>
__device__ __forceinline__ void copyPackets(Wanted wanted, Target target, Source source, Real real) {
  [[maybe_unused]] Packet held[kCopiesAtOnce] = {};
  MLP_UNROLL
  for (int n = 0; n < kCopiesAtOnce; ++n) {
    if constexpr (kHasCpAsync) {
      if (wanted(n)) cpAsync16OrZeros(target(n), source(n), real(n));
    } else if (wanted(n) && real(n)) {
      held[n] = loadPacked<4>(source(n));
    }
  }
  MLP_UNROLL
  for (int n = 0; n < kCopiesAtOnce; ++n) {
    if (!kHasCpAsync && wanted(n)) storePacked(target(n), held[n]);
  }
}

// A thread's way down its column of a tile in the workspace, a packet at each turn.
class ColumnWalk {
 public:
  template <class T>
  __device__ __forceinline__ ColumnWalk(const BlockContext<T>& ctx, const Fetch& op)
      : rowStep_(op.grid.rowStep), fromStep_(rowStep_ * op.from.pitch), toStep_(rowStep_ * op.to.pitch) {
    const int rows = op.rows > 0 ? op.rows : ctx.rows;
    const int row = lesser(op.grid.row(threadIdx.x), rows), byte = kPacketBytes * op.grid.col(threadIdx.x);
    rowsLeft_ = rows - row;
    from_ = ctx.template at<char>(
        op.from.offset(row + (op.rows > 0 ? 0 : ctx.top), byte + ctx.version() * op.versionBytes));
    to_ = sharedAt<char>(op.to.offset(row, byte));
  }

  __device__ bool has(int turn) const { return turn * rowStep_ < rowsLeft_; }
  __device__ const uint32_t* source(int turn) const {
    return reinterpret_cast<const uint32_t*>(from_ + ptrdiff_t(turn) * fromStep_);
  }
  __device__ uint32_t* target(int turn) const { return reinterpret_cast<uint32_t*>(to_ + turn * toStep_); }

  __device__ __forceinline__ void advance(int turns) {
    rowsLeft_ -= turns * rowStep_;
    from_ += ptrdiff_t(turns) * fromStep_;
    to_ += turns * toStep_;
  }

 private:
  int rowStep_, fromStep_, toStep_, rowsLeft_;
  const char* from_;
  char* to_;
};

template <class T>
__device__ __forceinline__ void copyTile(const BlockContext<T>& ctx, const Fetch op) {
  MLP_NO_UNROLL
  for (ColumnWalk walk(ctx, op); walk.has(0); walk.advance(kCopiesAtOnce))
    copyPackets([&](int n) { return walk.has(n); }, [&](int n) { return walk.target(n); },
                [&](int n) { return walk.source(n); }, [](int) { return true; });
}

// See exchange.cuh. A warp goes on together: one that has split is slow from then on.
template <int kAtOnce, class T>
__device__ __forceinline__ void pollTile(const BlockContext<T>& ctx, const Fetch op) {
  ColumnWalk walk(ctx, op);
  int polls = 0;
  MLP_NO_UNROLL
  do {
    Packet got[kAtOnce] = {};
    uint32_t top = 0;
    MLP_UNROLL
    for (int n = 0; n < kAtOnce; ++n) {
      if (walk.has(n)) loadRelaxed(got[n], walk.source(n));
    }
    MLP_UNROLL
    for (int n = 0; n < kAtOnce; ++n) {
      top = greater(greater(top, greater(got[n][0], got[n][1])), greater(got[n][2], got[n][3]));
      if (walk.has(n)) storePacked(walk.target(n), got[n]);
    }
    walk.advance(__all_sync(~0U, top != kSentinel) ? kAtOnce : 0);
    keepWaiting(++polls);
  } while (!__all_sync(~0U, !walk.has(0)));
}

// A step's settings, and its rows if the batch is small. They are there after the next awaitOperands.
template <class T>
__device__ __forceinline__ void fetchStep(const BlockContext<T>& ctx, int index) {
  const StepSchedule<float>& schedule = ctx.all.schedule;
  if (index >= ctx.all.steps) return;
  MLP_UNROLL
  for (int first = 0; first < kMostOrderRows; first += kThreads) {
    const int row = first + int(threadIdx.x);
    if (row < ctx.own.rows && ctx.own.rows <= kMostOrderRows)
      cpAsync4(&header().orders[index & 1][row], schedule.rows(ctx.model(), index) + ctx.own.firstRow + row);
  }
  cpAsyncByBlock(header().steps[index & 1], schedule.step(ctx.model(), index));
}

// The chunk's rows of the dataset, in step `index`. Those past the batch's end become zeros.
template <class T>
__device__ __forceinline__ void gatherFeatures(const BlockContext<T>& ctx, const Fetch op, int index) {
  if (index == ctx.all.steps) return;
  const int* order = ctx.orderOf(index);
  const int real = header().steps[index & 1].rows - ctx.top, step = op.grid.rowStep;
  const int byte = kPacketBytes * op.grid.col(threadIdx.x), toByte = byte + (index & 1) * op.versionBytes;
  const char* column = readyNow(reinterpret_cast<const char*>(ctx.all.features.data) + (op.from.at + byte));
  MLP_NO_UNROLL
  for (int first = op.grid.row(threadIdx.x); first < ctx.rows; first += kCopiesAtOnce * step) {
    unsigned picked[kCopiesAtOnce];
    MLP_UNROLL
    for (int n = 0; n < kCopiesAtOnce; ++n)
      picked[n] = order[lesser(ctx.top + first + n * step, ctx.own.firstRow + ctx.own.rows - 1)];
    copyPackets(
        [&](int n) { return first + n * step < ctx.rows; },
        [&](int n) { return sharedAt<uint32_t>(op.to.offset(first + n * step, toByte)); },
        [&](int n) {
          return reinterpret_cast<const uint32_t*>(column + uint64_t(picked[n]) * unsigned(op.from.pitch));
        },
        [&](int n) { return first + n * step < real; });
  }
}

// A row's label, or its target values.
template <class T>
__device__ __forceinline__ const char* targetsOf(const BlockContext<T>& ctx, unsigned datasetRow,
                                                 unsigned rowBytes) {
  const Targets<float>& targets = ctx.all.targets;
  const void* first = targets.labels != nullptr ? static_cast<const void*>(targets.labels) : targets.values;
  return static_cast<const char*>(first) + uint64_t(datasetRow) * rowBytes;
}

template <class T>
__device__ __forceinline__ void gatherTargets(const BlockContext<T>& ctx, const Fetch op) {
  const int byte = 4 * op.grid.col(threadFromLastWarp());
  MLP_NO_UNROLL
  for (int row = op.grid.row(threadFromLastWarp()); row < ctx.realRows(); row += op.grid.rowStep)
    cpAsync4(sharedAt<char>(op.to.offset(row, byte)),
             targetsOf(ctx, ctx.order[ctx.top + row], op.from.pitch) + (op.from.at + byte));
}

// Starts the next chunk's rows on their way to L2. `op` is the one that gathers the targets.
template <class T>
__device__ __forceinline__ void prefetchRows(const BlockContext<T>& ctx, const Fetch op) {
  const int row = ctx.top + ctx.chunkRows + int(threadIdx.x);
  if (int(threadIdx.x) >= ctx.chunkRows || row >= lesser(ctx.batchRows, ctx.taskEnd)) return;
  prefetchToL2(ctx.all.features.row(ctx.order[row]));
  prefetchToL2(targetsOf(ctx, ctx.order[row], op.from.pitch));
}

}  // namespace mlp::persistent::generic
