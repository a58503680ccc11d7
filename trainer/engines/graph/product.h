// Describes the graph engine's matrix products, and what each does with its result.
#pragma once

#include "../../device/ptx/packed.h"
#include "../../ops/segments.h"
#include "../common/step_schedule.h"
#include "panels.h"

namespace mlp::graph {

// A row-major matrix for each model.
struct View {
  float* data = nullptr;
  size_t modelStride = 0;
  int pitch = 0;
  int cols = 0;
  int wholeCols = 0;      // any quad below this column may be read as 16 bytes; what is past `cols` is zeros
  bool gathered = false;  // its rows are the dataset's, and the step's order picks them

  View() = default;
  View(float* first, size_t stride, int rowPitch, int colCount, bool fromDataset = false)
      : data(first),
        modelStride(stride),
        pitch(rowPitch),
        cols(colCount),
        wholeCols((reinterpret_cast<uintptr_t>(first) / sizeof(float) | stride | rowPitch) % 4 == 0 ? rowPitch
                                                                                                    : 0),
        gathered(fromDataset) {}
};

enum class Role : uint8_t {
  kForward,   // out = inputs weights + bias, then the activation and dropout unless it is the last layer
  kDelta,     // out = deltas weights^T, taken back through dropout and the activation
  kGradient,  // [inputs 1]^T deltas: the optimiser applies it to out, or it is stored there to be clipped
};

struct Product {
  View a, b, out;
  View sums;  // before the activation: written forward unless it is ReLU, whose outputs serve instead
  int rows;   // of out
  int depth;  // a sum over the batch ends with the step's rows, but has the segments of this many
  int layer;  // for dropout
  bool bias;  // forward: add it. A gradient: see withBiasApart
  bool raw;   // store the sums as they are: no activation, or no update
  int firstTile = 0, tilesAcross = 0;  // within the launch
};

// Independent products that share a launch.
template <Role kRole>
struct Products {
  static constexpr int kMost = kRole == Role::kGradient ? 4 : 1;
  ScheduledStep<float> step;
  Activation activation;
  Optimizer optimizer;
  float lossScale;
  ptrdiff_t firstMomentAt, secondMomentAt;  // from a weight, in bytes
  int count;
  Product list[kMost];
  bool plain = false;   // ReLU, and no model has dropout
  bool beside = false;  // the launch before it: see awaitInputs

  MLP_HOST_DEVICE static int depthOf(const Product& product, const Step<float>& step) {
    return kRole == Role::kGradient ? step.rows : product.depth;
  }

  // Whether the launch before this one writes B, and not A. The other may be read before it ends.
  MLP_HOST_DEVICE static bool waitsForB(const Product& product) {
    return kRole == Role::kGradient || (kRole == Role::kForward && product.layer == 0);
  }
};

struct TermRange {
  int first, end;
};

// What the kernels for large products need besides.
template <Role kRole>
struct LargeProducts : Products<kRole> {
  HalfViews halves[Products<kRole>::kMost] = {};  // in float16
  int tmaStages = 0;                              // for wgmma; with none, mma.sync multiplies

  // Gradients only: see split_kernel.cuh. A short batch may leave the last splits with no terms.
  int splits = 1;
  View partialSums[Products<kRole>::kMost] = {};  // a matrix for each split of each model

  // Which matrix of a product's `out` a block writes.
  MLP_HOST_DEVICE int outputOf(int model, int split) const { return model * splits + split; }

  // In float32, one segment of the sum. In float16, an even share in whole stages.
  MLP_HOST_DEVICE int termsPerSplit(int depth) const {
    const bool float32 = halves[0].a.data == nullptr;
    return float32 ? segmentLength(this->step.schedule.batch)
                   : roundUp(ceilDiv(depth, splits), Panels::kPadTo);
  }

  MLP_HOST_DEVICE TermRange termsOfSplit(int depth, int split) const {
    if (kRole != Role::kGradient || splits == 1) return {0, depth};
    const int terms = termsPerSplit(depth);
    return {split * terms, lesser((split + 1) * terms, depth)};
  }
};

// The first launch of split-K: the same products, stored as partial sums.
inline LargeProducts<Role::kGradient> intoPartialSums(LargeProducts<Role::kGradient> products) {
  for (int i = 0; i < products.count; ++i) {
    products.list[i].out = products.partialSums[i];
    products.list[i].raw = true;
    products.halves[i].out = {};
  }
  return products;
}

// From one buffer to another, as from the weights to their moments.
inline ptrdiff_t bytesBetween(const float* from, const float* to) {
  return ptrdiff_t(reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(from));
}

// One float32 gradient with its update, in a launch of its own.
struct Update {
  static constexpr int kMostTerms = 128;
  static_assert(segmentLength(kMostTerms) == 32);

  ScheduledStep<float> step;
  Product product;
  ptrdiff_t momentsAt[2];  // from a weight, in bytes
  bool beside = false;     // the launch before it: see awaitInputs

  MLP_HOST_DEVICE float* moment(int which, float* weight) const {
    return reinterpret_cast<float*>(reinterpret_cast<char*>(weight) + momentsAt[which]);
  }

  // Where a term's inputs are. One past the batch's end has the last row's, and must get deltas of zero.
  MLP_HOST_DEVICE int inputRow(int model, int term, int terms) const {
    const int row = lesser(term, terms - 1);
    return product.a.gathered ? step.rows(model)[row] : row;
  }
};

// See strip_kernel.cuh.
struct Strips : Update {
  static constexpr int kCols = 128, kTileRows = 16;
  static constexpr int kWarps = 8, kThreads = 32 * kWarps;

  struct Shared {
    float deltas[kMostTerms][kCols];
    float inputs[kWarps][kMostTerms][kTileRows];
    Packed<int, 4> rows[8][kMostTerms / 32];  // the dataset's, in the order in which a lane needs them

    MLP_HOST_DEVICE int& rowOf(unsigned term) { return rows[term % 8][term / 32][term / 8 % 4]; }
  };

  int rows;                   // how many of the product's it takes, in whole tiles
  int sections, sectionRows;  // each strip is cut into sections, for a block each
};

// The rows of a gradient from `first` on, which is a whole number of quads.
inline Product restOf(Product gradient, int first) {
  gradient.a.data += first;
  gradient.a.cols -= first;
  gradient.a.wholeCols -= first;
  gradient.out.data += size_t(first) * gradient.out.pitch;
  gradient.rows -= first;
  return gradient;
}

// See thin_kernel.cuh.
struct Thin {
  static constexpr int kQuads = 4, kThreads = Update::kMostTerms;
  static constexpr int kOwn = 32 * 4 * kQuads / kThreads;  // the most weights that a thread updates

  struct Shared {
    Quad deltas[Update::kMostTerms][kQuads];
    float sums[Update::kMostTerms / 32][32 * 4 * kQuads];
  };
};

// See rounding_kernel.cuh.
struct Rounding {
  static constexpr int kRows = 32, kThreads = kRows * Panels::kCols / 4;

  ScheduledStep<float> step;
  View from;
  Panels to;
  float scale;
  bool ofBatch;  // rows past a short batch's end then become zeros, and so add nothing to a gradient
};

}  // namespace mlp::graph
