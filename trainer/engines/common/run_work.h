// Runs a piece of step_work.h on a device: by its kernel in launchers.cu, or as plain loops on the CPU.
//
// On the CPU it serves only engines that run on the emulator, whose products take nearly all of a step. So
// unlike ops/for_each.h, it is not compiled again for each instruction set.
#pragma once

#include <functional>

#include "base/device/device.h"
#include "step_work.h"

namespace mlp {

inline void visitRows(Device& device, int rows, int cols, const std::function<void(int)>& visit) {
  ++launchContext.launches;
  const int each = ceilDiv(4096, greater(cols, 1));
  device.threads().forEach(ceilDiv(rows, each), [&](int task) {
    for (int row = task * each; row < rows && row - task * each < each; ++row) visit(row);
  });
}

// Calls work(team, row): see ops/team.h.
template <class Work>
void runOnRows(Device& device, const char* name, int rows, int cols, const Work& work) {
  if (device.isGpu()) return launchRowWork(name, rows, work);
  visitRows(device, rows, cols, [&](int row) { work(SerialTeam(), row); });
}

// Calls work(row, col).
template <class Work>
void runOnEntries(Device& device, const char* name, int rows, int cols, const Work& work) {
  if (device.isGpu()) return launchEntryWork(name, rows, cols, work);
  visitRows(device, rows, cols, [&](int row) {
    for (int col = 0; col < cols; ++col) work(row, col);
  });
}

}  // namespace mlp
