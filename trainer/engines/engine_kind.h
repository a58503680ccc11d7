// The engines, by the names that --engine takes.
#pragma once

#include <cstdint>

namespace mlp {

enum class EngineKind : uint8_t { kAuto, kUnfused, kFused, kGraph, kResident, kSimd };

constexpr const char* kEngineNames[] = {"auto", "unfused", "fused", "graph", "resident", "simd"};
inline const char* engineName(EngineKind kind) { return kEngineNames[int(kind)]; }

}  // namespace mlp
