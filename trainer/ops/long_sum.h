// The order of a long reduction, such as a gradient's norm. It depends on the number of terms alone.
//
// The terms are cut into chunks of 4,096. Within a chunk, lane l of 128 takes terms l, l + 128, ... in
// ascending order. Then neighbouring lanes are combined, then neighbouring pairs, and so on. If there are
// several chunks, their results are the terms of another reduction of the same kind.
#pragma once

#include "base/rounding.h"

namespace mlp::tensor {

constexpr int kLanes = 128;
constexpr int kChunk = 4096;

// Combines the first `used` lanes, which lie `stride` apart. The rest would change nothing.
template <class Reduction, class T>
MLP_INLINE T foldLanes(Reduction reduction, T* lanes, int used, int stride) {
  for (int distance = 1; distance < used; distance *= 2) {
    for (int lane = 0; lane + distance < used; lane += 2 * distance) {
      lanes[lane * stride] = reduction(lanes[lane * stride], lanes[(lane + distance) * stride]);
    }
  }
  return lanes[0];
}

}  // namespace mlp::tensor
