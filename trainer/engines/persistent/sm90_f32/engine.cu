// Launches the sm90_f32 persistent kernel, in the smallest config that has room for the job.

#include "../../capabilities.h"
#include "../common/persistent_engine.h"
#include "kernel.cuh"

namespace mlp::persistent::sm90_f32 {

template <class Config>
class Sm90F32Engine final : public PersistentEngine {
 public:
  // `multicast` needs code for sm_90a: see producer.cuh.
  Sm90F32Engine(const Job& job, bool multicast)
      : PersistentEngine(job, kLongestLaunch, sizeof(Exchange<Config>)),
        pages_(device(), Config::kPagesPerPartition),
        parameters_(job.common().clipNorm > 0 ? int(job.network.parameterCount()) : 0),
        chunks_(ceilDiv(parameters_, tensor::kChunk)),
        clipping_(device(), chunks_ > 0 ? kSquaresWords + 2 * chunks_ * tensor::kChunk : 0),
        multicast_(multicast && Config::kTurns == 1) {
    launch(0, 0);  // uploads the data and loads the kernel, which is not training time
  }

  const char* variant() const override { return "sm90_f32"; }

 private:
  static constexpr int kSquaresWords = 4 * kBlocks * kCacheLineWords;

  void runSchedule(int64_t /*first*/, int count) override {
    for (int model = 0; model < job().models(); ++model) launch(model, count);
  }

  void launch(int model, int steps) {
    const Arguments arguments{
        beginTask<float>(model),
        pages_.pages(),
        {clipping_.data(), clipping_.data() + 2 * chunks_ * tensor::kChunk, parameters_, chunks_},
        Config::tilesFor(job().network.widths[1]),
        model,
        steps,
        multicast_};
    clipping_.fillBytes(0xff, 0, clipping_.size());
    launchCooperative<trainSm90F32<Config>>("trainSm90F32", kBlocks, kThreads, sizeof(Shared<Config>),
                                            arguments, multicast_ ? 2 : 1);
  }

  L2Pages pages_;
  int parameters_, chunks_;  // that it clips
  Buffer<uint32_t> clipping_;
  bool multicast_;
};

// Declines a job that the config has no room for.
template <class Config>
PersistentPlan planWith(const Job& job, const GpuInfo& gpu) {
  const int inputs = job.network.inputs(), units = job.network.widths[1];
  const int tiles = Config::tilesFor(units);
  const int optimizers = Config::kOptimizesApart ? ceilDiv(tiles * Config::kStrips, 2) : 0;
  if (units > Config::kUnits || job.batch() > Config::kPasses * kRows ||
      segmentCount(inputs) * tiles + optimizers > kBlocks || gpu.sharedBytesPerBlock < sizeof(Shared<Config>))
    return {};

  // Fitted to an H200.
  const int terms =
      segmentLength(inputs) * Config::kStrips * roundUp(job.batch(), Config::kPasses * kRows / 2);
  const double exchanges = Config::kTurns > 1    ? (Config::kPasses > 1 ? 5.8 : 5.6)
                           : Config::kChunks > 1 ? 4.4
                                                 : 3.2;
  const double microseconds = exchanges + 1.55e-4 * terms + (job.common().clipNorm > 0 ? 2.3 : 0);
  return {1, job.models() * microseconds, [multicast = gpu.clustersOf8 > 0](const Job& given) {
            return std::make_unique<Sm90F32Engine<Config>>(given, multicast);
          }};
}

}  // namespace mlp::persistent::sm90_f32

mlp::PersistentPlan mlp::planSm90F32(const Job& job, const GpuInfo& gpu) {
  using namespace persistent::sm90_f32;
  const Network& network = job.network;
  if (!serves(Variant::kSm90F32, job) || network.layerCount() != 2 || gpu.codeCapability < 90 ||
      gpu.multiprocessors < kBlocks || network.inputs() > kSplits * kSplitInputs ||
      network.outputs() > kFixedOutputs)
    return {};
  const bool clips = job.common().clipNorm > 0;
  if (network.widths[1] > kFixedUnits) {
    const PersistentPlan wide = planWith<WideConfig>(job, gpu);
    return wide.start ? wide : planWith<DoubleConfig>(job, gpu);
  }
  // Two passes take their time whatever the network, and the generic kernel is quicker on a small one.
  if (job.batch() > kRows)
    return clips || network.parameterCount() >= 1 << 15 ? planWith<TallConfig>(job, gpu) : PersistentPlan();
  return clips || network.activation != Activation::kRelu ? planWith<NarrowConfig>(job, gpu)
                                                          : planWith<PlainConfig>(job, gpu);
}
