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
          const SmoothUnit result = smoothUnit(ctx.all.activation, values[i]);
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

  __device__ __forceinline__ void sendBack() const {
    const float scale = ctx.step().dropout.scale;
    eachRow<T>([&](int row, Quad& deltas) MLP_INLINE_LAMBDA {
      const Quad slopes = loadQuad(sharedAt<T>(op.slopes.offset(row, 0)) + col);
      MLP_UNROLL
      for (int i = 0; i < 4; ++i)
        deltas[i] =
            slopes[i] == 0 ? 0.0F : exact::mul(exact::mul(deltas[i], scale), isRelu() ? 1.0F : slopes[i]);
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

  // change(row, sums) makes the result, which is stored as Elements.
  template <class Element, class Change>
  __device__ __forceinline__ void eachRow(Change change) const {
    const Publisher out(ctx, op.published, 0, col * int(sizeof(Element)));
    int row = readyNow(op.grid.row(threadFromLastWarp()));
    awaitOperands();
    MLP_NO_UNROLL
    for (; row < ctx.rows; row += op.grid.rowStep) {
      Quad sums = addSplits<4>(op.sums, op.sums.first.offset(row, 4 * col));
      change(row, sums);
      passOn<Element>(row, sums, op.result, out);
    }
  }

  template <class Element, class Change>
  __device__ __forceinline__ void forward(Change change) const {
    eachRow<Element>([&](int row, Quad& sums) MLP_INLINE_LAMBDA {
      const Quad bias = loadQuad(sharedAt<float>(op.biasAt) + col);
      MLP_UNROLL
      for (int i = 0; i < 4; ++i) sums[i] += bias[i];
      change(row, sums);
    });
  }
};

}  // namespace mlp::persistent::generic
