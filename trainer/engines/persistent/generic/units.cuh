// A layer's units, once its product has left their sums in shared memory. A thread takes a quad at a time.
//
// Forward, a hidden unit leaves its value and its slope, both zero if it was dropped. Backward then needs
// only the slope. ReLU's value serves as its slope too: what counts is whether it is zero.
#pragma once

#include "../common/smooth_unit.cuh"
#include "exchange.cuh"

namespace mlp::persistent::generic {

template <class T>
struct UnitPass {
  const BlockContext<T>& ctx;
  const Units op;
  const int col = 4 * op.grid.col(threadFromLastWarp());

  // With no dropout.
  __device__ __forceinline__ void rectify() const {
    forward<T>([](int /*row*/, Quad& sums) MLP_INLINE_LAMBDA {
      MLP_UNROLL
      for (float& sum : sums.at) sum = relu(sum);
    });
  }

  __device__ __forceinline__ void passLogits() const {
    forward<float>([](int /*row*/, Quad& /*sums*/) {});
  }

  __device__ __forceinline__ void activate() const {
    const Dropout<float> dropout = ctx.step().dropout;
    const Publisher slopesOut(ctx, {op.publishedSlopesAt, op.published.pitch}, 0, col * int(sizeof(T)));
    const int unit = op.firstUnit + col;
    forward<T>([&](int row, Quad& values) MLP_INLINE_LAMBDA {
      Quad scales{{1, 1, 1, 1}};  // zero for a unit that is silent
      if (dropout.active()) {
        MLP_UNROLL
        for (int i = 0; i < 4; ++i)
          scales[i] = dropout.drops(op.layer, ctx.top + row, unit, i) ? 0.0F : dropout.scale;
      }
      if (isRelu()) {
        MLP_UNROLL
        for (float& value : values.at) value = relu(value);
      } else {
        Quad slopes;
        MLP_UNROLL
        for (int i = 0; i < 4; ++i) {
          const Activated<float> result = smoothUnit(ctx.all.activation, values[i]);
          if (unit + i >= op.units) scales[i] = 0;  // padding must stay zero
          values[i] = result.value;
          slopes[i] = scales[i] == 0 ? 0.0F : result.slope;
        }
        passOn<T>(row, slopes, op.slopes, slopesOut);
      }
      MLP_UNROLL
      for (int i = 0; i < 4; ++i) values[i] = scales[i] == 0 ? 0.0F : exact::mul(values[i], scales[i]);
    });
  }

  // Takes the sums of dY·Wᵀ back through the dropout and the activation.
  __device__ __forceinline__ void activateBackward() const {
    awaitOperands();
    backward([&](int row) MLP_INLINE_LAMBDA { return sumsOf(row); });
  }

  // The same from a float32 layer of up to four outputs. Its dY·Wᵀ is too short to be an operation of its
  // own, so a thread holds its four units' weights in registers, and multiplies here.
  __device__ __forceinline__ void narrowBackward() const {
    awaitOperands();
    Quad weights[4];
    MLP_UNROLL
    for (int i = 0; i < 4; ++i) weights[i] = sharedAt<Quad>(op.weightsAt)[col + i];
    backward([&](int row) MLP_INLINE_LAMBDA {
      const Quad deltas = *sharedAt<Quad>(op.outputDeltas.offset(row, 0));
      Quad sums{};
      MLP_UNROLL
      for (int n = 0; n < 16; ++n) {
        const int output = n / 4, unit = n % 4;
        sums[unit] = exact::fma(deltas[output], weights[unit][output], sums[unit]);
      }
      return sums;
    });
  }

 private:
  __device__ bool isRelu() const { return ctx.all.activation == Activation::kRelu; }

  template <class Element>
  __device__ __forceinline__ void passOn(int row, const Quad& values, Place tile,
                                         const Publisher& out) const {
    const int byte = col * int(sizeof(Element));
    out.publish(row, 0, toWords<Element>(values));
    if (tile.exists()) storePacked(sharedAt<uint32_t>(tile.offset(row, byte)), toWords<Element>(values));
  }

  __device__ Quad sumsOf(int row) const { return addSplits<4>(op.sums, op.sums.first.offset(row, 4 * col)); }

  // Stores resultOf(row) as Elements.
  template <class Element, class ResultOf>
  __device__ __forceinline__ void eachRow(ResultOf resultOf) const {
    const Publisher out(ctx, op.published, 0, col * int(sizeof(Element)));
    MLP_NO_UNROLL
    for (int row = op.grid.row(threadFromLastWarp()); row < ctx.rows; row += op.grid.rowStep)
      passOn<Element>(row, resultOf(row), op.result, out);
  }

  template <class Element, class Change>
  __device__ __forceinline__ void forward(Change change) const {
    awaitOperands();
    const Quad bias = loadQuad(sharedAt<float>(op.biasAt) + col);
    eachRow<Element>([&](int row) MLP_INLINE_LAMBDA {
      Quad sums = sumsOf(row);
      MLP_UNROLL
      for (int i = 0; i < 4; ++i) sums[i] += bias[i];
      change(row, sums);
      return sums;
    });
  }

  template <class SumsOf>
  __device__ __forceinline__ void backward(SumsOf sums) const {
    const float scale = ctx.step().dropout.scale;
    eachRow<T>([&](int row) MLP_INLINE_LAMBDA {
      const Quad slopes = loadQuad(sharedAt<T>(op.slopes.offset(row, 0)) + col);
      Quad deltas = sums(row);
      MLP_UNROLL
      for (int i = 0; i < 4; ++i)
        deltas[i] =
            slopes[i] == 0 ? 0.0F : exact::mul(exact::mul(deltas[i], scale), isRelu() ? 1.0F : slopes[i]);
      return deltas;
    });
  }
};

}  // namespace mlp::persistent::generic
