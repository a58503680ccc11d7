// Turns the shapes of a tensor operation into loops, and fixes the order of its reductions.
//
// The terms of one output are numbered in row-major order, and reduced as long_sum.h says.
#pragma once

#include <initializer_list>

#include "long_sum.h"
#include "tensor.h"
#include "tensor_op_functions.h"

namespace mlp {

// An output, and the alpha and beta of out = beta out + alpha result.
template <class T>
struct Blended {
  Tensor<T> out;
  T alpha;
  T beta;
};

template <class T>
Blended<T> blended(const Tensor<T>& out, double alpha = 1, double beta = 0) {
  return {out, T(alpha), T(beta)};
}

template <class T>
Blended<T> blended(const Blended<T>& out) {
  return out;
}

namespace tensor {

constexpr int kKept = 4;
constexpr int kReduced = 2;

// A nest of loops, the innermost first: their lengths, a place in them, or an operand's strides.
template <int kDepth>
struct Nest {
  int64_t at[kDepth];

  MLP_HOST_DEVICE int64_t product() const {
    int64_t all = 1;
    MLP_UNROLL
    for (int level = 0; level < kDepth; ++level) all *= at[level];
    return all;
  }

  // Where turn number `index` of these loops is. Most levels are unused, and cost no division.
  MLP_HOST_DEVICE Nest place(int64_t index) const {
    Nest where{};
    MLP_UNROLL
    for (int level = 0; level < kDepth; ++level) {
      const int64_t outer = level + 1 == kDepth || index < at[level] ? 0 : index / at[level];
      where.at[level] = index - outer * at[level];
      index = outer;
    }
    return where;
  }

  MLP_HOST_DEVICE int64_t dot(const Nest& other) const {
    int64_t sum = 0;
    MLP_UNROLL
    for (int level = 0; level < kDepth; ++level) sum += at[level] * other.at[level];
    return sum;
  }
};

template <class T>
struct Operand {
  T* data;
  Nest<kKept> kept;
  Nest<kReduced> reduced;

  // The terms of one output.
  MLP_HOST_DEVICE Operand of(const Nest<kKept>& output) const {
    return {data + kept.dot(output), kept, reduced};
  }
  MLP_HOST_DEVICE T& operator[](const Nest<kKept>& output) const { return data[kept.dot(output)]; }
  MLP_HOST_DEVICE T& operator[](const Nest<kReduced>& term) const { return data[reduced.dot(term)]; }
};

template <class T>
struct Output : Operand<T> {
  T alpha;
  T beta;

  // With beta 0, `old` is not read: it may hold anything, even NaN.
  MLP_HOST_DEVICE T blend(const T& old, T result) const {
    return beta == 0 ? exact::mul(alpha, result) : exact::fma(beta, old, exact::mul(alpha, result));
  }
  MLP_HOST_DEVICE void store(T& place, T result) const { place = blend(place, result); }
};

struct Loops {
  Nest<kKept> kept{{1, 1, 1, 1}};
  Nest<kReduced> reduced{{1, 1}};

  MLP_HOST_DEVICE int64_t outputs() const { return kept.product(); }
  MLP_HOST_DEVICE int64_t terms() const { return reduced.product(); }
  MLP_HOST_DEVICE int64_t chunks() const { return greater(ceilDiv(terms(), kChunk), int64_t(1)); }

  // The next round of a long reduction, whose terms are this round's chunks.
  Loops nextRound() const { return {kept, {{chunks(), 1}}}; }

  // That round's input: each output's chunk results, side by side.
  template <class T>
  Operand<T> partials(T* scratch) const {
    Operand<T> all{scratch, {{chunks()}}, {{1, 0}}};
    for (int level = 1; level < kKept; ++level)
      all.kept.at[level] = all.kept.at[level - 1] * kept.at[level - 1];
    return all;
  }

  // Values of scratch for this round and all later ones.
  int64_t scratchCount() const {
    return chunks() == 1 ? 0 : outputs() * chunks() + nextRound().scratchCount();
  }
};

// Broadcasts the tensors against each other. An axis that the output lacks, or has only one of, is
// reduced. Neighbouring axes that every tensor walks evenly become one loop.
class Plan {
 public:
  template <class T, class... In>
  explicit Plan(const Tensor<T>& out, const Tensor<In>&... in) {
    arrange({Geometry(out), Geometry(in)...});
  }

  const Loops& loops() const { return loops_; }

  template <class T>
  Operand<const T> input(const Tensor<T>& tensor) const {
    return operand<const T>(tensor.data, Geometry(tensor));
  }

  template <class T>
  Output<T> output(const Blended<T>& target) const {
    return {operand(target.out.data, Geometry(target.out)), target.alpha, target.beta};
  }

 private:
  struct Geometry {
    Axes shape;
    Axes strides;

    template <class T>
    explicit Geometry(const Tensor<T>& tensor) : shape(tensor.shape), strides(tensor.strides) {}

    int64_t size(int axis) const { return shape.fromEnd(axis, 1); }
    int64_t stride(int axis) const { return size(axis) == 1 ? 0 : strides.fromEnd(axis, 0); }
  };
  using Geometries = std::initializer_list<Geometry>;

  // The axis whose stride each loop takes.
  template <int kDepth>
  struct Sources {
    int axes[kDepth] = {};
    int used = 0;

    bool add(Nest<kDepth>& lengths, int axis, int64_t size, Geometries all) {
      bool continues = used > 0;
      for (const Geometry& tensor : all) {
        continues = continues && tensor.stride(axis) == tensor.stride(axes[used - 1]) * lengths.at[used - 1];
      }
      if (!continues) {
        if (used == kDepth) return false;
        axes[used++] = axis;
      }
      lengths.at[used - 1] *= size;
      return true;
    }

    Nest<kDepth> strides(const Geometry& tensor) const {
      Nest<kDepth> steps{};
      for (int level = 0; level < used; ++level) steps.at[level] = tensor.stride(axes[level]);
      return steps;
    }
  };

  static Error refusal(Geometries all, const std::string& cause) {
    std::string shapes;
    for (const Geometry& tensor : all) shapes += " " + tensor.shape.text();
    return badUsage("a tensor operation on the shapes" + shapes + " " + cause);
  }

  void arrange(Geometries all) {
    for (int axis = 0; axis < kTensorAxes; ++axis) {
      int64_t size = 1;
      for (const Geometry& tensor : all) {
        if (tensor.size(axis) == 1) continue;
        if (size != 1 && size != tensor.size(axis)) throw refusal(all, "cannot broadcast them");
        size = tensor.size(axis);
      }
      if (size == 1) continue;
      const bool fits = all.begin()->size(axis) == size ? kept_.add(loops_.kept, axis, size, all)
                                                        : reduced_.add(loops_.reduced, axis, size, all);
      if (!fits) throw refusal(all, format("needs over %d kept or %d reduced dimensions", kKept, kReduced));
    }
  }

  template <class T>
  Operand<T> operand(T* data, const Geometry& tensor) const {
    return {data, kept_.strides(tensor), reduced_.strides(tensor)};
  }

  Loops loops_;
  Sources<kKept> kept_;
  Sources<kReduced> reduced_;
};

// Runs a reduction in rounds. round(loops, function, out, inputs...) must store the result of an
// output's chunk c at c places past that output.
template <class Round, class Function, class T, class... In>
void reduceInRounds(Round round, const Loops& loops, T* scratch, Function function, const Output<T>& out,
                    const Operand<In>&... in) {
  if (loops.outputs() == 0) return;
  if (loops.chunks() == 1) return round(loops, function, out, in...);
  round(loops, function, Output<T>{loops.partials(scratch), 1, 0}, in...);
  reduceInRounds(round, loops.nextRound(), scratch + loops.outputs() * loops.chunks(), op::Copy(), out,
                 loops.partials<const T>(scratch));
}

template <class T, class... In>
Plan planReduce(const Blended<T>& target, const Tensor<In>&... in) {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>, "the output is float or double");
  static_assert(sizeof...(In) <= 3, "there are at most three inputs");
  return Plan(target.out, in...);
}

template <class T, class... In>
Plan planMap(const Blended<T>& target, const Tensor<In>&... in) {
  const Plan plan = planReduce(target, in...);
  if (plan.loops().terms() == 1) return plan;
  throw badUsage("the output of an element-wise tensor operation is too small: " + target.out.shape.text());
}

}  // namespace tensor
}  // namespace mlp
