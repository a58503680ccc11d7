// The resident engine's form for a float32 model of the usual size, on sm_90 and later: see layout.h.
#pragma once

#include "../resident/on_chip_engine.h"
#include "layout.h"

namespace mlp {

class RelayEngine final : public OnChipEngine {
 public:
  static bool fits(const Job& job, const GpuInfo& gpu) {
    return job.common().precision == Precision::kF32 && gpu.codeCapability >= 90 &&
           gpu.multiprocessors >= relay::kBlocks && gpu.sharedBytesPerBlock >= sizeof(relay::Shared) &&
           resident::Model(job).slices <= relay::kSlices && job.network.widths[1] <= kUsualUnits &&
           job.network.outputs() <= kUsualOutputs && job.batch() <= relay::kRows;
  }

  // `paired` needs code for sm_90a: see fetcher.cuh.
  RelayEngine(const Job& job, bool paired)
      : OnChipEngine(job, kLongestLaunch, sizeof(relay::Board)),
        pages_(device(), relay::kPagesPerSide),
        paired_(paired) {
    launch(0, 0);  // uploads the data and loads the kernel, which is not training time
  }

 private:
  void runSpan(int64_t /*first*/, int count) override {
    for (int model = 0; model < job().models(); ++model) launch(model, count);
  }

  void launch(int model, int steps) {
    const relay::Arguments arguments{beginTask<float>(model), pages_.pages(), model, steps, paired_};
    MLP_ON_TUNED(device(), relays::launchRelay(arguments));
  }

  resident::NearPages pages_;
  bool paired_;
};

}  // namespace mlp
