// A task as it is being written: its operations, the shared memory that they take, and their cost.
#pragma once

#include <utility>
#include <vector>

#include "cost.h"

namespace mlp::persistent::generic {

// Neighbouring rows or columns of a matrix.
struct Range {
  int first, size;

  int end() const { return first + size; }
};

// rows x cols sums of `terms` products each, from tiles in shared memory.
struct Product {
  Form form;
  int rows, cols, terms;
  Place a, b;
};

class Draft {
 public:
  static constexpr int kChunk = 0;  // as a number of rows: those of the task's chunk

  std::vector<Operation> operations;
  int firstDependent = -1;  // the first operation that reads what other blocks have written
  int firstRepeated = 0;    // for each chunk

  Draft(const CostModel& model, int sharedLimit, int chunkRows)
      : model_(model), sharedLimit_(sharedLimit), chunkRows_(chunkRows) {}

  int chunkRows() const { return chunkRows_; }
  bool fits() const { return possible_ && sharedBytes() <= sharedLimit_; }
  int64_t sharedBytes() const { return tilesEnd_ + sumsBytes_; }
  double cyclesFor(int chunks) const {
    return cyclesBeforeLoop_ + chunks * (CostModel::kTask + cycles_ - cyclesBeforeLoop_);
  }

  // Hands over what has been written, from whichever class wrote it.
  Draft finish() { return std::move(*this); }

  Operation& add(Kind kind, double cost) {
    cycles_ += cost;
    Operation& op = operations.emplace_back();
    op.kind = kind;
    return op;
  }

  void beginLoop() {
    firstRepeated = int(operations.size());
    cyclesBeforeLoop_ = cycles_;
  }

  // Has the state for the update that was just added loaded early: before operation number `position`.
  void loadStateAt(int position) {
    Operation load = operations.back();
    load.kind = Kind::kLoadState;
    operations.insert(operations.begin() + position, load);
  }

  // The same before the task waits for other blocks. Only this block has written the state since the step
  // began.
  void loadStateFirst() {
    loadStateAt(0);
    ++firstDependent;
  }

  void awaitOthers() {
    if (firstDependent < 0) firstDependent = int(operations.size());
  }

  // Room for a tile. All of a task's must be taken before its first sums, which follow them.
  Place take(int rows, int pitch) {
    const Place place{int(lesser<int64_t>(tilesEnd_, 1 << 28)), pitch};
    tilesEnd_ += roundUp(int64_t(rows) * pitch, kPacketBytes);
    return place;
  }

  // The operations of a task use the same room for theirs, one after another.
  Sums takeSums(int rows, int cols, int splits) {
    sumsBytes_ = greater(sumsBytes_, int64_t(4) * rows * cols * splits);
    return {take(0, 4 * cols), splits, 4 * rows * cols};
  }

  // A thread for each quad of a row.
  ThreadGrid quadGrid(int cols) {
    possible_ = possible_ && cols <= 4 * kThreads;
    return ThreadGrid::of(lesser(cols / 4, kThreads));
  }

  // Returns `to`. A row that is longer than the block is wide takes several operations.
  Place fetch(Kind kind, Place from, int versionBytes, int rows, int rowBytes, Place to) {
    const int unit = kind == Kind::kGatherTargets ? 4 : kPacketBytes;
    const int count = rows == kChunk ? chunkRows_ : rows;
    if (kind != Kind::kGatherTargets && kind != Kind::kGatherFeatures) awaitOthers();
    for (int byte = 0; byte < rowBytes; byte += kThreads * unit) {
      const ThreadGrid grid = ThreadGrid::of(lesser((rowBytes - byte) / unit, kThreads));
      const bool many = kind == Kind::kPollFew && count > 2 * grid.rowStep;
      Operation& op = add(many ? Kind::kPollMany : kind, model_.fetch(kind, grid, count));
      op.fetch = {grid, rows, from.from(0, byte), to.from(0, byte), versionBytes};
    }
    return to;
  }

  // Adds a float32 product in its quickest variant. `mostSplits` is how many blocks its sums may have. A
  // gradient takes room for the bias's row even without it, so that no tile of a stage needs more than the
  // first.
  Sums multiplyFloats(const Product& product, int mostSplits, bool withBias = false) {
    const int resultRows = product.rows + int(product.form == Form::kGradient);
    const bool maySplit = tilesEnd_ + int64_t(4) * resultRows * product.cols * mostSplits <= sharedLimit_;
    const FloatShares shares = quickestShares(product, maySplit ? mostSplits : 1);
    FloatProduct& op = add(productKind(product.form, shares.variant), shares.cycles).floats;
    op.a = product.a;
    op.b = product.b;
    op.sums = takeSums(resultRows, product.cols, shares.splits);
    op.terms = product.terms;
    op.blockTerms = sumBlock(product.terms);
    op.items = shares.items;
    op.rowTiles = product.rows / threadRowsOf(shares.variant);
    op.quads = product.cols / 4;
    op.rowPairs = Divisor::of(ceilDiv(op.rowTiles, 2));
    op.quadPairs = Divisor::of(ceilDiv(op.quads, 2));
    op.biasCols = withBias ? Divisor::of(product.cols) : Divisor{};
    return op.sums;
  }

  // The same in float16; the caller says what becomes of the sums. A product that goes `beside` the last one
  // starts at the first warp that that one left idle, with no barrier between them.
  HalfProduct& multiplyHalves(const Product& product, HalfProduct::Finish finish, bool beside = false) {
    const auto itemsOf = [&](int side) { return product.rows / side * (product.cols / side); };
    const auto costOf = [&](int side) {
      if (finish != HalfProduct::kPartialSum)
        return CostModel::halfProduct(side, itemsOf(side), product.terms);
      const double shareOfWarps =
          CostModel::halfProduct(side, kWarps * itemsOf(side), product.terms) / kWarps;
      return shareOfWarps + model_.partialSum(product.rows * product.cols);
    };
    const int large = warpSideOf(1);
    const int variant =
        int(product.rows % large == 0 && product.cols % large == 0 && costOf(large) < costOf(warpSideOf(0)));
    const int side = warpSideOf(variant), items = itemsOf(side);
    possible_ = possible_ && Divisor::isExact(items, product.cols / side);
    const HalfProduct* last = beside ? &operations.back().halves : nullptr;
    const int firstWarp = beside ? (greater(last->firstWarp, 0) + last->items) % kWarps : -1;
    return add(productKind(product.form, variant), costOf(side)).halves = {
               finish,    product.a, product.b, product.terms, items, Divisor::of(product.cols / side),
               firstWarp, kNowhere,  kNowhere,  kNowhere,      0};
  }

 private:
  // How a float32 product is shared among the threads.
  struct FloatShares {
    int variant, splits, items;
    double cycles;
  };

  FloatShares quickestShares(const Product& product, int mostSplits) {
    const ThreadGrid grid = quadGrid(product.cols);
    FloatShares best{0, 1, 0, 0};
    double least = HUGE_VAL;
    for (int variant = product.form == Form::kGradient ? 1 : 0; variant < 3; ++variant) {
      const int threadRows = threadRowsOf(variant), rowPairs = ceilDiv(product.rows, 2 * threadRows);
      if (product.rows % threadRows != 0 || rowPairs > kThreads) continue;
      for (const int splits : {1, mostSplits}) {
        const int64_t items = int64_t(4) * rowPairs * ceilDiv(product.cols, 8) * splits;
        if (items > int64_t(splits > 1 ? 2 : 32) * kThreads)
          continue;  // too many to gain by, or for a Divisor
        const double cycles =
            CostModel::floatProduct(product.form, threadRows, int(items), splits, product.terms);
        const double withPass = cycles + CostModel::pass(grid, product.rows, splits, 0);
        if (withPass < least) best = {variant, splits, int(items), cycles};
        least = lesser(least, withPass);
      }
    }
    possible_ = possible_ && least < HUGE_VAL;
    return best;
  }

  CostModel model_;
  int sharedLimit_, chunkRows_;
  int64_t tilesEnd_ = sizeof(SharedHeader), sumsBytes_ = 0;
  double cycles_ = 0, cyclesBeforeLoop_ = 0;
  bool possible_ = true;
};

}  // namespace mlp::persistent::generic
