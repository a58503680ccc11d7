// One block's view of a launch. See layout.h.

// Those called Due only keep a crew out of L2 while that would slow the mail.
enum Barrier : uint8_t { kWeightsHere = 1, kDeltasHere, kAmongFinishers, kSumsDue, kDeltasDue, kTidyingDue };

// A thread's place in its crew.
__device__ inline unsigned member() { return threadIdx.x % kCrew; }

struct Site {
  const Arguments& task;
  const Model& model;
  Shared& shared;
  Board& board;
  int slice, tile;
  int depth;      // of the slice, in whole 16-wide tiles; not above zero if the block has no tile
  int sumBlocks;  // of 32 rows in the batch: two or four

  __device__ __forceinline__ explicit Site(const Arguments& given)
      : task(given),
        model(given.model),
        shared(*dynamicShared<Shared>()),
        board(*static_cast<Board*>(given.mail)),
        slice(blockIdx.x / kTiles),
        tile(blockIdx.x % kTiles),
        depth(lesser(model.sliceDepth, given.features.cols - slice * model.sliceDepth)),
        sumBlocks(given.span.batch > kRows / 2 ? 4 : 2) {}

  __device__ bool hasTile() const { return depth > 0; }
  __device__ bool hasRow() const { return int(blockIdx.x) < 32 * sumBlocks; }
  __device__ bool keeps() const { return blockIdx.x >= kFirstKeeper; }
  __device__ bool adam() const { return model.optimizer == Optimizer::kAdamW; }
  __device__ Edition& edition(unsigned index) const { return board.editions[index % 4]; }
  __device__ int side() const { return shared.sides[blockIdx.x]; }
  __device__ const Step<float>& step(int index) const { return task.span.step(task.modelIndex, index); }
};
