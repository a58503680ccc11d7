// Adds a network's operations to a task: its fetches, a layer in either direction, and a tile of the
// gradient. tasks.h and fused_task.h put whole tasks together from these.
#pragma once

#include "product_writer.h"

namespace mlp::persistent::generic {

// What all the tasks of a step have in common.
struct StepShape {
  const Job& job;
  Strategy strategy;
  CostModel model;
  int sharedLimit;  // for a task's tiles
  Workspace space{job, strategy};
  bool relu = job.network.activation == Activation::kRelu;
  bool plainRelu = job.isPlainRelu();

  // The most rows that a part has.
  int partRows() const { return strategy.partRows > 0 ? strategy.partRows : segmentLength(job.batch()); }

  // Whether the task that finds a tile of the gradient has all of it, and may apply it.
  bool appliesAtOnce(int chunkRows) const {
    return strategy.parts == 1 && chunkRows >= partRows() && job.common().clipNorm == 0;
  }
};

// What one layer reads and writes in shared memory, in one direction.
struct LayerTiles {
  Place rows, weights;  // the product's operands
  int biasAt;
  Place result, slopes;
};

struct GradientTile {
  int layer, part;
  Range inputs, outputs;
  Place runningSums = kNowhere;  // in shared memory, from one chunk to the next
};

// In a task, what waits for no other block should come first, then what waits for the last step, and last
// what waits for this one.
class TaskWriter : public ProductWriter {
 public:
  TaskWriter(const StepShape& step, int chunkRows)
      : ProductWriter(step.model, step.sharedLimit, chunkRows),
        step_(step),
        space_(step.space),
        bytes_(space_.operandBytes()) {
    take(1, space_.stationaryTiles().bytes);
  }

  bool isHalf() const { return space_.isHalf(); }

  // Entry l is the inputs of layer l, and the last is the network's outputs.
  Range allOf(int index) const { return {0, space_.width(index)}; }

  Place takeOperand(int rows, int cols) { return take(rows, bankedPitch(bytes_ * cols)); }

  // The chunk's rows of a matrix in the exchange buffer.
  Place receive(Place matrix, int rowBytes, Place to) {
    return fetch(space_.polled() ? Kind::kPollFew : Kind::kCopy, matrix,
                 space_.regions().exchangeVersionBytes, kChunk, rowBytes, to);
  }
  Place receive(Place matrix, Range cols) {
    return receive(matrix.from(0, bytes_ * cols.first), bytes_ * cols.size,
                   takeOperand(chunkRows(), cols.size));
  }

  Place fetchInputs(int l, Range cols) {
    if (l > 0) return receive(space_.result(l - 1), cols);
    const Place features{bytes_ * cols.first, bytes_ * step_.job.data.pitch()};
    return fetch(Kind::kGatherFeatures, features, 0, kChunk, bytes_ * cols.size,
                 takeOperand(chunkRows(), cols.size));
  }

  // From the step's version of the products' operands.
  Place copyWeights(Place from, int rows, int rowBytes, Place to) {
    return fetch(Kind::kCopy, from, space_.asOperands(space_.regions().versionBytes), rows, rowBytes, to);
  }

  Place fetchWeights(int l, Range inputs, Range outputs, Place to) {
    return copyWeights(space_.operandWeights(l).from(inputs.first, bytes_ * outputs.first), inputs.size,
                       bytes_ * outputs.size, to);
  }

  // For float16, where a bias stays a float and so cannot come with the weights.
  int fetchBias(int l, Range outputs) {
    const Place from = space_.masterWeights(l).from(space_.width(l), 4 * outputs.first);
    return fetch(Kind::kCopy, from, space_.regions().versionBytes, 1, 4 * outputs.size,
                 take(1, 4 * outputs.size))
        .at;
  }

  Sums fetchPartialSums(Range run, int parts) {
    const Sums sums = takeSums(parts, run.size, 1);
    fetch(Kind::kCopy, {space_.partialSumAt(0) + 4 * run.first, space_.regions().parameterBytes}, 0, parts,
          4 * run.size, sums.first);
    return sums;
  }

  Sums multiply(const Product& product) {
    if (!isHalf()) return multiplyFloats(product, segmentCount(product.terms));
    const Sums sums = takeSums(product.rows, product.cols, 1);
    multiplyHalves(product, HalfProduct::kSums).result = sums.first;
    return sums;
  }

  Product forwardProduct(int l, Range outputs, const LayerTiles& tiles) const {
    return {Form::kForward, chunkRows(), outputs.size, space_.width(l), tiles.rows, tiles.weights};
  }

  void addForward(int l, Range outputs, const LayerTiles& tiles) {
    const Kind kind = l + 1 == space_.layerCount() ? Kind::kLogits : hiddenKind();
    addLayer(kind, forwardProduct(l, outputs, tiles), tiles, forwardUnits(l, outputs));
  }

  // Finishes the first layer from the weight-stationary blocks' K splits, for the rows from `top` on.
  void receiveSplits(int top, Range outputs, Place result, Place slopes) {
    const int splits = space_.splitCount(), perRow = splits + 1, rowBytes = 4 * outputs.size;
    const Place all =
        fetch(Kind::kPollFew, space_.splits().from(top * perRow, 4 * outputs.first),
              space_.regions().exchangeVersionBytes, perRow * lesser(chunkRows(), space_.batch() - top),
              rowBytes, take(perRow * chunkRows(), rowBytes));
    addUnits(hiddenKind(), {{all.at, perRow * rowBytes}, splits, rowBytes}, outputs.size,
             {kNowhere, kNowhere, all.offset(splits, 0), result, slopes}, forwardUnits(0, outputs));
  }

  void addBackward(int l, Range inputs, const LayerTiles& tiles) {
    Units units{};
    units.published = space_.deltas(l - 1).from(0, bytes_ * inputs.first);
    const Product product{Form::kBackward,     chunkRows(), inputs.size,
                          space_.width(l + 1), tiles.rows,  tiles.weights};
    if (product.terms > 4) return addLayer(Kind::kActivateBackward, product, tiles, units);
    units.grid = quadGrid(inputs.size);
    units.outputDeltas = tiles.rows;
    units.weightsAt = tiles.weights.at;
    units.result = tiles.result;
    units.slopes = tiles.slopes;
    add(Kind::kNarrowBackward, CostModel::pass(units.grid, chunkRows(), 1, Kind::kNarrowBackward)).units =
        units;
  }

  // The bias's row follows the last of the weights', and goes with their tile.
  void addGradient(const GradientTile& tile, Place values, Place deltas, Grouping grouping = kUngrouped) {
    const bool applies = step_.appliesAtOnce(chunkRows());
    const bool withBias = step_.job.network.bias && tile.inputs.end() == space_.width(tile.layer);
    const int rows = tile.inputs.size + int(withBias), cols = tile.outputs.size;
    const int firstByte = 4 * tile.outputs.first + (applies ? 0 : space_.partialSumAt(tile.part));
    const Place to = space_.layer(tile.layer).from(tile.inputs.first, firstByte);
    const Product product{Form::kGradient, tile.inputs.size, cols, chunkRows(), values, deltas};
    if (!isHalf()) {
      const int mostSplits = step_.strategy.parts == 1 ? segmentCount(step_.job.batch()) : 1;
      addUpdate(applies, multiplyFloats(product, mostSplits, withBias), rows, cols, to);
      return;
    }
    const Sums sums = applies ? takeSums(tile.inputs.size + 1, cols, 1) : Sums{};
    HalfProduct& op = multiplyHalves(product, applies ? HalfProduct::kSums : HalfProduct::kPartialSum,
                                     applies ? kUngrouped : grouping);
    op.result = applies ? sums.first : tile.runningSums;
    op.published = to;
    op.biasRow = withBias ? tile.inputs.size : 0;
    if (!applies) addPartialSumCost(rows * cols, tile.runningSums.exists());
    if (applies) addUpdate(true, sums, rows, cols, to);
  }

  // If it `applies` the gradient, `to` counts among the padded parameters. If not, it stores the sums there
  // in the workspace.
  Update& addUpdate(bool applies, const Sums& sums, int rows, int cols, Place to) {
    const ThreadGrid grid = quadGrid(cols);
    const bool adam = step_.job.common().optimizer == Optimizer::kAdamW;
    const bool inShared = step_.strategy.inShared || isStationary_;
    const double cost = applies ? step_.model.update(grid, rows, sums.splits, adam, inShared)
                                : CostModel::pass(grid, rows, sums.splits, Kind::kStoreTile);
    const Regions& regions = space_.regions();
    Update& op = add(applies ? Kind::kUpdate : Kind::kStoreTile, cost).update = {grid, sums, rows, to, 0,
                                                                                 0,    0,    0,    -1, 0};
    if (!applies) return op;
    op.to.at += regions.weights;
    op.versionBytes = regions.versionBytes;
    op.firstOn = regions.first - regions.weights;
    op.secondOn = regions.second - regions.weights;
    op.halvesAt = regions.halves + to.at / 2;
    return op;
  }

 protected:
  const StepShape& step_;
  const Workspace& space_;
  const int bytes_;  // of an operand
  bool isStationary_ = false;

 private:
  Kind hiddenKind() const { return step_.plainRelu ? Kind::kRelu : Kind::kActivate; }

  // What a plain ReLU reads besides the sums: forward the bias, the same for every row, and backward H.
  static Place epilogueInput(bool forward, const LayerTiles& tiles) {
    return forward ? Place{tiles.biasAt, 0} : tiles.slopes;
  }

  Units forwardUnits(int l, Range outputs) const {
    Units units{};
    units.published = space_.result(l).from(0, (l + 1 == space_.layerCount() ? 4 : bytes_) * outputs.first);
    units.publishedSlopesAt = space_.slopes(l).from(0, bytes_ * outputs.first).at;
    units.layer = l;
    units.firstUnit = outputs.first;
    units.units = step_.job.network.widths[l + 1];
    return units;
  }

  // Plain ReLU in float16 is the product's epilogue. All else is a pass over its sums.
  void addLayer(Kind kind, const Product& product, const LayerTiles& tiles, Units units) {
    if (isHalf() && step_.plainRelu && kind != Kind::kLogits) {
      HalfProduct& op = multiplyHalves(product, HalfProduct::kRelu);
      op.result = tiles.result;
      op.published = units.published;
      op.epilogueInput = epilogueInput(product.form == Form::kForward, tiles);
      return;
    }
    addUnits(kind, multiply(product), product.cols, tiles, units);
  }

  void addUnits(Kind kind, const Sums& sums, int cols, const LayerTiles& tiles, Units units) {
    units.grid = quadGrid(cols);
    const double cycles = CostModel::pass(units.grid, chunkRows(), sums.splits, kind, !step_.relu);
    const double thinCycles = CostModel::thinUnits(chunkRows() * cols, sums.splits);
    const bool isPlain =
        !isHalf() && step_.plainRelu && (kind == Kind::kRelu || kind == Kind::kActivateBackward);
    if (isPlain && thinCycles + (endsInThinProduct() ? 0 : CostModel::kOperation) < cycles &&
        Divisor::isExact(chunkRows() * cols, cols)) {
      ThinLayer& op = addThinUnits(kind == Kind::kRelu ? Kind::kThinForward : Kind::kThinBackward, sums, cols,
                                   thinCycles);
      op.result = tiles.result;
      op.published = units.published;
      op.epilogueInput = epilogueInput(kind == Kind::kRelu, tiles);
      return;
    }
    units.sums = sums;
    units.biasAt = tiles.biasAt;
    units.result = tiles.result;
    units.slopes = tiles.slopes;
    add(kind, cycles).units = units;
  }
};

}  // namespace mlp::persistent::generic
