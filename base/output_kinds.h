// An output replaces only an empty file, or one of its own kind, so that a mistyped name loses nothing.
#pragma once

#include <string>

#include "files.h"
#include "json.h"

namespace mlp {

struct OutputKind {
  const char* name;  // as in "is not a checkpoint"
  bool (*includes)(const std::string& path);
};

inline std::string firstBytes(const std::string& path, size_t most) {
  const File file(path, O_RDONLY, path);
  std::string bytes(std::min(most, file.size()), '\0');
  size_t have = 0;
  while (const size_t got = file.read(bytes.data() + have, bytes.size() - have)) have += got;
  bytes.resize(have);
  return bytes;
}

// One object. A file with an object on each line is somebody's data.
inline bool holdsJsonObject(const std::string& path) {
  const std::string start = firstBytes(path, size_t(1) << 20);
  if (start.rfind("{\n  \"", 0) == 0) return true;  // as ours start, which may be very long
  try {
    return Json::parse(start).isObject();
  } catch (const Error&) {
    return false;
  }
}

inline bool holdsSvg(const std::string& path) {
  const std::string start = firstBytes(path, 1024);
  return start.rfind("<svg", 0) == 0 ||
         (start.rfind("<?xml", 0) == 0 && start.find("<svg") != std::string::npos);
}

inline constexpr OutputKind kJsonFile{"a JSON object", holdsJsonObject};
inline constexpr OutputKind kSvgFile{"an SVG picture", holdsSvg};

// `writer` is what would replace it, such as a flag.
inline void checkReplaceable(const std::string& path, const OutputKind& kind, const std::string& writer) {
  if (!pathExists(path) || files::isWrittenInPlace(path) || firstBytes(path, 1).empty() ||
      kind.includes(path))
    return;
  throw badFile(path, std::string("is not ") + kind.name + ", and " + writer +
                          " would replace it; give another file, or remove this one first");
}

}  // namespace mlp
