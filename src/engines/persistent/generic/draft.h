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

  // Of the fetches that need nothing from this step.
  double cyclesBeforePolls() const { return CostModel::kTask + cyclesBeforePolls_; }

  // Hands over what has been written, from whichever class wrote it.
  Draft finish() { return std::move(*this); }

  Operation& add(Kind kind, double cost) {
    cycles_ += cost;
    Operation& op = operations.emplace_back();
    op.kind = kind;
    return op;
  }

  // Sums that wait in shared memory between chunks go to L2 once, and others for each chunk.
  void addPartialSumCost(int sums, bool once) {
    const double cycles = model_.partialSum(sums);
    cycles_ += cycles;
    if (once) cyclesBeforeLoop_ += cycles;
  }

  void beginLoop() {
    firstRepeated = int(operations.size());
    cyclesBeforeLoop_ = cycles_;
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
  Sums takeSums(int rows, int cols, int splits, int gapBytes = 0) {
    const int pitch = 4 * cols + gapBytes;
    sumsBytes_ = greater(sumsBytes_, int64_t(rows) * pitch * splits);
    return {take(0, pitch), splits, rows * pitch};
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
    if (kind == Kind::kCopy || kind == Kind::kPollFew) awaitOthers();
    if (kind == Kind::kPollFew && cyclesBeforePolls_ < 0) cyclesBeforePolls_ = cycles_;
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
    const auto hasRoom = [&](int splits, int gap) {
      return tilesEnd_ + int64_t(4 * product.cols + gap) * resultRows * splits <= sharedLimit_;
    };
    const bool maySplit = hasRoom(mostSplits, 0);
    const FloatShares shares = quickestShares(product, maySplit ? mostSplits : 1, sumBlock(product.terms));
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

  // The same for terms that are one block of a longer sum. The caller says where its sums go.
  FloatProduct& multiplyBlock(const Product& product) {
    return addFloatProduct(product, quickestShares(product, 1, product.terms));
  }

  bool endsInThinProduct() const {
    const Kind last = operations.back().kind;
    return (last == Kind::kThinForward || last == Kind::kThinBackward) && !operations.back().thin.rectifies;
  }

  // They join a thin product, if that made the sums.
  ThinLayer& addThinUnits(Kind kind, const Sums& sums, int cols, double cycles) {
    if (!endsInThinProduct()) add(kind, CostModel::kOperation).thin = {};
    cycles_ += cycles;
    ThinLayer& op = operations.back().thin;
    op.sums = sums;
    op.cols = Divisor::of(cols);
    op.rectifies = true;
    return op;
  }

  // Float16 products may share the warps. Each but the first then starts at the first warp that the last one
  // left idle, with no barrier between them.
  enum Company : uint8_t { kAlone, kFirstOfSeveral, kBesideTheLast };

  // Adds a float16 product. The caller says what becomes of the sums.
  HalfProduct& multiplyHalves(const Product& product, HalfProduct::Finish finish, Company company = kAlone) {
    const auto itemsOf = [&](int side) { return product.rows / side * (product.cols / side); };
    const int sharers = company == kAlone ? 1 : kWarps;
    const auto costOf = [&](int side) {
      return CostModel::halfProduct(side, sharers * itemsOf(side), product.terms) / sharers;
    };
    const int large = warpSideOf(1);
    const int variant =
        int(product.rows % large == 0 && product.cols % large == 0 && costOf(large) < costOf(warpSideOf(0)));
    const int side = warpSideOf(variant), items = itemsOf(side);
    possible_ = possible_ && Divisor::isExact(items, product.cols / side);
    const HalfProduct* last = company == kBesideTheLast ? &operations.back().halves : nullptr;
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
    int variant, blockTerms, splits, items;
    double cycles;
  };

  // Infinite unless the product may be a ThinLayer's.
  static double thinCycles(const Product& product, int splits) {
    const int64_t items = int64_t(product.rows) * product.cols * splits;
    if (product.form == Form::kGradient || (product.rows & (product.rows - 1)) != 0 || items > 4 * kThreads)
      return HUGE_VAL;
    return CostModel::thinProduct(int(items), lesser(product.terms, sumBlock(product.terms)));
  }

  Sums multiplyThinly(const Product& product, int splits) {
    const Kind kind = product.form == Form::kForward ? Kind::kThinForward : Kind::kThinBackward;
    ThinLayer& op = add(kind, thinCycles(product, splits)).thin = {};
    op.a = product.a;
    op.b = product.b;
    op.cols = Divisor::of(product.cols);
    op.terms = uint16_t(product.terms);
    op.items = uint16_t(product.rows * product.cols * splits);
    op.blockTerms = uint8_t(sumBlock(product.terms));
    while (1 << op.rowShift < product.rows) ++op.rowShift;
    return op.sums = takeSums(product.rows, product.cols, splits);
  }

  FloatProduct& addFloatProduct(const Product& product, const FloatShares& shares) {
    possible_ = possible_ && shares.cycles < HUGE_VAL;
    FloatProduct& op = add(productKind(product.form, shares.variant), shares.cycles).floats = {};
    op.a = product.a;
    op.b = product.b;
    op.terms = uint16_t(product.terms);
    op.blockTerms = uint8_t(shares.blockTerms);
    op.items = shares.items;
    op.rowTiles = ceilDiv(product.rows, threadRowsOf(shares.variant));
    op.quads = product.cols / 4;
    op.rowPairs = Divisor::of(ceilDiv(op.rowTiles, 2));
    op.quadPairs = Divisor::of(ceilDiv(op.quads, 2));
    return op;
  }

  FloatShares quickestShares(const Product& product, int mostSplits, int blockTerms) {
    const ThreadGrid grid = quadGrid(product.cols);
    FloatShares best{0, blockTerms, 1, 0, HUGE_VAL};
    double least = HUGE_VAL;
    for (int variant = product.form == Form::kGradient ? 1 : 0; variant < 3; ++variant) {
      const int threadRows = threadRowsOf(variant), rowPairs = ceilDiv(product.rows, 2 * threadRows);
      if (product.rows % threadRows != 0 || rowPairs > kThreads) continue;
      for (const int splits : {1, mostSplits}) {
        const int64_t items = int64_t(4) * rowPairs * ceilDiv(product.cols, 8) * splits;
        if (items > int64_t(splits > 1 ? 2 : 32) * kThreads)
          continue;  // too many to gain by, or for a Divisor
        const double cycles =
            CostModel::floatProduct(product.form, threadRows, int(items), splits, product.terms, blockTerms);
        const double withPass = cycles + CostModel::pass(grid, product.rows, splits, 0);
        if (withPass < least) best = {variant, blockTerms, splits, int(items), cycles};
        least = lesser(least, withPass);
      }
    }
    return best;
  }

  CostModel model_;
  int sharedLimit_, chunkRows_;
  int64_t tilesEnd_ = sizeof(SharedHeader), sumsBytes_ = 0;
  double cycles_ = 0, cyclesBeforeLoop_ = 0, cyclesBeforePolls_ = -1;
  bool possible_ = true;
};

}  // namespace mlp::persistent::generic
