// One warpgroup keeps the block's columns of the head. A column is one hidden unit's bias and its
// weights to every output; the column after the last unit holds the outputs' biases.
#pragma once

#include "context.cuh"

namespace mlp::persistent::generic {

template <class Config>
struct HeadOptimizer {
  using Word = typename Config::Sizes::Word;
  static constexpr int kCount = kPacketWords<Word>;

  const BlockContext<Config>& ctx;

  // Moves them in or out of shared memory, and publishes them on the way in.
  template <bool kSave>
  __device__ __forceinline__ void transfer() const {
    eachOwned([&](int output, int local, float* owned) {
      ctx.template transfer<kSave>(parameterOf(output, first() + local), owned[0], owned[1], owned[2]);
      if (!kSave) publishHead(output, local, owned[0], 1);
    });
    for (int row = groupThread(); !kSave && row < ctx.layout.rowPitch; row += kWarpgroup) ones()[row] = 1;
  }

  // A thread owns one parameter, whose gradient is the product of two columns over the batch.
  __device__ __forceinline__ void update(const Step<float>& step, uint32_t tag) const {
    const Layout& layout = ctx.layout;
    if (first() >= layout.head.pitch) return;
    pollBatch(step.rows, tag);
    namedBarrierSync(kAmongOptimizer, kWarpgroup);
    eachOwned([&](int output, int local, float* owned) MLP_INLINE_LAMBDA {
      const bool isOutputBias = first() + local == layout.head.units;
      const float* left = output < 0 ? gathered(local) : isOutputBias ? ones() : gathered(own() + local);
      const float* right = output < 0 ? ones() : gathered(2 * own() + output);
      float gradient = 0;
      MLP_NO_UNROLL
      for (int row = 0; row < layout.rowPitch; row += 64) {
        const float early = addProducts<32>(left + row, right + row, 0);
        const float late = addProducts<32>(left + row + 32, right + row + 32, 0);
        gradient = gradient + early + late;
      }
      // Padding has no gradient, and stays zero. So must a bias that the network lacks.
      if (!ctx.model.first.bias && (output < 0 || isOutputBias)) gradient = 0;
      if (ctx.adam()) {
        adamUpdate(step.rates, gradient, owned[0], owned[1], owned[2]);
      } else {
        sgdUpdate(step.rates, gradient, owned[0], owned[1]);
      }
      publishHead(output, local, owned[0], tag + 1);
    });
  }

  // Copies the published head into shared memory, if the block has rows to finish.
  __device__ __forceinline__ void pollHead(int batchRows, uint32_t tag) const {
    if (ctx.rowsOf(batchRows) <= 0) return;
    constexpr int kCount = kPacketWords<Word>;
    constexpr int kAtOnce = 24 / kCount;
    constexpr int kStride = kWarpgroup * kCount;
    const int words = (ctx.model.last.outputs + 1) * ctx.layout.head.pitch;
    MLP_NO_UNROLL
    for (int first = 0; first < words; first += kAtOnce * kStride) {
      const int at = first + groupThread() * kCount;
      const Word* from = ctx.published() + at;
      const auto wanted = [&](int i) { return i * kStride < words - at; };
      Packed<float, kCount> got[kAtOnce];
      poll<Word>(got, tag, wanted, [&](int i) { return from + i * kStride; });
      MLP_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        if (wanted(i)) storePacked(ctx.head().weights(-1) + at + i * kStride, got[i]);
      }
    }
  }

 private:
  __device__ int own() const { return ctx.layout.columnsPerBlock; }
  __device__ int first() const { return (ctx.layout.blocks - 1 - blockIdx.x) * own(); }

  // Columns over the batch: the block's hidden deltas, its hidden activations, every output delta, and ones.
  __device__ float* gathered(int column) const {
    return ctx.shared + ctx.layout.columnsAt + column * ctx.layout.columnPitch();
  }
  __device__ float* ones() const { return gathered(2 * own() + ctx.layout.head.outputPitch); }

  // Output -1 stands for the hidden unit's own bias.
  __device__ int parameterOf(int output, int column) const {
    if (output < 0) return ctx.model.first.biasOf(column);
    return column == ctx.layout.head.units ? ctx.model.last.biasOf(output)
                                           : ctx.model.last.weight(column, output);
  }

  __device__ void publishHead(int output, int local, float value, uint32_t tag) const {
    publish(ctx.published() + ((output + 1) * ctx.layout.head.pitch + first() + local),
            Packed<float, 1>{{value}}, tag);
  }

  template <class Visit>
  __device__ __forceinline__ void eachOwned(Visit visit) const {
    MLP_NO_UNROLL
    for (unsigned i = groupThread(); i < unsigned((ctx.model.last.outputs + 1) * own()); i += kWarpgroup) {
      const int local = i % own();
      if (first() + local < ctx.layout.head.pitch)
        visit(int(i / own()) - 1, local, ctx.shared + ctx.layout.ownedAt + 3 * i);
    }
  }

  // A thread polls for one row. Rows past the batch's end, and columns past the last unit, become zeros.
  __device__ __forceinline__ void pollBatch(int rows, uint32_t tag) const {
    constexpr int kAtOnce = Config::kColumnsAtOnce / kCount;
    const Layout& layout = ctx.layout;
    const int columns = 2 * own() + layout.head.outputPitch;
    MLP_NO_UNROLL
    for (int row = groupThread(); row < layout.rowPitch; row += kWarpgroup) {
      const int units = row < rows ? layout.head.units - first() : 0;
      const int outputs = row < rows ? ctx.model.last.outputs : 0;
      const Word* deltas = ctx.hiddenDeltas(row, first());
      const Word* values = ctx.hiddenValues(row, first());
      const Word* outputDeltas = ctx.outputDeltas(row, 0);
      MLP_NO_UNROLL
      for (int start = 0; start < columns; start += kAtOnce * kCount) {
        const auto part = [&](int i) {
          return int(start + i * kCount >= own()) + int(start + i * kCount >= 2 * own());
        };
        const auto within = [&](int i) { return start + i * kCount - part(i) * own(); };
        const auto wanted = [&](int i) { return within(i) < (part(i) < 2 ? units : outputs); };
        const auto address = [&](int i) {
          return (part(i) == 0   ? deltas
                  : part(i) == 1 ? values
                                 : outputDeltas) +
                 (within(i) / 4 * 4 * layout.rowPitch + within(i) % 4);
        };
        Packed<float, kCount> got[kAtOnce];
        poll<Word>(got, tag, wanted, address);
        MLP_UNROLL
        for (int n = 0; n < kAtOnce * kCount; ++n) {
          if (start + n / kCount * kCount < columns) gathered(start + n)[row] = got[n / kCount][n % kCount];
        }
      }
    }
  }
};

}  // namespace mlp::persistent::generic
