// Runs one step of a block's program (program.h).
#pragma once

#include "fetch.cuh"
#include "gemm_f16.cuh"
#include "gemm_f32.cuh"
#include "loss.cuh"
#include "thin_layer.cuh"
#include "units.cuh"
#include "update.cuh"

namespace mlp::persistent::generic {

// The fields of the operation that lies at `at` in shared memory.
template <class Fields>
__device__ __forceinline__ Fields fieldsAt(int at) {
  Packet packets[ceilDiv(sizeof(Fields), kPacketBytes)];
  MLP_UNROLL
  for (int i = 0; i < int(sizeof packets / kPacketBytes); ++i) packets[i] = sharedAt<Packet>(at)[i];
  Fields fields;
  memcpy(&fields, packets, sizeof fields);
  return fields;
}

// Walks the block's program. It stands at the operation after the one that runs, whose kind is thus read
// early.
struct Cursor {
  int at;
  Kind kind = sharedAt<Operation>(at)->kind;

  __device__ __forceinline__ void skip(int operations) {
    at += operations * int(sizeof(Operation));
    kind = sharedAt<Operation>(at)->kind;
  }
};

template <class T>
__device__ __forceinline__ void beginTask(BlockContext<T>& ctx, const BeginTask op, Cursor& next) {
  const int length = op.length > 0 ? op.length : ctx.segmentRows;
  ctx.top = ctx.taskTop = op.number * length;
  ctx.taskEnd = lesser(ctx.top + length,
                       greater(int(roundUp(unsigned(ctx.batchRows), paddingOf(kIsHalf<T>))), op.leastEnd));
  ctx.chunkRows = op.chunkRows;
  ctx.rows = lesser(op.chunkRows, ctx.taskEnd - ctx.top);
  if (op.syncs != 0) __syncthreads();  // the task's fetches overwrite the last one's tiles
  if (ctx.rows > 0) return;
  ctx.barrier.wait();  // the skipped operations may hold the block's only kWait
  next.skip(op.operations);
}

template <class T>
__device__ __forceinline__ void nextChunk(BlockContext<T>& ctx, const Jump op, Cursor& next) {
  ctx.top += ctx.chunkRows;
  ctx.rows = lesser(ctx.chunkRows, ctx.taskEnd - ctx.top);
  __syncthreads();
  if (ctx.rows > 0) next.skip(-op.operations - 1);
}

template <class T>
using ProductOf = std::conditional_t<kIsHalf<T>, HalfProduct, FloatProduct>;

// An operation that makes sums of the gradient, and the next if that takes them. The weights and moments are
// then on their way from L2 while the sums are made.
template <class T>
__device__ __forceinline__ void runGradient(const BlockContext<T>& ctx, Kind kind, int at, Cursor& next) {
  const bool applies = next.kind == Kind::kUpdate, stores = next.kind == Kind::kStoreTile;
  TileUpdater<T> updater{ctx, fieldsAt<Update>(next.at)};
  next.skip(int(applies || stores));
  if (applies) updater.loadState();
  __syncwarp();
  if (kind == Kind::kGradient1) {
    multiply<Form::kGradient, 1>(ctx, fieldsAt<ProductOf<T>>(at));
  } else if (kind == Kind::kAddParts) {
    addParts(ctx, fieldsAt<AddParts>(at));
  } else if (kind == Kind::kClipFactor) {
    findClipFactor(ctx, fieldsAt<SumSquares>(at));
  } else {  // each precision has two variants
    multiply<Form::kGradient, kIsHalf<T> ? 0 : 2>(ctx, fieldsAt<ProductOf<T>>(at));
  }
  __syncwarp();
  if (applies) updater.apply();
  __syncwarp();
  if (stores) updater.store();
}

template <class T>
__device__ __forceinline__ void readClock(const BlockContext<T>& ctx, Milestone milestone) {
  if (threadIdx.x == 0) atomicAdd(ctx.all.cycles + milestone, cycleCount());
}

// Each case moves the cursor itself, so that the next kind loads beside its own fields. And each ends in a
// __syncwarp, which costs nothing. Without it a case's branches would meet in the interpreter's loop, and the
// compiler would no longer believe that a warp goes round that loop together.
#define MLP_OPERATION(kind, ...) \
  case Kind::kind:               \
    next.skip(1);                \
    __VA_ARGS__;                 \
    __syncwarp();                \
    break

// make/parts.mk has the switch compiled as a jump table. As a tree of tests it costs a tenth of the step.
template <class T>
__device__ __forceinline__ void runStep(BlockContext<T>& ctx) {
  using Product = ProductOf<T>;
  for (Cursor next{ctx.programAt};;) {
    const int at = next.at;
    switch (const Kind kind = next.kind) {
      MLP_OPERATION(kTask, beginTask(ctx, fieldsAt<BeginTask>(at), next));
      MLP_OPERATION(kNextChunk, nextChunk(ctx, fieldsAt<Jump>(at), next));
      MLP_OPERATION(kFirstChunkOnly, next.skip(ctx.top > ctx.taskTop ? fieldsAt<Jump>(at).operations : 0));
      MLP_OPERATION(kLaunchBegun, ctx.programAt = next.at);
      MLP_OPERATION(kMilestone, readClock(ctx, fieldsAt<Milestone>(at)));
      MLP_OPERATION(kBlockBarrier, awaitOperands());
      MLP_OPERATION(kArrive, ctx.barrier.arrive());
      MLP_OPERATION(kWait, ctx.barrier.wait());

      MLP_OPERATION(kFetchStep, fetchStep(ctx, ctx.index + 1));
      MLP_OPERATION(kGatherFeatures, gatherFeatures(ctx, fieldsAt<Fetch>(at), ctx.index));
      MLP_OPERATION(kGatherNextFeatures, gatherFeatures(ctx, fieldsAt<Fetch>(at), ctx.index + 1));
      MLP_OPERATION(kGatherTargets, gatherTargets(ctx, fieldsAt<Fetch>(at)));
      MLP_OPERATION(kPrefetchRows, prefetchRows(ctx, fieldsAt<Fetch>(at)));
      MLP_OPERATION(kCopy, copyTile(ctx, fieldsAt<Fetch>(at)));
      MLP_OPERATION(kPollFew, pollTile<2>(ctx, fieldsAt<Fetch>(at)));
      MLP_OPERATION(kPollMany, pollTile<8>(ctx, fieldsAt<Fetch>(at)));

      MLP_OPERATION(kThinForward, runThinLayer<Form::kForward>(ctx, fieldsAt<ThinLayer>(at)));
      MLP_OPERATION(kThinBackward, runThinLayer<Form::kBackward>(ctx, fieldsAt<ThinLayer>(at)));
      MLP_OPERATION(kForward0, multiply<Form::kForward, 0>(ctx, fieldsAt<Product>(at)));
      MLP_OPERATION(kForward1, multiply<Form::kForward, 1>(ctx, fieldsAt<Product>(at)));
      MLP_OPERATION(kForward2, multiply<Form::kForward, 2>(ctx, fieldsAt<Product>(at)));
      MLP_OPERATION(kBackward0, multiply<Form::kBackward, 0>(ctx, fieldsAt<Product>(at)));
      MLP_OPERATION(kBackward1, multiply<Form::kBackward, 1>(ctx, fieldsAt<Product>(at)));
      MLP_OPERATION(kBackward2, multiply<Form::kBackward, 2>(ctx, fieldsAt<Product>(at)));
      MLP_OPERATION(kRelu, UnitPass<T>{ctx, fieldsAt<Units>(at)}.rectify());
      MLP_OPERATION(kActivate, UnitPass<T>{ctx, fieldsAt<Units>(at)}.activate());
      MLP_OPERATION(kLogits, UnitPass<T>{ctx, fieldsAt<Units>(at)}.passLogits());
      MLP_OPERATION(kActivateBackward, UnitPass<T>{ctx, fieldsAt<Units>(at)}.activateBackward());
      MLP_OPERATION(kNarrowBackward, UnitPass<T>{ctx, fieldsAt<Units>(at)}.narrowBackward());

      MLP_OPERATION(kLossByThread, LossPass<T>{ctx, fieldsAt<TakeLoss>(at)}.byThread());
      MLP_OPERATION(kLossByLanes, LossPass<T>{ctx, fieldsAt<TakeLoss>(at)}.byLanes());
      MLP_OPERATION(kLossByWarp, LossPass<T>{ctx, fieldsAt<TakeLoss>(at)}.byWarp());
      MLP_OPERATION(kReportLosses, reportLosses(ctx, fieldsAt<ReportLosses>(at)));

      MLP_OPERATION(kSumSquares, sumSquares(ctx, fieldsAt<SumSquares>(at)));
      MLP_OPERATION(kStoreTile, TileUpdater<T>{ctx, fieldsAt<Update>(at)}.store());
      case Kind::kGradient0:
      case Kind::kGradient1:
      case Kind::kGradient2:
      case Kind::kAddParts:
        MLP_OPERATION(kClipFactor, runGradient(ctx, kind, at, next));
      default:
        if (kind == Kind::kEnd || ctx.index + 1 < ctx.all.steps) return;
        next.skip(1);
    }
  }
}

#undef MLP_OPERATION

}  // namespace mlp::persistent::generic
