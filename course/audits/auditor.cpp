// The audits of auditor.h. Each fetches a call's operands from the capstone's arrays, has the kernel run and
// judged on copies, and puts the results where the capstone expects them.

#include "auditor.h"

#include <optional>
#include <utility>

#include "contract.h"

namespace mlp::course {
namespace {

// The table holds plain functions, so they find these here.
std::optional<Audit> openAudit;
uint64_t openSeed = 0;
TensorNames namesOnDevice;

// An operand on the host, under the name that it has on the device.
template <class T>
class HostCopy {
 public:
  HostCopy(const T* onDevice, size_t count) : HostCopy({onDevice, 1, int(count)}) {}
  explicit HostCopy(Matrix<const T> onDevice)
      : onDevice_(onDevice), values_(onDevice.data != nullptr ? onDevice.size() : 0) {
    openAudit->device.copy(values_.data(), onDevice.data, values_.size() * sizeof(T));
    const auto name = namesOnDevice.find(onDevice.data);
    if (name != namesOnDevice.end()) openAudit->names[data()] = name->second;
  }
  HostCopy(const HostCopy&) = delete;
  HostCopy& operator=(const HostCopy&) = delete;
  ~HostCopy() { openAudit->names.erase(data()); }

  T* data() { return values_.empty() ? nullptr : values_.data(); }
  Matrix<T> matrix() { return {data(), onDevice_.rows, onDevice_.cols}; }
  void copyTo(T* onDevice) { openAudit->device.copy(onDevice, data(), values_.size() * sizeof(T)); }

 private:
  Matrix<const T> onDevice_;
  std::vector<T> values_;
};

using Copy = HostCopy<float>;
using Input = Matrix<const float>;

void blameTheKernels() { openAudit->running("the kernels (" + placeOf() + ")"); }

void auditGemm(Layout layout, Input a, Input b, Matrix<float> out, Epilogue epilogue) {
  Copy left(a), right(b), bias(epilogue.bias, out.cols), result(out);
  audited::gemm(*openAudit, layout, left.matrix(), right.matrix(), result.matrix(),
                {bias.data(), epilogue.relu});
  result.copyTo(out.data);
  blameTheKernels();
}

void auditAddBias(Matrix<float> values, const float* bias) {
  Copy result(values), added(bias, values.cols);
  audited::addBias(*openAudit, result.matrix(), added.data());
  result.copyTo(values.data);
  blameTheKernels();
}

void auditReluForward(Matrix<float> values) {
  Copy result(values);
  audited::reluForward(*openAudit, result.matrix());
  result.copyTo(values.data);
  blameTheKernels();
}

void auditReluBackward(Input activations, Matrix<float> gradients) {
  Copy gates(activations), result(gradients);
  audited::reluBackward(*openAudit, gates.matrix(), result.matrix());
  result.copyTo(gradients.data);
  blameTheKernels();
}

void auditSoftmax(Input logits, const int* labels, float* losses, Matrix<float> gradients) {
  HostCopy<int> classes(labels, logits.rows);
  Copy given(logits), rowLosses(losses, logits.rows), slopes(gradients);
  audited::softmaxCrossEntropy(*openAudit, given.matrix(), classes.data(), rowLosses.data(), slopes.matrix());
  rowLosses.copyTo(losses);
  slopes.copyTo(gradients.data);
  blameTheKernels();
}

void auditColumnSum(Input values, float* sums) {
  Copy given(values), result(sums, values.cols);
  audited::columnSum(*openAudit, given.matrix(), result.data());
  result.copyTo(sums);
  blameTheKernels();
}

void auditMomentumStep(float* weights, float* velocity, const float* gradients, int count, float rate,
                       float momentum) {
  if (namesOnDevice[weights] == "weights") namesOnDevice.erase(weights);  // which is no tensor's name
  Copy newWeights(weights, count), newVelocity(velocity, count), given(gradients, count);
  audited::momentumStep(*openAudit, newWeights.data(), newVelocity.data(), given.data(), count, rate,
                        momentum);
  newWeights.copyTo(weights);
  newVelocity.copyTo(velocity);
  blameTheKernels();
}

Kernels auditedKernels(TensorNames names) {
  namesOnDevice = std::move(names);
  return {auditGemm,    auditAddBias,   auditReluForward, auditReluBackward,
          auditSoftmax, auditColumnSum, auditMomentumStep};
}

}  // namespace

std::unique_ptr<Capstone> openAudited(Device& device, const Kernels& kernels, AuditedSetup setup) {
  // Each operand keeps ten bits of its fraction, and tf32 cuts off the rest without rounding.
  const double operandError = setup.allowTensorCores && kernels.usesTensorCores ? 0x1p-9 : 0;
  std::unique_ptr<Capstone> capstone = openCapstone(
      {setup.folder, std::move(setup.files), setup.seed, device.threads().size(), &device.backend(),
       device.select(), operandError, kernels, auditedKernels, [] { return launchContext.launches; }});
  openAudit.emplace(Audit{device, kernels, capstone->recipe(), setup.running, operandError});
  openSeed = setup.seed;
  return capstone;
}

void auditContract(const std::string& caseName) { checkContract(caseName, {openSeed}, *openAudit); }

}  // namespace mlp::course
