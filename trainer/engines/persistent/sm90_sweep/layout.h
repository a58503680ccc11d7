// How the sm90_sweep kernel spreads many float32 models of one hidden layer over the chip, from sm_90 on.
//
// A block has a strip of one model: 128 hidden units, for the whole batch. The one or two blocks of a model
// are a thread block cluster, and never wait for another model. A strip's hidden values and deltas stay in
// shared memory. Its weights do not fit there, so the graph engine's two large products stream them.
#pragma once

#include "../../graph/strip_kernel.cuh"
#include "../../graph/wide_kernel.cuh"
#include "../common/task.h"

namespace mlp::persistent::sm90_sweep {

using graph::Strips;

constexpr int kThreads = Strips::kThreads;
constexpr int kSide = 128;  // the units of a strip, and the most rows of a batch
constexpr int kSegment = segmentLength(kFixedUnits), kSegments = kSide / kSegment;

// The forward product's one tile.
struct ForwardTiles {
  static constexpr int kRows = kSide, kCols = kSide, kWarpRows = 32, kWarpCols = 64,
                       kThreads = Strips::kThreads;
  static constexpr bool kNeedsAlignment = true;

  MLP_HOST_DEVICE static constexpr int sumAt(int row, int col) { return row * (kCols + 4) + col; }
};

// The warps that walk a strip take the inputs in whole rounds, of a tile for each scheduler. The rest go as
// thin products.
constexpr int kRoundInputs = 4 * Strips::kTileRows;

// One operand of a thin product, as [line][term], and its result, as [segment][line][line of the other].
// The result has one more line, for a bias. The gaps are for the banks.
constexpr int kThinLines = kFixedOutputs;
using ThinLine = float[kSide + 4];
using Thin = ThinLine[kThinLines];
using ThinSums = float[kSegments][kThinLines + 1][kSide];

// The same for the outputs of half the batch, from both strips; or for both halves, from the only strip.
constexpr int kHalfRows = kSide / 2;
using OutputSums = float[2][kSegments][kThinLines][kHalfRows + 8];

struct Shared {
  union {  // the forward product's stages come first, as they must
    float hidden[kSide][kSide + 4];
    struct {
      ThinSums sums;
      ThinLine lastInputs[kRoundInputs];
    } gradient;
  };
  // Until they hold what their names say, `deltas` has the units' sums, and `inputs` has the OutputSums.
  Strips::Shared strips;
  Thin headWeights, outputDeltas;
  float hiddenBias[kSide];

  // Of this step and the next.
  Step<float> steps[2];
  int orders[2][kSide];
};

struct Arguments : Task<float> {
  Strips strips;  // for W1
  int steps;
};

}  // namespace mlp::persistent::sm90_sweep
