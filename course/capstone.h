// Parts 2 to 7 of mlp_train.cu, as the programs around that file use them. capstone.cu compiles them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/device/backend.h"
#include "kernels.h"

namespace mlp::course {

// An IDX file of unsigned bytes: `rows` times `width` of them.
struct IdxBytes {
  std::string path;
  size_t rows = 0;
  size_t width = 1;
  std::vector<uint8_t> bytes{};
};

// One tensor of the parameter buffer.
struct TensorPlace {
  std::string name;
  size_t first;
  int rows, cols;
};

// What the audits need to know of the recipe, to name a tensor or a constant.
struct RecipeFacts {
  std::vector<TensorPlace> tensors;
  float rate, momentum;
};

// What the file calls the tensors at some addresses of device memory.
using TensorNames = std::map<const void*, std::string>;

struct CapstoneSetup {
  std::string folder;
  std::vector<IdxBytes>
      files;  // training images and labels, then the test's; if empty, the file reads `folder`
  uint64_t seed;
  int threads;
  const Backend* backend;
  bool onGpu;
  double operandError;  // what tensor cores may lose of a product, where they are allowed

  // The kernels, for a training loop; and what stands for them while the file has arrays between guards.
  Kernels kernels;
  std::function<Kernels(TensorNames)> audited;
  std::function<int64_t()> launchesSoFar;
};

// What a case has measured. A dot in a number's name stands for a nested object.
struct Measurements {
  std::vector<std::string> lines;
  std::vector<std::pair<std::string, std::vector<double>>> numbers;
};

class Capstone {
 public:
  virtual ~Capstone() = default;

  virtual RecipeFacts recipe() const = 0;
  virtual std::string dataset() const = 0;
  virtual std::string openingLines() const = 0;

  // Cases are numbered from 1. A case fails by throwing; what it had measured is kept.
  virtual bool needsReference(int number) const = 0;
  virtual void runCase(int number, Measurements& measured) = 0;

  // Trains it, the first time. Returns its line for stdout, and its accuracy.
  virtual std::pair<std::string, double> reference() = 0;
  virtual double testAccuracy(const std::vector<double>& weights) const = 0;

  // The mean milliseconds of an epoch in a whole fused run. `between` is called after each.
  virtual double timeFusedRun(const std::function<void(int epoch)>& between) = 0;

  // The first steps of training, audited. `before` is called before each.
  virtual void takeAuditedSteps(int count, const std::function<void(int step)>& before) = 0;

  // --profile, for the file's kernels and for any other work. The first returns the epoch's milliseconds.
  virtual double profile(bool fused) = 0;
  virtual void profileOther(const std::function<void()>& epoch) = 0;
};

// Throws if the data is bad. There is one at a time.
std::unique_ptr<Capstone> openCapstone(CapstoneSetup setup);

std::vector<std::string> caseNames();
uint64_t defaultSeed();

}  // namespace mlp::course
