// What the full program lends to the cases. The capstone alone has none of it, and gives the same verdicts.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/device/device.h"
#include "../capstone_data.h"
#include "trainer/model/recipe.h"
#include "../training/kernel_table.h"
#include "../training/training_run.h"

namespace mlp {

struct Extras {
  IdxSplit (*readSplit)(const std::string& folder, bool train) = readIdxSplit;

  // The capstone's network on the engine of that name. `whyNotResident` is filled in if `auto` took another.
  std::unique_ptr<TrainingRun> (*startEngine)(const std::string& name, Device&, const Dataset&, const Recipe&,
                                              std::string* whyNotResident) = nullptr;

  bool allowTensorCores = false;                                   // to be judged at their own precision
  Kernels<float> (*kernels)(bool onGpu) = textbookKernels<float>;  // those that are audited
};

}  // namespace mlp
