// The ranges of nvtx.h, by NVTX3 where the toolkit has it.

#include "nvtx.h"

#if __has_include(<nvtx3/nvToolsExt.h>) && !defined(MLP_NO_NVTX)

#include <nvtx3/nvToolsExt.h>

bool mlp::hasNvtx() { return true; }

mlp::RangeName::RangeName(const char* text) : registered(nvtxDomainRegisterStringA(nullptr, text)) {}

mlp::ScopedRange::ScopedRange(const RangeName& name) {
  nvtxEventAttributes_t event{};
  event.version = NVTX_VERSION;
  event.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = static_cast<nvtxStringHandle_t>(name.registered);
  nvtxDomainRangePushEx(nullptr, &event);
}

mlp::ScopedRange::~ScopedRange() { nvtxDomainRangePop(nullptr); }

#else

bool mlp::hasNvtx() { return false; }
mlp::RangeName::RangeName(const char* /*text*/) {}
mlp::ScopedRange::ScopedRange(const RangeName& /*name*/) {}
mlp::ScopedRange::~ScopedRange() = default;

#endif
