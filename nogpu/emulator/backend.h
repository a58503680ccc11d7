// The emulator as a Device's Backend: host memory, between guards.
#pragma once

#include <cstring>

#include "base/device/backend.h"
#include "allocations.h"
#include "crash.h"

namespace mlp::emulator {

class EmulatedBackend : public Backend {
  // A guess: half of the machine's memory.
  size_t freeBytes() const override { return physicalBytes() / 2; }

  void* allocate(size_t bytes, Memory /*where*/) const override {
    void* memory = allocations().allocate({nullptr, bytes, 0, 0, kUnnamed}).first;
    if (memory == nullptr) throw deviceError(format("out of memory: %.1f MB", double(bytes) / 1e6));
    return memory;
  }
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
