// The general tensor operation: out = beta out + alpha reduce(function(inputs)).
//
//   TensorOps ops(device);
//   ops.map(Tensor(y, {count}), op::Activate{activation}, Tensor(z, {count}));
//   ops.sum(blended(Tensor(means, {cols}), 1.0 / rows), op::Copy(), Tensor(bytes, {rows, cols}));
//   ops.reduce(op::Max(), Tensor(tops, {rows, 1}), op::Copy(), Tensor(x, {rows, cols}));
//
// Up to three inputs are broadcast as in NumPy, and the axes that the output lacks are reduced: up to four
// kept and two reduced. The output is float or double, and the arithmetic is done in its type; inputs may
// be of any numeric type. A plain output has alpha 1 and beta 0, and with beta 0 it is never read. An
// input of map() may be the output itself. Results are the same bits on every device.
#pragma once

#include <vector>

#include "../device/buffer.h"
#include "tensor_op_host.h"

#define MLP_DEVICE_CODE "../ops/tensor_op.cuh"
#include "../device/compile_twice.h"

namespace mlp {

class TensorOps {
 public:
  // On host memory and the calling thread, so it may be used inside a ThreadPool task.
  TensorOps() = default;

  // On host memory, spread over a pool that is idle.
  explicit TensorOps(ThreadPool& threads) : threads_(&threads) {}

  // On a GPU, calls only launch kernels and do not wait. On the CPU this is the same as TensorOps().
  explicit TensorOps(Device& device) : gpu_(device.isGpu() ? &device : nullptr) {}

  // Takes the GPU memory that a reduction of this size needs, which a call otherwise takes itself. A CUDA
  // graph cannot capture that, so reserve first, and keep this object for as long as the graph.
  void reserve(int64_t outputs, int64_t terms) {
    const auto count = size_t(tensor::Loops{{{outputs, 1, 1, 1}}, {{terms, 1}}}.scratchCount());
    const size_t held = scratch_.empty() ? 0 : scratch_.back().size();
    if (gpu_ != nullptr && count > held) scratch_.emplace_back(*gpu_, greater(count, 2 * held));
  }

  // `out` is a Tensor, or blended(tensor, alpha, beta).
  template <class Out, class Function, class... In>
  void map(const Out& out, Function function, const Tensor<In>&... in) {
    const auto target = blended(out);
    const tensor::Plan plan = planFor(target, in...);
    if (plan.loops().terms() != 1) {
      throw badUsage("the output of an element-wise tensor operation is too small: " +
                     target.out.shape.text());
    }
#ifdef __CUDACC__
    if (gpu_ != nullptr)
      return gpu::strided::map(plan.loops(), function, plan.output(target), plan.input(in)...);
#endif
    tensor::host::map(threads_, plan.loops(), function, plan.output(target), plan.input(in)...);
  }

  template <class Reduction, class Out, class Function, class... In>
  void reduce(Reduction reduction, const Out& out, Function function, const Tensor<In>&... in) {
    const auto target = blended(out);
    const tensor::Plan plan = planFor(target, in...);
    const tensor::Loops& loops = plan.loops();
#ifdef __CUDACC__
    if (gpu_ != nullptr) {
      reserve(loops.outputs(), loops.terms());
      auto* scratch =
          reinterpret_cast<decltype(target.out.data)>(scratch_.empty() ? nullptr : scratch_.back().data());
      return gpu::strided::reduce(loops, scratch, reduction, function, plan.output(target),
                                  plan.input(in)...);
    }
#endif
    tensor::host::reduce(threads_, loops, reduction, function, plan.output(target), plan.input(in)...);
  }

  template <class Out, class Function, class... In>
  void sum(const Out& out, Function function, const Tensor<In>&... in) {
    reduce(op::Sum(), out, function, in...);
  }

 private:
  template <class T, class... In>
  static tensor::Plan planFor(const Blended<T>& target, const Tensor<In>&... in) {
    static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>, "the output is float or double");
    static_assert(sizeof...(In) <= 3, "there are at most three inputs");
    return tensor::Plan(target.out, in...);
  }

  ThreadPool* threads_ = nullptr;
  Device* gpu_ = nullptr;
  std::vector<Buffer<double>> scratch_;  // outgrown ones stay, since a captured graph may still use them
};

}  // namespace mlp
