// Serves the tensor operation, softmax and sampling: ops gpu|graph|cpu|threads|task|emulator.
#include <tuple>

#include "trainer/ops/for_each.cuh"
#include "trainer/ops/loss.h"
#include "trainer/ops/sample.h"
#include "trainer/ops/softmax.h"
#include "trainer/ops/tensor_op.cuh"
#include "trainer/ops/tensor_op.h"
#include "requests.h"

namespace {

using namespace mlp;
using requests::answer, requests::read, requests::readArray, requests::readText;

Axes readAxes() {
  Axes axes;
  for (const int64_t value : readArray<int64_t>()) axes.append(value);
  return axes;
}

template <class T>
struct Stored {
  Buffer<T> memory;
  Tensor<T> view;

  explicit Stored(Device& device)
      : memory(device, readArray<T>()), view{memory.data() + read<int64_t>(), readAxes(), readAxes()} {}
};

struct NoReduction {};

// One thread owns one row, so that its running sum is a plain ascending one on every device.
template <class T>
struct SampleRows {
  Matrix<const T> logits;
  Sampling sampling;
  int* classes;

  MLP_EITHER_SIDE
  template <class Team>
  MLP_HOST_DEVICE void operator()(const Team& team, int row) const {
    team.each(
        1, [&](int) MLP_INLINE_LAMBDA { classes[row] = sampling.draw(row, logits.cols, logits.row(row)); });
  }
};

class Server {
 public:
  explicit Server(const std::string& mode)
      : mode_(mode),
        device_({mode == "gpu" || mode == "graph" ? DeviceRequest::kGpu : DeviceRequest::kCpu, 0, 2}) {
    device_.select();
  }

  template <class T>
  void handle(const std::string& name) {
    if (name == "fill") return tensorOp<T>(NoReduction(), op::One());
    if (name == "square") return tensorOp<T, T>(NoReduction(), op::Square());
    if (name == "gelu-backward")
      return tensorOp<T, T, T>(NoReduction(), op::ActivateBackward{Activation::kGelu});
    if (name == "clip") return tensorOp<T, T, T, T>(NoReduction(), op::Clip());
    if (name == "sum") return tensorOp<T, T>(op::Sum(), op::Copy());
    if (name == "min") return tensorOp<T, T>(op::Min(), op::Copy());
    if (name == "max") return tensorOp<T, T>(op::Max(), op::Copy());
    if (name == "byte-variance") return tensorOp<T, uint8_t, T>(op::Sum(), op::SquaredDifference());
    if (name == "sum-clip") return tensorOp<T, float, T, T>(op::Sum(), op::Clip());
    const auto cols = int(read<int64_t>());
    const Buffer<T> values(device_, readArray<T>());
    const Matrix<T> matrix = values.matrix(int(values.size() / cols), cols);
    if (name == "sample") return sample(matrix);
    if (name == "softmax") forward(matrix);
    if (name == "softmax-backward") backward(matrix);
    if (name == "cross-entropy") fusedGradient(matrix);
    answer(values.read());
  }

 private:
  // In a build by the C++ compiler, a launch goes to the emulator.
  bool emulated() const { return mode_ == "emulator"; }

  template <class T, class... In, class Reduction, class Function>
  void tensorOp(Reduction reduction, Function function) {
    const auto scales = readArray<double>();
    const Stored<T> out(device_);
    const std::tuple<Stored<In>...> inputs{Stored<In>(device_)...};
    const Blended<T> target = blended(out.view, scales[0], scales[1]);
    std::apply([&](const auto&... in) { run(reduction, function, target, in.view...); }, inputs);
    answer(out.memory.read());
  }

  template <class Reduction, class Function, class T, class... In>
  void run([[maybe_unused]] Reduction reduction, Function function, const Blended<T>& out,
           const Tensor<In>&... in) {
    constexpr bool kMap = std::is_same_v<Reduction, NoReduction>;
    const tensor::Plan plan(out.out, in...);
    if (emulated()) {
      if constexpr (kMap) {
        strided::map(plan.loops(), function, plan.output(out), plan.input(in)...);
      } else {
        const Buffer<T> scratch(device_, plan.loops().scratchCount());
        strided::reduce(plan.loops(), scratch.data(), reduction, function, plan.output(out),
                        plan.input(in)...);
      }
      return;
    }
    const auto apply = [&](auto&& ops) {
      if constexpr (kMap) {
        ops.map(out, function, in...);
      } else {
        ops.reduce(reduction, out, function, in...);
      }
    };
    if (mode_ == "threads") return apply(HostTensorOps(device_.threads()));
    TensorOps ops(device_);
    if (mode_ == "graph") ops.reserve(plan.loops().outputs(), plan.loops().terms());
    perform([&] { apply(ops); });
    device_.synchronize();
  }

  void perform(const std::function<void()>& work) {
    if (mode_ == "task") {
      return device_.threads().forEach(2, [&](int task) {
        if (task == 1) work();
      });
    }
#ifdef __CUDACC__
    if (mode_ == "graph") {
      cudaGraph_t graph = nullptr;
      cudaGraphExec_t ready = nullptr;
      checkCuda(cudaStreamBeginCapture(gpuStream(), cudaStreamCaptureModeGlobal), "starting a capture");
      work();
      checkCuda(cudaStreamEndCapture(gpuStream(), &graph), "ending a capture");
      checkCuda(cudaGraphInstantiate(&ready, graph, 0), "preparing a graph");
      return checkCuda(cudaGraphLaunch(ready, gpuStream()), "launching a graph");
    }
#endif
    work();
  }

  template <class T>
  void forward(Matrix<T> values) {
    emulated() ? launchRows("softmax", values.rows, SoftmaxRows<T>{values, values})
               : softmax(device_, values, values);
  }

  template <class T>
  void backward(Matrix<T> y) {
    const Buffer<T> slopes(device_, readArray<T>());
    const Matrix<T> dy = slopes.matrix(y.rows, y.cols);
    emulated() ? launchRows("backward", y.rows, SoftmaxBackwardRows<T>{y, dy, y})
               : softmaxBackward(device_, y, dy, y);
  }

  // Replaces host logits by the gradient that training uses, for a batch of one row each.
  template <class T>
  void fusedGradient(Matrix<T> values) {
    const auto labels = readArray<int64_t>();
    for (int row = 0; row < values.rows; ++row) {
      const std::vector<T> logits(values.row(row), values.row(row + 1));
      rowLoss(SerialTeam(), Loss::kCrossEntropy, T(0), T(1), RowTarget<T>{int(labels[row]), nullptr},
              values.cols, logits.data(), values.row(row));
    }
  }

  template <class T>
  void sample(Matrix<T> logits) {
    const Sampling sampling{read<double>(), read<uint64_t>()};
    const Buffer<int> classes(device_, logits.rows);
    const SampleRows<T> work{logits, sampling, classes.data()};
    emulated() ? launchRows("sample", logits.rows, work)
               : forEachRow(device_, "sample", logits.rows, logits.cols, work);
    answer(classes.read());
  }

  std::string mode_;
  Device device_;
};

}  // namespace

int main(int /*count*/, char** arguments) {
  Server server(arguments[1]);
  requests::serve([&](const std::string& name) {
    readText() == "float32" ? server.handle<float>(name) : server.handle<double>(name);
  });
}
