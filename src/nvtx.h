// Named NVTX ranges, for a profiler's timeline. In a build without NVTX they do nothing.
#pragma once

namespace mlp {

bool hasNvtx();

// nsys matches --nvtx-capture against registered strings only, so every name is one.
struct RangeName {
  explicit RangeName(const char* text);
  void* registered = nullptr;
};

// A range that lasts as long as this object.
class ScopedRange {
 public:
  explicit ScopedRange(const RangeName& name);
  ScopedRange(const ScopedRange&) = delete;
  ~ScopedRange();  // NOLINT(performance-trivially-destructible): it is not, with NVTX
};

}  // namespace mlp
