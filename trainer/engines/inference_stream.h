// Predicts for one piece of dense rows after another on a GPU, in memory that is taken once.
//
//   host    | fill cells() |                                                        | marks, answers |
//   stream                 | copy in | scale | mark rows | products | link | copy out |
//
// Each host thread has a CUDA stream of its own. So with a thread for each of several of these, the copies of
// some pieces overlap the kernels of others.
#pragma once

#include <memory>
#include <vector>

#include "base/device/device.h"
#include "../model/dataset.h"
#include "../model/network.h"
#include "common/inference_work.h"

namespace mlp {

class InferenceStream {
 public:
  virtual ~InferenceStream() = default;

  // Where the next piece goes, row-major. It is pinned.
  virtual void* cells() = 0;

  // Writes rows x outputs answers. Returns the rows, in rising order, whose answers are not to be trusted:
  // those with a cell beyond its bounds, or an output that is not finite.
  virtual std::vector<size_t> run(int rows, double* answers) = 0;
};

// `form` has the size, the type of cell and the scaling of the largest piece.
std::unique_ptr<InferenceStream> makeInferenceStream(Device& device, Dataset&& form,
                                                     const ColumnBounds& bounds, const Network& network,
                                                     const std::vector<double>& weights, Link link);

}  // namespace mlp
