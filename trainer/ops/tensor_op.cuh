// The kernels of the tensor operation. The order of a reduction is set out in long_sum.h.
#pragma once

#include "../device/kernel_code.h"
#include "tensor_op_plan.h"

namespace mlp::strided {

using tensor::kChunk, tensor::kKept, tensor::kLanes, tensor::Loops, tensor::Nest, tensor::Operand,
    tensor::Output;

constexpr int kThreads = 256;
constexpr int kMapPacks = 2;                  // loads in flight for each input, in a flat map
constexpr int kLanesPerThread = kLanes / 32;  // a warp reduces one chunk
constexpr int kRowsInFlight = 4;              // of kLanes terms each

// Neighbouring values that move in one instruction, or in two if they are over 16 bytes.
template <class T, int kWidth>
struct alignas(sizeof(T) * kWidth < 16 ? sizeof(T) * kWidth : 16) Pack {
  T at[kWidth];
};

template <int kWidth, class T>
__host__ __device__ __forceinline__ bool startsPack(const T* data) {
  return reinterpret_cast<uintptr_t>(data) % alignof(Pack<T, kWidth>) == 0;
}

template <class T, int kWidth, int kCount>
struct Packs {
  Pack<T, kWidth> packs[kCount];
};

// kCount packs, `spacing` values apart. Loading all before using any is what keeps the memory busy.
template <int kWidth, int kCount, class T>
__device__ __forceinline__ Packs<T, kWidth, kCount> loadPacks(const T* first, int spacing) {
  Packs<T, kWidth, kCount> loaded;
  MLP_UNROLL
  for (int p = 0; p < kCount; ++p) {
    loaded.packs[p] = *reinterpret_cast<const Pack<T, kWidth>*>(first + ptrdiff_t(p) * spacing);
  }
  return loaded;
}

template <class T, int kWidth, int kCount, class Function, class... Loaded>
__device__ __forceinline__ Packs<T, kWidth, kCount> applyToPacks(Function function, const Loaded&... in) {
  Packs<T, kWidth, kCount> results;
  MLP_UNROLL
  for (int i = 0; i < kCount * kWidth; ++i) {
    results.packs[i / kWidth].at[i % kWidth] = T(function(T(in.packs[i / kWidth].at[i % kWidth])...));
  }
  return results;
}

template <class T>
constexpr int kMapWidth = 16 / sizeof(T);
template <class T>
constexpr int kMapTile = kThreads* kMapPacks* kMapWidth<T>;

// Element-wise work on whole tiles of dense, aligned arrays.
//
// A block owns a tile, and a warp reads 512 neighbouring bytes at a time. The output may be one of the
// inputs, since a thread reads all its values before it writes any.
template <class Function, class T, class... In>
__global__ void __launch_bounds__(kThreads) mapFlat(Function function, Output<T> out, const In*... in) {
  constexpr int kWidth = kMapWidth<T>;
  constexpr int kSpacing = kThreads * kWidth;
  const int64_t first = int64_t(blockIdx.x) * kMapTile<T> + int64_t(threadIdx.x) * kWidth;
  Packs<T, kWidth, kMapPacks> old{};
  if (out.beta != 0) old = loadPacks<kWidth, kMapPacks>(out.data + first, kSpacing);
  auto results =
      applyToPacks<T, kWidth, kMapPacks>(function, loadPacks<kWidth, kMapPacks>(in + first, kSpacing)...);
  MLP_UNROLL
  for (int p = 0; p < kMapPacks; ++p) {
    Pack<T, kWidth>& pack = results.packs[p];
    MLP_UNROLL
    for (int i = 0; i < kWidth; ++i) pack.at[i] = out.blend(old.packs[p].at[i], pack.at[i]);
    *reinterpret_cast<Pack<T, kWidth>*>(out.data + first + ptrdiff_t(p) * kSpacing) = pack;
  }
}

// Element-wise work with any strides, from output number `first` on. One thread owns one output.
template <class Function, class T, class... In>
__global__ void __launch_bounds__(kThreads)
    mapStrided(Loops loops, int64_t first, Function function, Output<T> out, Operand<In>... in) {
  const int64_t index = first + int64_t(blockIdx.x) * kThreads + threadIdx.x;
  if (index >= loops.outputs()) return;
  const Nest<kKept> where = loops.kept.place(index);
  out.store(out[where], T(function(T(in[where])...)));
}

// Terms begin .. end - 1 of one output, by one warp. Each thread keeps four neighbouring lanes, so one
// 16-byte load feeds them all. Only the warp's first thread gets the result.
template <class T, class Reduction, class Function, class... In>
__device__ __forceinline__ T reduceInWarp(const Loops& loops, int64_t begin, int64_t end, Reduction reduction,
                                          Function function, Operand<In>... in) {
  constexpr int kWidth = kLanesPerThread;
  constexpr int kStride = kRowsInFlight * kLanes;
  const int mine = int(threadIdx.x % 32) * kWidth;
  T lanes[kWidth];
  MLP_UNROLL
  for (T& lane : lanes) lane = Reduction::template start<T>();

  if (loops.reduced.at[1] == 1 && ((in.reduced.at[0] == 1 && startsPack<kWidth>(in.data)) && ...)) {
    for (; begin + kStride <= end; begin += kStride) {
      const auto terms = applyToPacks<T, kWidth, kRowsInFlight>(
          function, loadPacks<kWidth, kRowsInFlight>(in.data + begin + mine, kLanes)...);
      MLP_UNROLL
      for (int i = 0; i < kRowsInFlight * kWidth; ++i) {
        lanes[i % kWidth] = reduction(lanes[i % kWidth], terms.packs[i / kWidth].at[i % kWidth]);
      }
    }
  }
  for (begin += mine; begin < end; begin += kLanes) {
    T terms[kWidth];
    MLP_UNROLL
    for (int i = 0; i < kWidth; ++i) {  // reading the last term again spares a branch between the loads
      [[maybe_unused]] const auto where = loops.reduced.place(lesser(begin + i, end - 1));
      terms[i] = T(function(T(in[where])...));
    }
    MLP_UNROLL
    for (int i = 0; i < kWidth; ++i) lanes[i] = begin + i < end ? reduction(lanes[i], terms[i]) : lanes[i];
  }

  T result = reduction(reduction(lanes[0], lanes[1]), reduction(lanes[2], lanes[3]));
  for (int distance = 1; distance < 32; distance *= 2) {
    result = reduction(result, __shfl_xor_sync(~0U, result, distance));
  }
  return result;
}

// One round of a reduction. One warp owns one chunk of one output.
//
// Neighbouring warps take neighbouring outputs, so in a column sum they share what they load.
template <class Reduction, class Function, class T, class... In>
__global__ void __launch_bounds__(kThreads)
    reduceChunks(Loops loops, Reduction reduction, Function function, Output<T> out, Operand<In>... in) {
  const int64_t warp = (int64_t(blockIdx.x) * kThreads + threadIdx.x) / 32;
  const int64_t chunk = warp / loops.outputs();
  if (chunk >= loops.chunks()) return;
  const Nest<kKept> where = loops.kept.place(warp - chunk * loops.outputs());
  const int64_t end = lesser((chunk + 1) * kChunk, loops.terms());
  const T result = reduceInWarp<T>(loops, chunk * kChunk, end, reduction, function, in.of(where)...);
  if (threadIdx.x % 32 == 0) out.store((&out[where])[chunk], result);
}

template <class Function, class T, class... In>
void map(const Loops& loops, Function function, const Output<T>& out, const Operand<const In>&... in) {
  const auto dense = [](const auto& operand) {
    return operand.kept.at[0] == 1 && startsPack<kMapWidth<T>>(operand.data);
  };
  // The remainder of a flat map costs a second launch, which only a long one repays.
  const int64_t count = loops.outputs();
  const bool flat = count == loops.kept.at[0] && dense(out) && (dense(in) && ...) &&
                    (count % kMapTile<T> == 0 || count > 128 * kMapTile<T>);
  const int64_t tiles = flat ? count / kMapTile<T> : 0;
  const int64_t done = tiles * kMapTile<T>;
  if (tiles > 0) LAUNCH(mapFlat, unsigned(tiles), kThreads, function, out, in.data...);
  if (done < count) {
    LAUNCH(mapStrided, unsigned(ceilDiv(count - done, kThreads)), kThreads, loops, done, function, out,
           in...);
  }
}

template <class Reduction>
struct Round {
  template <class Function, class T, class... In>
  void operator()(const Loops& loops, Function function, const Output<T>& out,
                  const Operand<In>&... in) const {
    const int64_t blocks = ceilDiv(loops.outputs() * loops.chunks(), kThreads / 32);
    LAUNCH(reduceChunks, unsigned(blocks), kThreads, loops, Reduction(), function, out, in...);
  }
};

// `scratch` holds loops.scratchCount() values.
template <class Reduction, class Function, class T, class... In>
void reduce(const Loops& loops, T* scratch, Reduction /*reduction*/, Function function, const Output<T>& out,
            const Operand<In>&... in) {
  tensor::reduceInRounds(Round<Reduction>(), loops, scratch, function, out, in...);
}

}  // namespace mlp::strided
