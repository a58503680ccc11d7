// Models and checkpoints as kinds of output: each replaces only one of its own. See base/output_kinds.h.
#pragma once

#include <string>

#include "base/output_kinds.h"
#include "safetensors.h"

namespace mlp {

// Whether the file's header says that mlp_train wrote it, with a checkpoint or without. The rest may be
// damaged.
inline bool isOurs(const std::string& path, bool checkpoint) {
  using namespace safetensors;
  const std::string start = firstBytes(path, kLengthBytes + 1);
  if (start.size() <= kLengthBytes || start.back() != '{') return false;
  const auto length = std::min<uint64_t>(readAs<uint64_t>(start.data()), kLongestHeader);
  try {
    const Json metadata = Json::parse(headerOf(firstBytes(path, kLengthBytes + length))).at("__metadata__");
    return metadata.at("producer").asString() == "mlp_train" &&
           (metadata.find("checkpoint") != nullptr) == checkpoint;
  } catch (const Error&) {
    return false;
  }
}

inline constexpr OutputKind kModelFile{"a model of mlp_train",
                                       [](const std::string& path) { return isOurs(path, false); }};
inline constexpr OutputKind kCheckpointFile{"a checkpoint",
                                            [](const std::string& path) { return isOurs(path, true); }};

}  // namespace mlp
