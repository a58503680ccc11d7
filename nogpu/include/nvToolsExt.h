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

// The same with attributes, and in domains.
#define NVTX_EVENT_ATTRIB_STRUCT_SIZE uint16_t(sizeof(nvtxEventAttributes_t))
constexpr int32_t NVTX_COLOR_ARGB = 1, NVTX_MESSAGE_TYPE_ASCII = 1, NVTX_MESSAGE_TYPE_REGISTERED = 3;

using nvtxDomainHandle_t = struct nvtxDomainRegistration_st*;
using nvtxStringHandle_t = struct nvtxStringRegistration_st*;

struct nvtxEventAttributes_t {
  uint16_t version, size;
  uint32_t category;
  int32_t colorType;
  uint32_t color;
  int32_t messageType;
  union {
    const char* ascii;
    nvtxStringHandle_t registered;
  } message;
};

inline int nvtxRangePushEx(const nvtxEventAttributes_t* /*event*/) { return 0; }
inline nvtxDomainHandle_t nvtxDomainCreateA(const char* /*name*/) { return nullptr; }
inline nvtxStringHandle_t nvtxDomainRegisterStringA(nvtxDomainHandle_t /*domain*/, const char* /*text*/) {
  return nullptr;
}
inline int nvtxDomainRangePushEx(nvtxDomainHandle_t /*domain*/, const nvtxEventAttributes_t* /*event*/) {
  return 0;
}
inline int nvtxDomainRangePop(nvtxDomainHandle_t /*domain*/) { return 0; }
