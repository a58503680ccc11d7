// One call of a learner's kernel, made where nothing that it does wrong can hide.
//
// Each operand is copied from the host into a buffer of its exact size, between guard zones. Outputs
// start as NaN. Afterwards the guards and the inputs must be as they were.
#pragma once

#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "guarded_buffer.h"
#include "compare.h"
#include "../capstone.h"

namespace mlp::course {

// What the audits of all kernels share.
struct Audit {
  Device& device;
  Kernels kernels;
  RecipeFacts recipe;
  std::function<void(const std::string&)>
      running;                  // told what is to blame if the process now crashes or hangs
  double operandError = 0;      // what tensor cores may lose of a product, where they are allowed
  TensorNames names{};          // of host arrays, for messages
  std::vector<size_t> skews{};  // for each operand, how many elements it is out of alignment

  std::string nameOf(const void* array, const char* fallback) const {
    const auto found = names.find(array);
    return found != names.end() ? found->second : fallback;
  }
};

// A mistake, and the values that a kernel with that mistake would give.
struct Suspect {
  std::string cause;
  std::function<Array2d()> values;
};

// What to say of a wrong tensor.
struct Diagnosis {
  std::vector<Suspect> suspects;  // the first that fits every entry is named
  std::string ifNotFinite;
  std::string toCheck;                        // if none does
  std::vector<Suspect> fates{};               // what may have become of single entries
  std::function<std::string()> experiment{};  // runs the kernel on inputs that show more
  bool isOfProduct = false;                   // whose grid has two sides even for one row
};

class KernelCall {
 public:
  KernelCall(const Audit& audit, const std::string& kernel, const char* section, const std::string& job)
      : audit_(audit), title_(kernel + " (" + placeOf(section) + "), computing " + job) {}

  template <class T>
  const T* input(const std::string& name, const T* host, size_t count) {
    const std::vector<T> values(host, host + count);
    const auto buffer = guarded<T>(name, count);
    buffer->write(values);
    afterwards_.emplace_back([this, name, values, buffer] {
      if (std::memcmp(buffer->read().data(), values.data(), values.size() * sizeof(T)) == 0) return;
      throw wrong("\n  it changed its input " + name + "\n  likely cause: a store through the wrong pointer");
    });
    return buffer->data();
  }

  Matrix<const float> input(const std::string& name, Matrix<const float> host) {
    return {input(name, host.data, host.size()), host.rows, host.cols};
  }

  // An operand that the kernel changes in place. `host` gets the result.
  Matrix<float> changed(const std::string& name, Matrix<float> host) {
    const auto buffer = guarded<float>(name, host.size());
    const std::vector<float> before(host.data, host.data + host.size());
    prepare_.emplace_back([buffer, before](float /*filling*/) { buffer->write(before); });
    return readBack(buffer, host);
  }

  Matrix<float> output(const std::string& name, Matrix<float> host) {
    const auto buffer = guarded<float>(name, host.size());
    prepare_.emplace_back(
        [buffer](float filling) { buffer->write(std::vector<float>(buffer->size(), filling)); });
    return readBack(buffer, host);
  }

  template <class... Parameters, class... Arguments>
  void run(void (*kernel)(Parameters...), Arguments... arguments) {
    launch_ = [=] { kernel(arguments...); };
    // Scratch memory that is kept for the next call is fine, so it takes two calls to see a leak.
    for (int calls = 1;; ++calls) {
      const int64_t buffers = launchContext.scratchBuffers;
      attempt(NAN);
      if (launchContext.scratchBuffers <= buffers) return;
      if (calls == 2)
        throw wrong(
            "\n  it leaks: each call takes memory with cudaMalloc and never frees it; call cudaFree, or keep "
            "one buffer for all calls");
    }
  }

  // `got` is one of the call's results, or a part of one.
  void expect(const std::string& name, Matrix<const float> got, const Wanted& wanted,
              const Diagnosis& diagnosis) {
    const Array2d values = arrayOf(got);
    const Comparison comparison(values, wanted);
    if (comparison.passed()) return;
    if (!std::isfinite(comparison.got))
      throw wrong(comparison.explain(name, whyNotFinite(got.data[comparison.worst], comparison, diagnosis)));
    // A ReLU, or any fmaxf, turns the NaN that the output started with into a number.
    const auto isRepeatedFrom = [&](float filling) {
      attempt(filling);
      return Comparison(arrayOf(got), near(values, wanted)).passed();
    };
    const bool needsOldOutput = !isRepeatedFrom(kOtherFilling);
    const bool isRepeatable = isRepeatedFrom(NAN);
    if (needsOldOutput && isRepeatable) throw wrong(comparison.explain(name, kReadsOldOutput));
    for (const Suspect& suspect : diagnosis.suspects) {
      if (Comparison(values, near(suspect.values(), wanted)).passed())
        throw wrong(comparison.explain(name, suspect.cause));
    }
    if (!isRepeatable) {
      throw wrong(
          comparison.explain(name,
                             "the same call gave other values when it was repeated, so state is kept "
                             "between calls (is a scratch buffer cleared only once?), or there is a race"));
    }
    throw wrong(comparison.explain(name, pattern(values, comparison, wanted, diagnosis), false));
  }

 private:
  static constexpr float kOtherFilling = 4096;
  static constexpr const char* kReadsOldOutput =
      "it reads the old output before writing it. That may hold anything, and even 0 times a NaN is a NaN; "
      "start from zero";
  static constexpr const char* kGridIsSwapped =
      "the part that is written is as if the grid's x and y were swapped; check that the side for the rows "
      "is the one that the kernel takes its row from";

  Error wrong(const std::string& details) const { return {Fault::kFailed, title_ + ", is wrong" + details}; }

  template <class T>
  std::shared_ptr<GuardedBuffer<T>> guarded(const std::string& name, size_t count) {
    const size_t skew = operands_ < audit_.skews.size() ? audit_.skews[operands_++] : 0;
    if (skew > 0) title_ += format(", %s %zu bytes out of alignment", name.c_str(), skew * sizeof(T));
    auto buffer = std::make_shared<GuardedBuffer<T>>(audit_.device, count, name, skew);
    afterwards_.emplace_back([this, buffer] {
      const std::string damage = buffer->damage();
      if (damage.empty()) return;
      throw wrong("\n  it made " + damage +
                  "\n  likely cause: a store with no guard on its row, column or index");
    });
    return buffer;
  }

  Matrix<float> readBack(const std::shared_ptr<GuardedBuffer<float>>& buffer, Matrix<float> host) {
    afterwards_.emplace_back([buffer, host] { std::copy_n(buffer->read().data(), host.size(), host.data); });
    return {buffer->data(), host.rows, host.cols};
  }

  void attempt(float filling) {
    for (const auto& prepare : prepare_) prepare(filling);
    audit_.running(title_);
    const int64_t launchesBefore = launchContext.launches;
    try {
      audit_.device.select();
      audit_.device.backend().runLauncher(launch_);
    } catch (const Error& error) {
      throw wrong(std::string("\n  ") + error.what());
    }
    if (launchContext.launches == launchesBefore)
      throw wrong("\n  it launches no kernel, so nothing is written");
    for (const auto& finish : afterwards_) finish();
  }

  static bool fitsSwappedGrid(const Comparison& comparison, const Diagnosis& diagnosis) {
    return (diagnosis.isOfProduct || std::min(comparison.rows, comparison.cols) > 1) &&
           comparison.fitsSwappedGrid();
  }

  static Wanted near(const Array2d& values, const Wanted& wanted) {
    Wanted loosely = within(values, 1e-4, 0);
    for (size_t i = 0; i < values.values.size(); ++i) loosely.allowed.values[i] += wanted.allowed.values[i];
    return loosely;
  }

  // When no known mistake fits, the facts are more help than a guess.
  static std::string pattern(const Array2d& got, const Comparison& comparison, const Wanted& wanted,
                             const Diagnosis& diagnosis) {
    std::string text;
    std::vector<size_t> left = comparison.wrong;
    for (const Suspect& fate : diagnosis.fates) {
      const Wanted mistaken = near(fate.values(), wanted);
      const auto fits = [&](size_t i) {
        return std::fabs(got.values[i] - mistaken.values.values[i]) <= mistaken.allowed.values[i];
      };
      const auto count = size_t(std::count_if(left.begin(), left.end(), fits));
      if (100 * count <= comparison.wrong.size()) continue;  // some fit by chance
      std::vector<size_t> these;  // with those between them that are right by chance
      const size_t last = *std::find_if(left.rbegin(), left.rend(), fits);
      for (size_t i = *std::find_if(left.begin(), left.end(), fits); i <= last; ++i) {
        if (fits(i)) these.push_back(i);
      }
      text += format("%zu %s: entries %s\n  ", count, fate.cause.c_str(), asRanges(these).c_str());
      left.erase(std::remove_if(left.begin(), left.end(), fits), left.end());
    }
    if (!left.empty())
      text += format("%zu %swrong: entries %s\n  ", left.size(), text.empty() ? "" : "otherwise ",
                     asRanges(left).c_str());
    if (left.empty() && fitsSwappedGrid(comparison, diagnosis)) return text + kGridIsSwapped;
    if (diagnosis.experiment) text += diagnosis.experiment();
    return text + "to check: " + diagnosis.toCheck;
  }

  // The NaN may be the one that the output started with. Starting from a number tells.
  std::string whyNotFinite(const float& entry, const Comparison& comparison, const Diagnosis& diagnosis) {
    attempt(kOtherFilling);
    if (entry == kOtherFilling && comparison.allWrong())
      return "nothing is written: the output still holds its NaN";
    if (entry == kOtherFilling) {
      return "entries " + asRanges(comparison.wrong) + " are never written; " +
             (fitsSwappedGrid(comparison, diagnosis)
                  ? kGridIsSwapped
                  : "check that the grid is rounded up and sized afresh in each "
                    "call, and the guard on the store");
    }
    if (std::isfinite(entry)) return kReadsOldOutput;
    return diagnosis.ifNotFinite;
  }

  const Audit& audit_;
  std::string title_;
  size_t operands_ = 0;
  std::vector<std::function<void(float filling)>> prepare_;
  std::function<void()> launch_;
  std::vector<std::function<void()>> afterwards_;
};

}  // namespace mlp::course
