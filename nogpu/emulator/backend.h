// The emulator as a Device's Backend: host memory, between guards.
#pragma once

#include <unistd.h>

#include <cstring>

#include "base/device/backend.h"
#include "crash.h"
#include "memory.h"

namespace mlp::emulator {

class EmulatedBackend : public Backend {
  // A guess: half of the machine's memory.
  size_t freeBytes() const override {
    return size_t(sysconf(_SC_PHYS_PAGES)) / 2 * size_t(sysconf(_SC_PAGESIZE));
  }

  void* allocate(size_t bytes, Memory /*where*/) const override { return allocations().allocate(bytes); }
  void release(void* memory, Memory /*where*/) const override { allocations().release(memory); }
  void startCopy(void* to, const void* from, size_t bytes) const override { std::memcpy(to, from, bytes); }
  void fillBytes(void* to, int value, size_t bytes) const override { std::memset(to, value, bytes); }
  void synchronize() const override {}

  size_t guardBytes() const override { return Allocations::kGuardBytes; }
  void setName(void* memory, const std::string& name, size_t skipped) const override {
    allocations().rename(memory, name, skipped);
  }
  void runLauncher(const std::function<void()>& launcher) const override { runOnHost(launcher); }
};

}  // namespace mlp::emulator
