// The tensor operation as plain loops on the CPU, in the order of long_sum.h.
#pragma once

#include <algorithm>
#include <vector>

#include "base/isa.h"
#include "base/threads.h"
#include "tensor_op_plan.h"

namespace mlp::tensor::host {

constexpr int kMapRun = 16384;  // outputs to a task
constexpr int kColumns = 32;    // outputs that are reduced side by side

// Calls task(first, count, chunk) for runs of up to `width` outputs that lie along the innermost kept loop.
template <class Task>
void forEachRun(ThreadPool* threads, const Loops& loops, int width, const Task& task) {
  const int64_t line = loops.kept.at[0];
  const int64_t runsPerLine = ceilDiv(line, width);
  const int64_t runs = loops.outputs() / line * runsPerLine;
  const int64_t all = runs * loops.chunks();
  const int shares =
      int(std::min(all, threads == nullptr ? 1 : loops.outputs() * loops.terms() / kMapRun + 1));
  const auto share = [&](int index) {
    runWithFma([&]() MLP_INLINE_LAMBDA {
      const int64_t each = ceilDiv(all, shares);
      for (int64_t i = each * index; i < std::min(all, each * (index + 1)); ++i) {
        const int64_t first = i % runsPerLine * width;
        task(loops.kept.place(i % runs / runsPerLine * line + first),
             int(std::min<int64_t>(width, line - first)), i / runs);
      }
    });
  };
  if (threads == nullptr) return share(0);
  threads->forEach(shares, share);
}

template <class Function, class T, class... In>
MLP_INLINE void mapRun(int count, Function function, Output<T> out, T* first, Operand<In>... in) {
  for (int i = 0; i < count; ++i)
    out.store(first[i * out.kept.at[0]], T(function(T(in.data[i * in.kept.at[0]])...)));
}

template <class Function, class T, class... In>
void map(ThreadPool* threads, const Loops& loops, Function function, const Output<T>& out,
         const Operand<In>&... in) {
  if (loops.outputs() == 0) return;
  forEachRun(threads, loops, kMapRun, [&](const Nest<kKept>& first, int count, int64_t) MLP_INLINE_LAMBDA {
    mapRun(count, function, out, &out[first], in.of(first)...);
  });
}

// One chunk of one output whose terms lie along a single loop.
template <class T, class Reduction, class Function, class... In>
MLP_INLINE T reduceAlong(int64_t begin, int terms, Reduction reduction, Function function,
                         Operand<In>... in) {
  T lanes[kLanes];
  std::fill_n(lanes, kLanes, Reduction::template start<T>());
  for (int done = 0; done < terms; done += kLanes, begin += kLanes) {
    const int count = std::min(terms - done, kLanes);
    for (int lane = 0; lane < count; ++lane) {
      lanes[lane] = reduction(lanes[lane], T(function(T(in.data[(begin + lane) * in.reduced.at[0]])...)));
    }
  }
  return foldLanes(reduction, lanes, std::min(terms, kLanes), 1);
}

// One chunk of `count` neighbouring outputs, so that a column sum reads along rows. The results are
// left in the first `count` entries of `lanes`.
template <class T, class Reduction, class Function, class... In>
MLP_INLINE void reduceAcross(const Loops& loops, int64_t begin, int terms, int count, T* __restrict lanes,
                             Reduction reduction, Function function, Operand<In>... in) {
  const int used = std::clamp(terms, 1, kLanes);
  std::fill_n(lanes, used * kColumns, Reduction::template start<T>());
  for (int term = 0; term < terms; ++term) {
    [[maybe_unused]] const Nest<kReduced> where = loops.reduced.place(begin + term);
    T* lane = lanes + ptrdiff_t(term % kLanes) * kColumns;
    for (int i = 0; i < count; ++i)
      lane[i] = reduction(lane[i], T(function(T((&in[where])[i * in.kept.at[0]])...)));
  }
  for (int i = 0; i < count; ++i) foldLanes(reduction, lanes + i, used, kColumns);
}

template <class Reduction, class Function, class T, class... In>
void reduceRound(ThreadPool* threads, const Loops& loops, Reduction reduction, Function function,
                 const Output<T>& out, const Operand<In>&... in) {
  const bool along = loops.reduced.at[1] == 1 && loops.terms() >= kLanes &&
                     (loops.outputs() == 1 || ((std::abs(in.reduced.at[0]) <= 1) && ...));
  const auto task = [&](const Nest<kKept>& first, int count, int64_t chunk) MLP_INLINE_LAMBDA {
    const int64_t begin = chunk * kChunk;
    const int terms = int(std::min<int64_t>(kChunk, loops.terms() - begin));
    T* results = &out[first] + chunk;
    if (along) return out.store(*results, reduceAlong<T>(begin, terms, reduction, function, in.of(first)...));
    T lanes[kLanes * kColumns];
    reduceAcross(loops, begin, terms, count, lanes, reduction, function, in.of(first)...);
    for (int i = 0; i < count; ++i) out.store(results[i * out.kept.at[0]], lanes[i]);
  };
  forEachRun(threads, loops, along ? 1 : kColumns, task);
}

template <class Reduction, class Function, class T, class... In>
void reduce(ThreadPool* threads, const Loops& loops, Reduction reduction, Function function,
            const Output<T>& out, const Operand<In>&... in) {
  std::vector<T> scratch(loops.scratchCount());
  const auto round = [&](const Loops& now, auto... rest) { reduceRound(threads, now, reduction, rest...); };
  reduceInRounds(round, loops, scratch.data(), function, out, in...);
}

}  // namespace mlp::tensor::host

namespace mlp {

// The operations of tensor_op.h, on host memory.
class HostTensorOps {
 public:
  // On the calling thread, so it may be used inside a ThreadPool task.
  HostTensorOps() = default;

  // Spread over a pool that is idle.
  explicit HostTensorOps(ThreadPool& threads) : threads_(&threads) {}

  template <class Out, class Function, class... In>
  void map(const Out& out, Function function, const Tensor<In>&... in) const {
    const auto target = blended(out);
    const tensor::Plan plan = tensor::planMap(target, in...);
    tensor::host::map(threads_, plan.loops(), function, plan.output(target), plan.input(in)...);
  }

  template <class Reduction, class Out, class Function, class... In>
  void reduce(Reduction reduction, const Out& out, Function function, const Tensor<In>&... in) const {
    const auto target = blended(out);
    const tensor::Plan plan = tensor::planReduce(target, in...);
    tensor::host::reduce(threads_, plan.loops(), reduction, function, plan.output(target), plan.input(in)...);
  }

  template <class Out, class Function, class... In>
  void sum(const Out& out, Function function, const Tensor<In>&... in) const {
    reduce(op::Sum(), out, function, in...);
  }

 private:
  ThreadPool* threads_ = nullptr;
};

}  // namespace mlp
