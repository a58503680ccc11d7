// NVTX's marks for a profiler. With no profiler attached they do nothing, on a GPU too.
#pragma once

#include <cstdint>

#define NVTX_VERSION 3

using nvtxRangeId_t = uint64_t;

inline int nvtxRangePushA(const char* /*name*/) { return 0; }
inline int nvtxRangePush(const char* /*name*/) { return 0; }
inline int nvtxRangePop() { return 0; }
inline nvtxRangeId_t nvtxRangeStartA(const char* /*name*/) { return 0; }
inline nvtxRangeId_t nvtxRangeStart(const char* /*name*/) { return 0; }
inline void nvtxRangeEnd(nvtxRangeId_t /*range*/) {}
inline void nvtxMarkA(const char* /*name*/) {}
inline void nvtxMark(const char* /*name*/) {}
