// Joins one compiled copy of mlp_train.cu to the course: defines the seven functions that the copy calls, and
// offers the copy as a Capstone. There is no include guard: capstone.cu includes this once for each device.

using mlp::course::Kernels;
using mlp::course::openSetup;

// An argument, in the course's types.
template <class T>
T ours(T value) {
  return value;
}
template <class T>
mlp::Matrix<T> ours(Matrix<T> matrix) {
  return {matrix.data, matrix.rows, matrix.cols};
}
inline mlp::course::Layout ours(Layout layout) { return mlp::course::Layout(int(layout)); }
inline mlp::course::Epilogue ours(Epilogue<float> then) { return {then.bias, then.relu}; }

inline mlp::course::TensorNames tensorNames() {
  mlp::course::TensorNames names;
  for (const capstone::GuardedArray& array : capstone::guardedArrays) {
    names[array.data] = array.name;
    if (array.count != capstone::kParameters || array.name == "velocity") continue;
    for (const capstone::Tensor& tensor : capstone::kTensors) {
      names[static_cast<const float*>(array.data) + tensor.offset] =
          capstone::format(array.name == "gradients" ? "d%s" : "%s", tensor.name);
    }
  }
  return names;
}

// The file counts one launch for each call, which this corrects.
template <class Entry, class... Arguments>
void callKernel(Entry entry, Arguments... arguments) {
  if (!capstone::guardedArrays.empty()) return (openSetup.audited(tensorNames()).*entry)(ours(arguments)...);
  const int64_t before = openSetup.launchesSoFar();
  (openSetup.kernels.*entry)(ours(arguments)...);
  capstone::launches += int(openSetup.launchesSoFar() - before) - 1;
}

// NOLINTBEGIN(misc-definitions-in-headers)
void gemm(Layout layout, Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
          Epilogue<float> epilogue) {
  callKernel(&Kernels::gemm, layout, a, b, out, epilogue);
}
void addBias(Matrix<float> values, const float* bias) { callKernel(&Kernels::addBias, values, bias); }
void reluForward(Matrix<float> values) { callKernel(&Kernels::reluForward, values); }
void reluBackward(Matrix<const float> activations, Matrix<float> gradients) {
  callKernel(&Kernels::reluBackward, activations, gradients);
}
void softmaxCrossEntropy(Matrix<const float> logits, const int* labels, float* losses,
                         Matrix<float> gradients) {
  callKernel(&Kernels::softmaxCrossEntropy, logits, labels, losses, gradients);
}
void columnSum(Matrix<const float> values, float* sums) { callKernel(&Kernels::columnSum, values, sums); }
void momentumStep(float* weights, float* velocity, const float* gradients, int count, float rate,
                  float momentum) {
  callKernel(&Kernels::momentumStep, weights, velocity, gradients, count, rate, momentum);
}
// NOLINTEND(misc-definitions-in-headers)

class Bound final : public mlp::course::Capstone {
 public:
  Bound() : fixture_{openSetup.seed, load(), {}, openSetup.operandError} {
    capstone::cpuThreads = openSetup.threads;
  }

  mlp::course::RecipeFacts recipe() const override {
    mlp::course::RecipeFacts facts{{}, capstone::kRate, capstone::kMomentum};
    for (const capstone::Tensor& tensor : capstone::kTensors)
      facts.tensors.push_back({tensor.name, size_t(tensor.offset), tensor.rows, tensor.cols});
    return facts;
  }

  std::string dataset() const override { return fixture_.data.name; }
  std::string openingLines() const override { return capstone::openingLines(fixture_); }
  bool needsReference(int number) const override { return capstone::kCases[number - 1].needsReference; }

  void runCase(int number, mlp::course::Measurements& measured) override {
    capstone::Report report;
    try {
      capstone::kCases[number - 1].run(fixture_, report);
    } catch (...) {
      measured = {report.lines, report.numbers};
      throw;
    }
    measured = {report.lines, report.numbers};
  }

  std::pair<std::string, double> reference() override {
    if (!fixture_.reference) fixture_.reference = capstone::trainReference(fixture_.data, fixture_.seed);
    return {capstone::referenceLine(*fixture_.reference), fixture_.reference->accuracy};
  }

  double testAccuracy(const std::vector<double>& weights) const override {
    return capstone::accuracy(weights, fixture_.data.test);
  }

  double timeFusedRun(const std::function<void(int epoch)>& between) override {
    capstone::Training training(fixture_.data.train, fixture_.start(), capstone::kFused);
    for (int epoch = 0; epoch < capstone::kEpochs; ++epoch) {
      training.finishEpoch();
      between(epoch);
    }
    return capstone::mean(training.timedEpochs());
  }

  void takeAuditedSteps(int count, const std::function<void(int step)>& before) override {
    const capstone::DeviceModel model(fixture_.start());
    for (int step = 0; step < count; ++step) {
      const capstone::DeviceImages images(
          fixture_.data.train.slice(step * capstone::kBatch, capstone::kBatch));
      before(step);
      capstone::trainStep(model.view(), images.batch(), capstone::kFused);
    }
  }

  double profile(bool fused) override {
    capstone::Training training(fixture_.data.train, fixture_.start(),
                                fused ? capstone::kFused : capstone::kUnfused);
    capstone::profileSecondEpoch([&] { training.finishEpoch(); });
    return training.epochMilliseconds.back();
  }

  void profileOther(const std::function<void()>& epoch) override { capstone::profileSecondEpoch(epoch); }

 private:
  static capstone::Data load() try {
    if (openSetup.files.empty()) return capstone::loadData(openSetup.folder, openSetup.seed);
    std::vector<capstone::IdxFile> files;
    for (mlp::course::IdxBytes& file : openSetup.files)
      files.push_back({file.path, file.rows, file.width, std::move(file.bytes)});
    return capstone::prepareData(files[0], files[1], files[2], files[3], openSetup.seed);
  } catch (const capstone::BadInput& error) {
    throw mlp::badUsage(error.what());
  }

  capstone::Fixture fixture_;
};
