// The host's side of the generic persistent kernel, which serves any network that fits (plan.h), on any GPU.

#include "../common/persistent_engine.h"
#include "plan.h"

namespace mlp::persistent::generic {

class GenericEngine final : public PersistentEngine {
 public:
  GenericEngine(const Job& job, const Plan& plan)
      : PersistentEngine(job, longestLaunch(plan.demand.cycles / kCyclesPerMicrosecond),
                         size_t(plan.modelsAtOnce) * kBarrierWords * sizeof(uint32_t)),
        plan_(plan) {
    const StepShape step{job, plan.strategy, plan.model, plan.demand.tileBytes};
    regions_ = step.space.regions();
    workspaces_ = Buffer<char>(device(), size_t(plan.modelsAtOnce) * regions_.end);
    uploadPrograms(step);
    uploadIndices(step.space.paddedIndices());
    launch(0, 0);  // uploads the data and loads the kernel, which is not training time
  }

  const char* variant() const override { return "generic"; }

 private:
  // See Arguments::programs.
  void uploadPrograms(const StepShape& step) {
    std::vector<std::vector<Operation>> programs;
    std::vector<OwnRows> ownRows;
    size_t longest = 0;
    for (int row = 0; row <= plan_.blocks; ++row) {
      programs.push_back(
          ProgramWriter(step, plan_.blocks, row == plan_.blocks).write(plan_.stages, row % plan_.blocks));
      ownRows.push_back(ownRowsOf(programs.back(), job().batch()));
      longest = greater(longest, programs.back().size());
    }
    std::vector<Operation> all(longest * programs.size());
    for (size_t row = 0; row < programs.size(); ++row)
      std::copy(programs[row].begin(), programs[row].end(), &all[row * longest]);
    programs_ = Buffer<Operation>(device(), all);
    ownRows_ = Buffer<OwnRows>(device(), ownRows);
  }

  void uploadIndices(const std::vector<int>& padded) {
    std::vector<int> plain(regions_.parameterBytes / sizeof(float), -1);
    for (size_t i = 0; i < padded.size(); ++i) plain[padded[i]] = int(i);
    plainIndex_ = Buffer<int>(device(), plain);
    if (job().common().clipNorm > 0) paddedIndex_ = Buffer<int>(device(), padded);
  }

  Matrix<const Operation> programs() const {
    return programs_.matrix(plan_.blocks + 1, int(programs_.size()) / (plan_.blocks + 1));
  }

  void runSchedule(int64_t /*first*/, int count) override {
    for (int model = 0; model < job().models(); model += plan_.modelsAtOnce) launch(model, count);
  }

  void launch(int firstModel, int steps) {
    job().common().precision == Precision::kF16 ? launchIn<Half>(firstModel, steps)
                                                : launchIn<float>(firstModel, steps);
  }

  template <class T>
  void launchIn(int firstModel, int steps) {
    const Arguments<T> arguments{beginLaunch<T>(firstModel),
                                 programs(),
                                 plan_.demand.tileBytes,
                                 ownRows_.data(),
                                 workspaces_.data(),
                                 regions_,
                                 plainIndex_.data(),
                                 paddedIndex_.data(),
                                 job().network.activation,
                                 job().common().loss,
                                 job().common().optimizer,
                                 plan_.strategy.partRows,
                                 firstModel,
                                 steps};
    launchKernel(arguments, plan_.blocks, lesser(plan_.modelsAtOnce, job().models() - firstModel));
  }

  Plan plan_;
  Regions regions_{};
  Buffer<char> workspaces_;
  Buffer<Operation> programs_;
  Buffer<OwnRows> ownRows_;
  Buffer<int> plainIndex_, paddedIndex_;
};

// The cost model ranks the plans well. Set beside another engine's, its estimates lack two things: tasks
// overlap more than it counts, most of all in float16; and where each block has several rows, the fused
// float32 weights come slowly, since all ask for the same bytes.
inline double microsecondsOf(const Plan& plan, const Job& job) {
  const double cycles = plan.cyclesFor(job.models());
  if (job.common().precision == Precision::kF16) return 0.94 * cycles / kCyclesPerMicrosecond;
  const std::vector<int>& widths = job.network.widths;
  double fused = 0;
  for (int l = plan.strategy.firstFused; l < job.network.layerCount() && job.batch() > plan.blocks; ++l)
    fused += (widths[l] + 1.0) * roundUp(widths[l + 1], 4);
  const int turns = ceilDiv(job.models(), plan.modelsAtOnce);
  return (0.985 * cycles + 2e-3 * fused * plan.blocks * turns) / kCyclesPerMicrosecond;
}

}  // namespace mlp::persistent::generic

mlp::PersistentPlan mlp::planGeneric(const Job& job, const GpuInfo& gpu) {
  using namespace persistent::generic;
  const auto plan = fitModels(job, gpu);
  return {plan.modelsAtOnce, plan.modelsAtOnce > 0 ? microsecondsOf(plan, job) : 0,
          [plan](const Job& given) { return std::make_unique<GenericEngine>(given, plan); }};
}
