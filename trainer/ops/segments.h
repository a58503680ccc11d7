// The order in which every engine adds up a matrix product, which is why all give the same bits.
#pragma once

#include "base/compiler.h"

namespace mlp {

// A sum is cut into segments of this many terms. Each segment is an ascending fma chain from zero, and the
// segments' sums are added in ascending order. A segment is two to seven whole 16-wide tiles, and a sum of up
// to 896 terms has at most eight segments: 784 = 7 x 112, 256 = 8 x 32, 128 = 4 x 32.
constexpr int kLongestSegment = 112;
MLP_HOST_DEVICE constexpr int segmentLength(int terms) {
  return lesser(greater(16 * ceilDiv(terms, 128), 32), int(kLongestSegment));
}

}  // namespace mlp
