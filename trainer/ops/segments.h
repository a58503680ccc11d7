// The order in which every engine adds up a matrix product, which is why all give the same bits.
#pragma once

#include "base/compiler.h"

namespace mlp {

// A sum is cut into segments of this many terms. Each segment is an ascending fma chain from zero, and the
// segments' sums are added in ascending order. A segment is two to eight whole 16-wide tiles, and a sum of up
// to 1,024 terms has at most eight segments: 784 = 7 x 112, 256 = 8 x 32, 128 = 4 x 32.
//
// A sum over the batch has the segments of a whole batch, also in an epoch's short last one. That step is
// then the same as a whole one whose last rows have deltas of zero.
constexpr int kLongestSegment = 128;
MLP_HOST_DEVICE constexpr int segmentLength(int terms) {
  return lesser(greater(16 * ceilDiv(terms, 128), 32), int(kLongestSegment));
}

MLP_HOST_DEVICE constexpr int segmentCount(int terms) { return ceilDiv(terms, segmentLength(terms)); }

}  // namespace mlp
