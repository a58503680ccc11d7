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

#include "base/device/buffer.h"
#include "tensor_op_host.h"
#ifdef __CUDACC__
#include "tensor_op.cuh"
#endif

namespace mlp {

// On a GPU, calls only launch kernels and do not wait. On the CPU they are those of HostTensorOps().
class TensorOps {
 public:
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
#ifdef __CUDACC__
    if (gpu_ != nullptr) {
      const auto target = blended(out);
      const tensor::Plan plan = tensor::planMap(target, in...);
      return strided::map(plan.loops(), function, plan.output(target), plan.input(in)...);
    }
#endif
    HostTensorOps().map(out, function, in...);
  }

  template <class Reduction, class Out, class Function, class... In>
  void reduce(Reduction reduction, const Out& out, Function function, const Tensor<In>&... in) {
#ifdef __CUDACC__
    if (gpu_ != nullptr) {
      const auto target = blended(out);
      const tensor::Plan plan = tensor::planReduce(target, in...);
      const tensor::Loops& loops = plan.loops();
      reserve(loops.outputs(), loops.terms());
      auto* scratch =
          reinterpret_cast<decltype(target.out.data)>(scratch_.empty() ? nullptr : scratch_.back().data());
      return strided::reduce(loops, scratch, reduction, function, plan.output(target), plan.input(in)...);
    }
#endif
    HostTensorOps().reduce(reduction, out, function, in...);
  }

  template <class Out, class Function, class... In>
  void sum(const Out& out, Function function, const Tensor<In>&... in) {
    reduce(op::Sum(), out, function, in...);
  }

 private:
  Device* gpu_;
  std::vector<Buffer<double>> scratch_;  // outgrown ones stay, since a captured graph may still use them
};

}  // namespace mlp
