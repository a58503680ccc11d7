// Reading whole files, and pipes.
#pragma once

#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace mlp {

// A whole file or pipe. One of more than `limit` bytes is refused.
inline std::string readFile(const std::string& path, size_t limit = size_t(1) << 32) {
  const File file(path);
  const auto checkSize = [&](size_t size) {
    if (size > limit) throw badFile(path, format("is larger than the limit of %zu bytes", limit));
  };
  checkSize(file.size());
  std::string content;
  content.reserve(file.size());
  std::vector<char> block(size_t(1) << 16);
  while (const size_t got = file.read(block.data(), block.size())) {
    checkSize(content.size() + got);
    content.append(block.data(), got);
  }
  return content;
}

// A pipe does not say which file feeds it, so its first bytes are compared with those of each output.
inline void protectPipedInput(std::string_view head) {
  for (const NamedFile& output : filesToReplace) {
    std::string start(head.size(), '\0');
    std::ifstream(output.path, std::ios::binary).read(start.data(), std::streamsize(start.size()));
    if (!head.empty() && start == head) protectInput(output.path);
  }
}

}  // namespace mlp
