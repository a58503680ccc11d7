// The capstone as a whole: its eight cases, and --profile.
#pragma once

#include <vector>

#include "forward.h"
#include "loss.h"
#include "gradient.h"
#include "step.h"
#include "training.h"

#include "commands/profile.h"
#include "commands/run_cases.h"

namespace mlp {

inline Exit runCapstone(const CapstoneRequest& request, const Extras& extras) {
  const std::vector<Case> cases = {
      {1, "onebatch-forward", checkOneBatchForward},  // one image, forward
      {2, "batch-forward", checkBatchForward},        // whole batches, and the GEMM's edges
      {3, "loss-extreme", checkLossExtreme},          // softmax on logits that overflow
      {4, "grad-check", checkGradients},              // the backward pass, three ways
      {5, "step", checkStep},                         // the update, and three whole steps
      {6, "overfit-32", checkOverfit},                // 32 images, learned by heart
      {7, "train", checkTraining},                    // the whole recipe
      {8, "perf-unfused", checkUnfused},              // what fusing kernels saves
  };
  return request.profile ? runProfile(request, extras) : runCases(request, cases, extras);
}

}  // namespace mlp
