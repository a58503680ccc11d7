// One step of the graph engine, for any network and any number of models, as a short list of launches:
//
//   a product for each hidden layer     with its bias, activation and dropout
//   the head                            the last layer, the loss, and the last hidden layer's deltas
//   a product for each other delta      with the activation's mask
//   one launch for most gradients       with the biases' gradients and the update
//
// That is three launches for the capstone. choice.h says which kernel takes a product.
//
// A large float16 step keeps its matrices as halves (half_copies.h). Its last layer is a product like any
// other, and not a head.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "../common/step_ops.h"
#include "choice.h"
#include "half_copies.h"
#include "launchers.h"

namespace mlp::graph {

class Pass {
 public:
  Pass(const Job& job, const DeviceState<float>& state, const GpuInfo& gpu)
      : job_(job),
        device_(job.data.device()),
        state_(state),
        chain_{gpu, gpu.codeCapability >= 90},
        targets_(job.data.targets<float>()),
        applier_(job, job.models()) {
    const Network& network = job.network;
    if (suitsHalfCopies(job, chain_.gpu)) halves_.emplace(job);
    const Matrix<const float> features = job.data.features<float>();
    values_.emplace_back(const_cast<float*>(features.data), 0, features.cols, network.inputs(), true);
    for (int layer = 0; layer <= last(); ++layer) {
      const int width = network.widths[layer + 1];
      const bool halvesOnly = halves_ && layer < last();
      values_.push_back(halvesOnly ? View(nullptr, 0, 0, width) : takeBatch(width));
      deltas_.push_back(halvesOnly ? View(nullptr, 0, 0, width) : takeBatch(width));
      sums_.push_back(layer < last() && network.activation != Activation::kRelu ? takeBatch(width) : View());
    }
    if (!hasFusedUpdate(job.common()))
      gradients_ = Buffer<float>(device_, network.parameterCount() * job.models());
  }

  // Makes room for split-K, where the gradients gain by it. Goes before the first step.
  void planSplits() {
    splits_ = splitsFor(gradients(), job_, chain_.gpu);
    for (int layer = 0; splits_ > 1 && layer <= last(); ++layer)
      partialSums_.push_back(take(gradient(layer).rows, gradient(layer).out.cols, splits_ * job_.models()));
  }

  // Something other than a step has written the weights.
  void weightsChanged() { halfWeightsStale_ = true; }

  // Goes before a run of steps, and outside any CUDA graph.
  void prepare(const ScheduledStep<float>& step) {
    device_.select();
    step_ = step;
    chain_.begun = false;
    if (std::exchange(halfWeightsStale_, false)) roundWeights();
  }

  // `overlap` lets the first launch overlap the one before it, which must not be the one that planned the
  // step.
  void step(const ScheduledStep<float>& step, bool overlap) {
    device_.select();
    step_ = step;
    chain_.begun = overlap;
    if (halves_) launchRounding({step_, values_.front(), halves_->batch(), 1, true}, chain_);
    for (int layer = 0; layer < last(); ++layer) launchProducts<Role::kForward>({forward(layer)});
    const bool headed = !halves_ && hasFusedLoss(job_) && tryHead();
    if (!headed) takeLoss();
    for (int layer = last() - int(headed); layer > 0; --layer) launchProducts<Role::kDelta>({delta(layer)});

    launchGradients();
    if (!updatesApart()) return;
    applier_.apply(step_, gradients_.data(), state_);
    roundWeights();
  }

 private:
  int last() const { return job_.network.layerCount() - 1; }
  bool updatesApart() const { return gradients_.size() > 0; }

  // Rows end in zeros up to a whole quad.
  View take(int rows, int cols, int matrices) {
    const int pitch = roundUp(cols, 4);
    const size_t size = size_t(rows) * pitch;
    return {owned_.emplace_back(device_, size * matrices).data(), size, pitch, cols};
  }

  View takeBatch(int cols) { return take(job_.batch(), cols, job_.models()); }

  PerModel<float> perModel(const View& view) const {
    return {{view.data, job_.batch(), view.pitch}, view.modelStride};
  }

  // A layer's weights within `buffer`. Its bias is the row after them.
  View layerIn(float* buffer, size_t modelStride, int index) const {
    const Layer layer = job_.network.layer(index);
    return {buffer + layer.weightsAt, modelStride, layer.outputs, layer.outputs};
  }

  View weights(int layer) const { return layerIn(state_.weights.data, state_.weights.cols, layer); }

  Product forward(int layer) const {
    return {values_[layer], weights(layer),    values_[layer + 1],
            sums_[layer],   job_.batch(),      job_.network.widths[layer],
            layer,          job_.network.bias, layer == last()};
  }

  // From this layer's deltas to those of the layer below.
  Product delta(int layer) const {
    const View& sums = sums_[layer - 1].data != nullptr ? sums_[layer - 1] : values_[layer];
    return {deltas_[layer], weights(layer), deltas_[layer - 1],
            sums,           job_.batch(),   job_.network.widths[layer + 1],
            layer - 1,      false,          false};
  }

  Product gradient(int layer) const {
    const View out =
        updatesApart() ? layerIn(gradients_.data(), job_.network.parameterCount(), layer) : weights(layer);
    return {values_[layer],
            deltas_[layer],
            out,
            {},
            job_.network.widths[layer] + int(job_.network.bias),
            job_.batch(),
            layer,
            false,
            updatesApart()};
  }

  // From the last layer's, which is often small, and would else be a launch's tail.
  std::vector<Product> gradients() const {
    std::vector<Product> all;
    for (int layer = last(); layer >= 0; --layer) all.push_back(gradient(layer));
    return all;
  }

  ptrdiff_t bytesTo(const Matrix<float>& moment) const {
    return bytesBetween(state_.weights.data, moment.data);
  }

  void roundWeights() {
    for (int layer = 0; halves_ && layer <= last(); ++layer)
      launchRounding({step_, weights(layer), halves_->weights(layer), 1, false}, chain_);
  }

  // The last layer and the loss, where there is no head.
  void takeLoss() {
    launchProducts<Role::kForward>({forward(last())});
    StepOps<float>::takeLoss(job_, step_, perModel(values_.back()), perModel(deltas_.back()));
    if (halves_)
      launchRounding({step_, deltas_.back(), halves_->outputDeltas(), lossScaleFor(job_.batch()), true},
                     chain_);
  }

  // Strips go last: a launch that followed would run beside them, and slow them by more than its own time.
  void launchGradients() {
    firstGradient_ = true;
    GradientKernels kernels(gradients(), {step_, {}, {bytesTo(state_.first), bytesTo(state_.second)}}, job_,
                            chain_.gpu);
    for (Update& thin : kernels.thin) {
      thin.beside = nextIsBeside();
      launchThin(thin, job_.common().optimizer, chain_);
    }
    for (const std::vector<Product>& launch : inLaunches(kernels.tiled)) launchTogether(launch);
    for (Strips& strips : kernels.strips) {
      strips.beside = nextIsBeside();
      launchStrips(strips, job_.common().optimizer, chain_);
    }
  }

  // A thin first one may follow in small tiles of its own.
  void launchTogether(const std::vector<Product>& gradients) {
    if (!suitsThinApart(describe<Role::kGradient>(gradients), job_, chain_.gpu))
      return launchProducts<Role::kGradient>(gradients);
    launchProducts<Role::kGradient>({gradients.begin() + 1, gradients.end()});
    launchProducts<Role::kGradient>({gradients.front()});
  }

  // See awaitInputs. Split-K and tensor tiles always wait.
  bool nextIsBeside() { return !std::exchange(firstGradient_, false) && splits_ == 1 && !halves_; }

  template <Role kRole>
  LargeProducts<kRole> describe(const std::vector<Product>& list) const {
    LargeProducts<kRole> products{{step_,
                                   job_.network.activation,
                                   job_.common().optimizer,
                                   lossScaleFor(job_.batch()),
                                   bytesTo(state_.first),
                                   bytesTo(state_.second),
                                   int(list.size()),
                                   {}}};
    products.plain = job_.isPlainRelu();
    if (kRole == Role::kGradient) products.splits = splits_;
    for (int i = 0; i < lesser(products.count, int(Products<kRole>::kMost)); ++i) {
      products.list[i] = list[i];
      if (halves_) products.halves[i] = halves_->of(kRole, list[i]);
      if (products.splits > 1) products.partialSums[i] = partialSums_[list[i].layer];
    }
    return products;
  }

  template <Role kRole>
  void launchProducts(const std::vector<Product>& list) {
    LargeProducts<kRole> products = describe<kRole>(list);
    if constexpr (kRole == Role::kGradient) {
      products.beside = nextIsBeside();
      if (products.splits > 1) {
        launchInTiles(intoPartialSums(products));
        return launchAddSplits(products, chain_);
      }
    }
    launchInTiles(products);
  }

  template <Role kRole>
  void launchInTiles(const LargeProducts<kRole>& products) {
    launchTiles(products, tilesFor(products, job_, chain_.gpu), chain_);
  }

  // Returns false if the last layer does not suit the head.
  bool tryHead() {
    const std::optional<HeadLayout> layout = headFor(job_, chain_.gpu);
    if (!layout) return false;
    const int hidden = last() - 1;
    const HeadLaunch head{*layout,
                          LayerPlace(job_.network, last()),
                          hidden,
                          step_,
                          state_.weights,
                          values_[last()],
                          sums_[hidden],
                          deltas_[hidden],
                          deltas_[last()],
                          targets_,
                          job_.network.activation,
                          job_.common().loss,
                          hasPlainHead(job_)};
    launchHead(head, chain_);
    return true;
  }

  const Job& job_;
  Device& device_;
  DeviceState<float> state_;
  Chain chain_;
  Targets<float> targets_;
  GradientApplier<float> applier_;
  std::vector<Buffer<float>> owned_;
  std::vector<View> values_;  // each layer's inputs, and last the outputs
  std::vector<View> sums_;    // before the activation, where the backward pass needs them
  std::vector<View> deltas_;
  Buffer<float> gradients_;  // only where the update is a launch of its own
  int splits_ = 1;           // of each gradient's sum
  std::vector<View> partialSums_;
  std::optional<HalfCopies> halves_;  // the hidden layers' values_ and deltas_ then have no data
  bool halfWeightsStale_ = true;
  ScheduledStep<float> step_{};
  bool firstGradient_ = true;  // of the step's, none has been launched
};

}  // namespace mlp::graph
