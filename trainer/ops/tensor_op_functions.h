// The functions and reductions that the tensor operation applies. A new function is any struct like
// these. Its arguments arrive converted to the output's type.
#pragma once

#include "activation.h"
#include "optimizer.h"

namespace mlp::op {

// With no inputs and alpha = x, this fills the output with x.
struct One {
  MLP_HOST_DEVICE int operator()() const { return 1; }
};

struct Copy {
  template <class T>
  MLP_HOST_DEVICE T operator()(T x) const {
    return x;
  }
};

struct Square {
  template <class T>
  MLP_HOST_DEVICE T operator()(T x) const {
    return exact::mul(x, x);
  }
};

struct SquaredDifference {
  template <class T>
  MLP_HOST_DEVICE T operator()(T a, T b) const {
    return exact::mul(a - b, a - b);
  }
};

struct Equal {
  template <class T>
  MLP_HOST_DEVICE T operator()(T a, T b) const {
    return a == b ? T(1) : T(0);
  }
};

struct Activate {
  Activation activation;

  template <class T>
  MLP_HOST_DEVICE T operator()(T z) const {
    return activate(activation, z);
  }
};

struct ActivateBackward {
  Activation activation;

  template <class T>
  MLP_HOST_DEVICE T operator()(T z, T gradient) const {
    return activateBackward(activation, z, gradient);
  }
};

struct Clip {
  template <class T>
  MLP_HOST_DEVICE T operator()(T gradient, T sumOfSquares, T limit) const {
    return exact::mul(gradient, clipFactor(sumOfSquares, limit));
  }
};

// A reduction of no terms gives its start. Min and Max keep a NaN, as a sum does.
struct Sum {
  template <class T>
  MLP_HOST_DEVICE static T start() {
    return 0;
  }
  template <class T>
  MLP_HOST_DEVICE T operator()(T a, T b) const {
    return a + b;
  }
};

struct Min {
  template <class T>
  MLP_HOST_DEVICE static T start() {
    return exact::infinity<T>();
  }
  template <class T>
  MLP_HOST_DEVICE T operator()(T a, T b) const {
    return b < a || b != b ? b : a;
  }
};

struct Max {
  template <class T>
  MLP_HOST_DEVICE static T start() {
    return -exact::infinity<T>();
  }
  template <class T>
  MLP_HOST_DEVICE T operator()(T a, T b) const {
    return b > a || b != b ? b : a;
  }
};

}  // namespace mlp::op
