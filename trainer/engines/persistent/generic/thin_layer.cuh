// A float32 layer for a few rows, where latency is all that counts: a thread takes one segment of one sum,
// and then one unit. The operands lie as in gemm_f32.cuh.
#pragma once

#include "exchange.cuh"

namespace mlp::persistent::generic {

template <Form kForm>
struct ThinPass {
  static constexpr bool kIsBackward = kForm == Form::kBackward;

  const BlockContext<float>& ctx;
  const ThinLayer op;

  __device__ __forceinline__ void run() const {
    awaitOperands();
    MLP_NO_UNROLL
    for (int item = threadIdx.x; item < op.items; item += kThreads)
      sharedAt<float>(op.sums.first.at)[item] = segmentSum(item);
    if (!op.rectifies) return;
    if (op.items > 0 && op.sums.splits > 1) __syncthreads();  // else a thread reads back its own sums
    MLP_NO_UNROLL
    for (int item = threadIdx.x; item < ctx.rows * op.cols.value; item += kThreads)
      rectify(op.cols.quotient(item), 4 * op.cols.remainder(item));
  }

 private:
  // Items run over the columns first, then the rows, then the K splits.
  __device__ __forceinline__ float segmentSum(int item) const {
    const int line = op.cols.quotient(item), col = op.cols.remainder(item);
    const int row = line & ((1 << op.rowShift) - 1), first = (line >> op.rowShift) * op.segmentTerms;
    int a = op.a.offset(row, 4 * first);
    int b = kIsBackward ? op.b.offset(col, 4 * first) : op.b.offset(first, 4 * col);
    int count = lesser<int>(op.segmentTerms, op.terms - first);
    float sum = 0;
    MLP_NO_UNROLL
    for (; count >= 32; count -= 32) addTerms<32>(sum, a, b);
    MLP_NO_UNROLL
    for (; count > 0; count -= 4) addTerms<4>(sum, a, b);
    return sum;
  }

  template <int kCount>
  __device__ __forceinline__ void addTerms(float& sum, int& a, int& b) const {
    const int stride = kIsBackward ? 4 : op.b.pitch;
    MLP_UNROLL
    for (int first = 0; first < kCount; first += 4) {
      const Quad left = loadQuad(sharedAt<float>(a) + first);
      const auto at = [&](int k) MLP_INLINE_LAMBDA { return sharedAt<float>(b + (first + k) * stride); };
      const Quad right = kIsBackward ? loadQuad(at(0)) : Quad{{*at(0), *at(1), *at(2), *at(3)}};
      MLP_UNROLL
      for (int k = 0; k < 4; ++k) sum = exact::fma(left[k], right[k], sum);
    }
    a += 4 * kCount;
    b += kCount * stride;
  }

  __device__ __forceinline__ void rectify(int row, int byte) const {
    const float input = *sharedAt<float>(op.epilogueInput.offset(row, byte));
    const float sum = addSplits<1>(op.sums, op.sums.first.offset(row, byte))[0];
    const Packed<float, 1> result{{kIsBackward ? (input == 0 ? 0.0F : sum) : relu(sum + input)}};
    Publisher(ctx, op.published, row, byte).publish(0, 0, toWords<float>(result));
    if (op.result.exists()) storePacked(sharedAt<float>(op.result.offset(row, byte)), result);
  }
};

template <Form kForm, class T>
__device__ __forceinline__ void runThinLayer(const BlockContext<T>& ctx, const ThinLayer& op) {
  if constexpr (std::is_same_v<T, float>) {
    ThinPass<kForm> pass{ctx, op};
    pass.run();
  }
}

}  // namespace mlp::persistent::generic
