// The code that the planner emits for one task: its operations, their shared memory, and their cost.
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

class TaskCode {
 public:
  static constexpr int kChunk = 0;  // as a number of rows: those of the task's chunk

  std::vector<Operation> operations;
  int firstDependent = -1;  // the first operation that reads what other blocks have written
  int endOfOnce = 0;        // the operations from that one up to this serve all the chunks

  TaskCode(const CostModel& model, int sharedLimit, int chunkRows)
      : model_(model), sharedLimit_(sharedLimit), chunkRows_(chunkRows) {
    operations.reserve(8);
  }

  int chunkRows() const { return chunkRows_; }
  bool fits() const { return possible_ && sharedBytes() <= sharedLimit_; }
  int64_t sharedBytes() const { return tilesEnd_ + sumsBytes_; }
  double cyclesFor(int chunks) const {
    return onceCycles_ + chunks * (CostModel::kTask + cycles_ - onceCycles_);
  }

  // The cost of the fetches that need nothing from this step, which a block can make while it waits.
  double cyclesBeforePolls() const { return CostModel::kTask + cyclesBeforePolls_; }

  // Hands over what has been written, from whichever class wrote it.
  TaskCode finish() { return std::move(*this); }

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
    if (once) onceCycles_ += cycles;
  }

  // Has `write` add the first operations that wait for other blocks, which only the first chunk needs.
  template <class Write>
  void addOnce(Write write) {
    const double before = cycles_;
    write();
    endOfOnce = int(operations.size());
    onceCycles_ += cycles_ - before;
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

 protected:
  CostModel model_;
  int sharedLimit_, chunkRows_;
  int64_t tilesEnd_ = sizeof(SharedHeader), sumsBytes_ = 0;
  double cycles_ = 0, onceCycles_ = 0, cyclesBeforePolls_ = -1;
  bool possible_ = true;
};

}  // namespace mlp::persistent::generic
