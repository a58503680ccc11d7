// Which form of the resident engine serves a job, or why none does.
#pragma once

#include <cstdlib>
#include <memory>
#include <optional>
#include <string>

#include "cluster/engine.h"
#include "relay/engine.h"
#include "resident/engine.h"

namespace mlp {

class ResidentPlan {
 public:
  ResidentPlan(const Job& job, GpuInfo gpu) {
    // MLP_TRAIN_SMS holds the engine to fewer multiprocessors.
    const char* limit = std::getenv("MLP_TRAIN_SMS");
    const long wanted = limit != nullptr ? std::strtol(limit, nullptr, 10) : 0;
    if (wanted > 0 && wanted < gpu.multiprocessors) gpu.multiprocessors = int(wanted);

    if (job.network.layerCount() != 2 || job.network.activation != Activation::kRelu) {
      whyNot_ = "it serves networks with one hidden layer of ReLU";
    } else if (job.common().clipNorm > 0) {
      whyNot_ = "it cannot clip gradients";
    } else if (!gpu.cooperative) {
      whyNot_ = "this GPU does not offer cooperative launches";
    } else {
      clusters_ = cluster::planFor(job, gpu);
      if (!clusters_) general_ = resident::planFor(job, gpu);
      // Several models side by side make better use of the chip than one after another.
      inRelay_ = modelsAtOnce() <= 1 && RelayEngine::fits(job, gpu);
      paired_ = gpu.clustersOf8 > 0;
      if (modelsAtOnce() > 0) return;
      whyNot_ = format("%s at batch %d does not fit on %d SMs with %zu KB of shared memory each",
                       job.network.shape().c_str(), job.batch(), gpu.multiprocessors,
                       gpu.sharedBytesPerBlock / 1024);
    }
  }

  // Empty if the job fits.
  const std::string& whyNot() const { return whyNot_; }

  int modelsAtOnce() const {
    return inRelay_ ? 1 : clusters_ ? clusters_->modelsAtOnce : general_ ? general_->modelsAtOnce : 0;
  }

  std::unique_ptr<OnChipEngine> makeEngine(const Job& job) const {
    if (inRelay_) return std::make_unique<RelayEngine>(job, paired_);
    if (general_) return std::make_unique<ResidentEngine>(job, *general_);
    if (!clusters_) throw deviceError(whyNot_);
    using namespace cluster;
    if (clusters_->frame == Plan::kDense)
      return std::make_unique<ClusterEngine<DenseFrame>>(job, modelsAtOnce());
    if (clusters_->frame == Plan::kPlain)
      return std::make_unique<ClusterEngine<PlainFrame>>(job, modelsAtOnce());
    return std::make_unique<ClusterEngine<SpreadFrame>>(job, modelsAtOnce());
  }

 private:
  std::string whyNot_;
  std::optional<cluster::Plan> clusters_;
  std::optional<resident::Plan> general_;
  bool inRelay_ = false;
  bool paired_ = false;
};

}  // namespace mlp
