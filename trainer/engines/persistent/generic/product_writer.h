// Adds a product to a task, in whichever of the kernel's variants is quickest for its shape.
#pragma once

#include "task_code.h"

namespace mlp::persistent::generic {

// rows x cols sums of `terms` products each, from tiles in shared memory.
struct Product {
  Form form;
  int rows, cols, terms;
  Place a, b;
};

class ProductWriter : public TaskCode {
 public:
  using TaskCode::TaskCode;

  // Adds a float32 product in its quickest variant. `mostSplits` is how many segments its sums may have. A
  // gradient takes room for the bias's row even without it, so that no tile of a stage needs more than the
  // first.
  Sums multiplyFloats(const Product& product, int mostSplits, bool withBias = false) {
    const int resultRows = product.rows + int(product.form == Form::kGradient);
    const auto hasRoom = [&](int splits, int gap) {
      return tilesEnd_ + int64_t(4 * product.cols + gap) * resultRows * splits <= sharedLimit_;
    };
    const bool maySplit = hasRoom(mostSplits, 0);
    const FloatShares shares =
        quickestShares(product, maySplit ? mostSplits : 1, segmentLength(product.terms));
    if (maySplit && thinCycles(product, mostSplits) < shares.cycles)
      return multiplyThinly(product, mostSplits);
    FloatProduct& op = addFloatProduct(product, shares);
    // Neighbouring lanes store to rows that are one apart, or in a gradient four. A gap puts them in other
    // banks.
    const int gap = product.form == Form::kGradient ? (product.cols % 8 == 0 ? 16 : 0)
                                                    : (product.cols % 32 == 0 ? 64 : 0);
    op.sums = takeSums(resultRows, product.cols, shares.splits, hasRoom(shares.splits, gap) ? gap : 0);
    op.biasCols = withBias ? Divisor::of(product.cols) : Divisor{};
    return op.sums;
  }

  // The same for terms that are one segment of a longer sum. The caller says where its sums go.
  FloatProduct& multiplySegment(const Product& product) {
    return addFloatProduct(product, quickestShares(product, 1, product.terms));
  }

  bool endsInThinProduct() const {
    const Kind last = operations.back().kind;
    return (last == Kind::kThinForward || last == Kind::kThinBackward) && !operations.back().thin.rectifies;
  }

  // Adds a plain ReLU. If a thin product made the sums, it becomes that operation's epilogue.
  ThinLayer& addThinUnits(Kind kind, const Sums& sums, int cols, double cycles) {
    if (!endsInThinProduct()) add(kind, CostModel::kOperation).thin = {};
    cycles_ += cycles;
    ThinLayer& op = operations.back().thin;
    op.sums = sums;
    op.cols = Divisor::of(cols);
    op.rectifies = true;
    return op;
  }

  // Independent float16 products may run as a grouped GEMM: with no barrier between them, each starting at
  // the first warp that the one before it left idle.
  enum Grouping : uint8_t { kUngrouped, kFirstInGroup, kNextInGroup };

  // Adds a float16 product. The caller says what becomes of the sums.
  HalfProduct& multiplyHalves(const Product& product, HalfProduct::Finish finish,
                              Grouping grouping = kUngrouped) {
    const auto itemsOf = [&](int side) { return product.rows / side * (product.cols / side); };
    const int sharers = grouping == kUngrouped ? 1 : kWarps;
    const auto costOf = [&](int side) {
      return CostModel::halfProduct(side, sharers * itemsOf(side), product.terms) / sharers;
    };
    const int large = warpSideOf(1);
    const int variant =
        int(product.rows % large == 0 && product.cols % large == 0 && costOf(large) < costOf(warpSideOf(0)));
    const int side = warpSideOf(variant), items = itemsOf(side);
    possible_ = possible_ && Divisor::isExact(items, product.cols / side);
    const HalfProduct* last = grouping == kNextInGroup ? &operations.back().halves : nullptr;
    const int firstWarp = last != nullptr ? (greater(last->firstWarp, 0) + last->items) % kWarps : -1;
    const Kind kind = productKind(product.form, variant);
    const int across = product.cols / side;
    const bool bandsStay = finish == HalfProduct::kRelu && kWarps % across == 0 && !operations.empty() &&
                           operations.back().kind == kind &&
                           operations.back().halves.across.value == across &&
                           operations.back().halves.result.at == product.a.at;
    return add(kind, costOf(side)).halves = {
               finish,    product.a, product.b, product.terms, items, Divisor::of(across),
               firstWarp, kNowhere,  kNowhere,  kNowhere,      0,     int(bandsStay)};
  }

 private:
  // How a float32 product is shared among the threads.
  struct FloatShares {
    int variant, segmentTerms, splits, items;
    double cycles;
  };

  // Infinite unless the product may be a ThinLayer's.
  static double thinCycles(const Product& product, int splits) {
    const int64_t items = int64_t(product.rows) * product.cols * splits;
    if (product.form == Form::kGradient || (product.rows & (product.rows - 1)) != 0 || items > 4 * kThreads)
      return HUGE_VAL;
    return CostModel::thinProduct(int(items), lesser(product.terms, segmentLength(product.terms)));
  }

  Sums multiplyThinly(const Product& product, int splits) {
    const Kind kind = product.form == Form::kForward ? Kind::kThinForward : Kind::kThinBackward;
    ThinLayer& op = add(kind, thinCycles(product, splits)).thin = {};
    op.a = product.a;
    op.b = product.b;
    op.cols = Divisor::of(product.cols);
    op.terms = uint16_t(product.terms);
    op.items = uint16_t(product.rows * product.cols * splits);
    op.segmentTerms = uint8_t(segmentLength(product.terms));
    while (1 << op.rowShift < product.rows) ++op.rowShift;
    return op.sums = takeSums(product.rows, product.cols, splits);
  }

  FloatProduct& addFloatProduct(const Product& product, const FloatShares& shares) {
    possible_ = possible_ && shares.cycles < HUGE_VAL;
    FloatProduct& op = add(productKind(product.form, shares.variant), shares.cycles).floats = {};
    op.a = product.a;
    op.b = product.b;
    op.terms = uint16_t(product.terms);
    op.segmentTerms = uint8_t(shares.segmentTerms);
    op.items = shares.items;
    op.rowTiles = ceilDiv(product.rows, threadRowsOf(shares.variant));
    op.quads = product.cols / 4;
    op.rowPairs = Divisor::of(ceilDiv(op.rowTiles, 2));
    op.quadPairs = Divisor::of(ceilDiv(op.quads, 2));
    return op;
  }

  FloatShares quickestShares(const Product& product, int mostSplits, int segmentTerms) {
    const ThreadGrid grid = quadGrid(product.cols);
    FloatShares best{0, segmentTerms, 1, 0, HUGE_VAL};
    double least = HUGE_VAL;
    for (int variant = product.form == Form::kGradient ? 1 : 0; variant < 3; ++variant) {
      const int threadRows = threadRowsOf(variant), rowPairs = ceilDiv(product.rows, 2 * threadRows);
      if (product.rows % threadRows != 0 || rowPairs > kThreads) continue;
      for (const int splits : {1, mostSplits}) {
        const int64_t items = int64_t(4) * rowPairs * ceilDiv(product.cols, 8) * splits;
        if (items > int64_t(splits > 1 ? 2 : 32) * kThreads)
          continue;  // too many to gain by, or for a Divisor
        const double cycles = CostModel::floatProduct(product.form, threadRows, int(items), splits,
                                                      product.terms, segmentTerms);
        const double withPass = cycles + CostModel::pass(grid, product.rows, splits, 0);
        if (withPass < least) best = {variant, segmentTerms, splits, int(items), cycles};
        least = lesser(least, withPass);
      }
    }
    return best;
  }
};

}  // namespace mlp::persistent::generic
