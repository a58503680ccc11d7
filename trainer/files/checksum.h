// The checksum that a model, a checkpoint and a sweep's record carry. docs/formats.md defines it.
#pragma once

#include <zlib.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "safetensors.h"

namespace mlp {

inline uLong addToCrc(uLong crc, std::string_view bytes) {
  return bytes.empty() ? crc : crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

inline std::string crcText(uLong crc) { return format("crc32:%08lx", crc); }

// It follows the content and not its layout, so it holds after another library has saved the file again.
inline std::string checksumOf(const Safetensors& file) {
  std::map<std::string, std::string> metadata;
  for (const auto& [key, value] : file.metadata.members()) {
    if (key != "checksum") metadata[key] = value.asString();
  }
  uLong crc = 0;
  for (const auto& [key, value] : metadata) crc = addToCrc(addToCrc(crc, key + '\0'), value + '\0');
  for (const auto& [name, tensor] : file.tensors) {
    const std::string_view values(reinterpret_cast<const char*>(tensor.values.data()),
                                  tensor.values.size() * sizeof(double));
    crc = addToCrc(addToCrc(crc, name + '\0'), values);
  }
  return crcText(crc);
}

}  // namespace mlp
