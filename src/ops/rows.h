// Spreads independent rows over a device's CPU threads.
#pragma once

#include "../device/device.h"

namespace mlp {

// Calls visit(row), a lambda marked MLP_INLINE_LAMBDA, for each row of `cols` values.
template <class Visit>
void forEachRowOnHost(Device& device, int rows, int cols, const Visit& visit) {
  const int each = ceilDiv(4096, greater(cols, 1));
  device.threads().forEach(ceilDiv(rows, each), [&](int task) {
    runWithFma([&]() MLP_INLINE_LAMBDA {
      for (int row = task * each; row < rows && row - task * each < each; ++row) visit(row);
    });
  });
}

}  // namespace mlp
