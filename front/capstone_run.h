// Any engine, as the cases and --profile see it.
#pragma once

#include <memory>
#include <string>

#include "base/device/device.h"
#include "trainer/model/dataset.h"
#include "trainer/model/recipe.h"
#include "src/training/training_run.h"

namespace mlp {

// For Extras::startEngine.
std::unique_ptr<TrainingRun> startCapstoneEngine(const std::string& name, Device& device, const Dataset& data,
                                                 const Recipe& recipe, std::string* whyNotResident);

}  // namespace mlp
