// The global memory that a launch can reach, and the limits on its shared memory.
#pragma once

#include <cstring>
#include <map>
#include <optional>
#include <vector>

#include "allocations.h"
#include "grid.h"
#include "symbols.h"

namespace mlp::emulator {

// The variables that the translator could not register, but whose addresses the program has given to CUDA.
inline std::vector<Region>& exposedVariables() {
  static auto* all = new std::vector<Region>;
  return *all;
}

// The allocation or the variable that the address is in or just beside, unless it is plain host memory.
inline std::optional<Region> findMemory(const void* address) {
  if (std::optional<Region> region = allocations().around(address)) return region;
  for (const size_t beyond : {0, 1}) {
    for (const std::vector<Region>* variables : {&deviceVariables(), &std::as_const(exposedVariables())}) {
      for (const Region& variable : *variables) {
        if (uintptr_t(address) - uintptr_t(variable.first) < variable.bytes + beyond) return variable;
      }
    }
  }
  return std::nullopt;
}

struct Reach {
  std::vector<Region> all;
  std::vector<Region> writable;  // first those that its arguments point into
  size_t writableArguments = 0;
  bool writesToHost = false;

  Reach(const Launch& launch, const Argument* arguments, size_t count) {
    for (size_t i = 0; i < count; ++i) note(launch, arguments[i], i + 1);
    writableArguments = writable.size();
    for (const Region& region : allocations().scratch()) {
      if (!has(all, region)) add(region, true);  // a __device__ variable may point to it
    }
    for (const Region& variable : deviceVariables()) add(variable, true);
  }

 private:
  static bool has(const std::vector<Region>& regions, const Region& region) {
    return std::any_of(regions.begin(), regions.end(),
                       [&](const Region& r) { return r.first == region.first; });
  }

  void add(const Region& region, bool mayWrite) {
    if (!has(all, region)) all.push_back(region);
    if (mayWrite && region.bytes > 0 && !has(writable, region)) writable.push_back(region);
  }

  void note(const Launch& launch, const Argument& argument, size_t position) {
    for (size_t at = 0; at + sizeof(void*) <= argument.size; at += sizeof(void*)) {
      const void* pointer = nullptr;
      std::memcpy(static_cast<void*>(&pointer), static_cast<const char*>(argument.bytes) + at,
                  sizeof pointer);
      if (std::optional<Region> region = findMemory(pointer); region && region->freedBy == nullptr) {
        if (region->name == kUnnamed) region->name = format("the buffer of argument %zu", position);
        add(*region, !argument.readOnly);
      } else if (argument.isPointer && uintptr_t(pointer) >= kNullPage) {
        writesToHost |= !argument.readOnly;
        if (!allocations().keptApart()) continue;
        throw Error(
            Fault::kFailed,
            format("kernel %s: argument %zu points to host memory, or to memory that has been freed, and a "
                   "GPU cannot reach it; take it from cudaMalloc, or from cudaGetSymbolAddress for a "
                   "__device__ variable",
                   launch.kernel, position));
      }
    }
  }
};

// The dynamic shared memory that cudaFuncSetAttribute has allowed each kernel. Under null is the most of all,
// for a kernel whose template arguments are deduced.
inline std::map<const void*, size_t> allowedSharedBytes;

inline void requireSharedFits(const Launch& launch, size_t staticBytes) {
  const auto allowed = allowedSharedBytes.find(launch.function);
  const bool asked = allowed != allowedSharedBytes.end() && launch.sharedBytes <= allowed->second;
  const size_t most = asked && staticBytes <= kUsualSharedBytes ? kMostSharedBytes : kUsualSharedBytes;
  if (launch.sharedBytes <= most && staticBytes <= most - launch.sharedBytes) return;
  throw badLaunch(launch,
                  format("it uses %zu bytes of shared memory, and a block may have %zu%s",
                         staticBytes + launch.sharedBytes, most,
                         asked ? "" : "; cudaFuncSetAttribute can allow it more of the dynamic kind"));
}

}  // namespace mlp::emulator
