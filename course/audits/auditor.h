// Stands between the capstone and its kernels, and judges each call by the operands that it was given. So the
// first wrong kernel is the one that is named, and not a later one that was handed its output.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "../capstone.h"
#include "base/device/device.h"

namespace mlp::course {

struct AuditedSetup {
  std::string folder;
  std::vector<IdxBytes> files;  // as in CapstoneSetup
  uint64_t seed;
  bool allowTensorCores;  // to be judged at their own precision

  // Told what is to blame if the process now crashes or hangs.
  std::function<void(const std::string&)> running = [](const std::string&) {};
};

// The capstone, with these kernels under audit. There is one at a time.
std::unique_ptr<Capstone> openAudited(Device& device, const Kernels& kernels, AuditedSetup setup);

// Audits the corners of the contract that belong to this case, if any do.
void auditContract(const std::string& caseName);

}  // namespace mlp::course
