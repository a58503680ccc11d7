// Runs one step of a block's program (program.h).
#pragma once

#include "fetch.cuh"
#include "gemm_f16.cuh"
#include "gemm_f32.cuh"
#include "loss.cuh"
#include "units.cuh"
#include "update.cuh"

namespace mlp::persistent::generic {

// Walks the block's program. It reads one operation ahead, so that a branch on the next kind need not wait.
class Cursor {
 public:
  __device__ explicit Cursor(int programAt) : at_(programAt) { skip(0); }

  __device__ Kind kind() const { return kind_; }

  // The present operation's fields. The cursor moves on to the next.
  template <class Fields = int>
  __device__ __forceinline__ Fields take() {
    Packet packets[ceilDiv(sizeof(Fields), kPacketBytes)];
    MLP_UNROLL
    for (int i = 0; i < int(sizeof packets / kPacketBytes); ++i) packets[i] = sharedAt<Packet>(at_)[i];
    Fields fields;
    memcpy(&fields, packets, sizeof fields);
    at_ += int(sizeof(Operation));
    kind_ = following_;
    following_ = sharedAt<Operation>(at_)[1].kind;
    return fields;
  }

  __device__ __forceinline__ void skip(int operations) {
    at_ += operations * int(sizeof(Operation));
    kind_ = sharedAt<Operation>(at_)[0].kind;
    following_ = sharedAt<Operation>(at_)[1].kind;
  }

 private:
  int at_;
  Kind kind_{}, following_{};
};

template <class T>
__device__ __forceinline__ void beginTask(BlockContext<T>& ctx, Cursor& program) {
  const auto op = program.take<BeginTask>();
  const int length = op.length > 0 ? op.length : ctx.blockRows;
  ctx.top = ctx.taskTop = op.number * length;
  ctx.taskEnd = lesser(ctx.top + length,
                       greater(int(roundUp(unsigned(ctx.batchRows), paddingOf(sizeof(T)))), op.leastEnd));
  ctx.chunkRows = op.chunkRows;
  ctx.rows = lesser(op.chunkRows, ctx.taskEnd - ctx.top);
  __syncthreads();  // the task's fetches overwrite the last one's tiles
  if (ctx.rows > 0) return;
  ctx.barrier.wait();  // the skipped operations may hold the block's only kWait
  program.skip(op.operations);
}

template <class T>
__device__ __forceinline__ void nextChunk(BlockContext<T>& ctx, Cursor& program) {
  const auto op = program.take<NextChunk>();
  ctx.top += ctx.chunkRows;
  ctx.rows = lesser(ctx.chunkRows, ctx.taskEnd - ctx.top);
  __syncthreads();
  if (ctx.rows > 0) program.skip(-op.operations - 1);
}

template <class T>
__device__ __forceinline__ void runFetches(BlockContext<T>& ctx, Cursor& program) {
  if (program.kind() <= Kind::kWait) {
    if (program.kind() == Kind::kGatherFeatures) gatherFeatures(ctx, program.take<Fetch>());
    if (program.kind() == Kind::kGatherTargets) gatherTargets(ctx, program.take<Fetch>());
    if (program.kind() == Kind::kWait) {
      program.take();
      ctx.barrier.wait();
    }
  }
  while (program.kind() == Kind::kCopy) copyTile(ctx, program.take<Fetch>());
  if (program.kind() == Kind::kLoadState) TileUpdater<T>{ctx, program.take<Update>()}.loadState();
  while (program.kind() == Kind::kPollFew) pollTile<2>(ctx, program.take<Fetch>());
  while (program.kind() == Kind::kPollMany) pollTile<8>(ctx, program.take<Fetch>());
}

template <Form kForm, class T>
__device__ __forceinline__ void runProduct(const BlockContext<T>& ctx, Cursor& program) {
  const Kind kind = program.kind();
  const auto op = program.take<std::conditional_t<sizeof(T) == 2, HalfProduct, FloatProduct>>();
  if (kind == productKind(kForm, 0)) return multiply<kForm, 0>(ctx, op);
  if (kind == productKind(kForm, 1)) return multiply<kForm, 1>(ctx, op);
  multiply<kForm, 2>(ctx, op);
}

template <class T>
__device__ __forceinline__ void runLayer(const BlockContext<T>& ctx, Cursor& program) {
  if (program.kind() <= Kind::kForward2) {
    runProduct<Form::kForward>(ctx, program);
  } else if (program.kind() <= Kind::kBackward2) {
    runProduct<Form::kBackward>(ctx, program);
  }
  if (program.kind() == Kind::kRelu) return UnitPass<T>{ctx, program.take<Units>()}.rectify();
  if (program.kind() == Kind::kSendBack) return UnitPass<T>{ctx, program.take<Units>()}.sendBack();
  if (program.kind() < Kind::kActivate || program.kind() > Kind::kLossByWarp) return;
  if (program.kind() == Kind::kLossByThread) return LossPass<T>{ctx, program.take<TakeLoss>()}.byThread();
  if (program.kind() == Kind::kLossByLanes) return LossPass<T>{ctx, program.take<TakeLoss>()}.byLanes();
  if (program.kind() == Kind::kActivate) return UnitPass<T>{ctx, program.take<Units>()}.activate();
  if (program.kind() == Kind::kLogits) return UnitPass<T>{ctx, program.take<Units>()}.passLogits();
  LossPass<T>{ctx, program.take<TakeLoss>()}.byWarp();
}

template <class T>
__device__ __forceinline__ void runUpdates(BlockContext<T>& ctx, Cursor& program) {
  while (program.kind() >= Kind::kGradient0 && program.kind() <= Kind::kGradient2)
    runProduct<Form::kGradient>(ctx, program);
  if (program.kind() == Kind::kAddParts) addParts(ctx, program.take<AddParts>());
  if (program.kind() == Kind::kUpdate) TileUpdater<T>{ctx, program.take<Update>()}.apply();
  if (program.kind() == Kind::kStorePartialSum) TileUpdater<T>{ctx, program.take<Update>()}.storePartialSum();
  if (program.kind() == Kind::kReportLosses) reportLosses(ctx, program.take<ReportLosses>());
  if (program.kind() == Kind::kArrive) {
    program.take();
    ctx.barrier.arrive();
  }
}

template <class T>
__device__ __forceinline__ void runRareOperation(BlockContext<T>& ctx, Cursor& program) {
  if (program.kind() == Kind::kNextChunk) return nextChunk(ctx, program);
  if (program.kind() == Kind::kPrefetchRows) return prefetchRows(ctx, program.take<Fetch>());
  if (program.kind() == Kind::kSumSquares) return sumSquares(ctx, program.take<SumSquares>());
  if (program.kind() == Kind::kClipFactor) return findClipFactor(ctx, program.take<SumSquares>().count);
  if (program.kind() == Kind::kBlockBarrier) {
    program.take();
    return __syncthreads();
  }
  const auto milestone = program.take<Milestone>();
  if (threadIdx.x == 0) atomicAdd(ctx.all.cycles + milestone, cycleCount());
}

// A switch would cost 250 cycles an operation. These tests stand in the order in which a task's operations
// come, so most of the time the next one is right there; any other order only takes another turn of the loop.
template <class T>
__device__ __forceinline__ void runStep(BlockContext<T>& ctx) {
  Cursor program(ctx.all.programAt);
  while (program.kind() != Kind::kEnd) {
    if (program.kind() == Kind::kTask) beginTask(ctx, program);
    if (program.kind() < Kind::kForward0) runFetches(ctx, program);
    while (program.kind() >= Kind::kForward0 && program.kind() <= Kind::kLossByWarp) runLayer(ctx, program);
    if (program.kind() >= Kind::kGradient0) runUpdates(ctx, program);
    if (program.kind() >= Kind::kNextChunk && program.kind() != Kind::kEnd) runRareOperation(ctx, program);
  }
}

}  // namespace mlp::persistent::generic
