// Removes the temporary files of runs that were killed while they wrote.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/outputs.h"

namespace mlp::cli {

// A temporary file is named .TARGET.0123abcd.tmp, and whoever still writes one holds a lock on it.
inline void clearLeftovers(const std::string& folder,
                           const std::function<bool(const std::string& target)>& isOurs) {
  constexpr size_t kEnding = sizeof ".0123abcd.tmp" - 1;
  for (const std::string& name : listFolder(folder, true)) {
    const size_t end = name.size() - kEnding;
    if (name.size() <= kEnding + 1 || name.find_first_not_of("0123456789abcdef", end + 1) != end + 9 ||
        name[end] != '.' || name.substr(end + 9) != ".tmp" || !isOurs(name.substr(1, end - 1)))
      continue;
    const std::string path = joinPath(folder, name);
    try {
      const File file(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK, path);
      if (file.lock())
        unlink(path.c_str());  // under the lock, so that a writer who gets it next sees the loss
    } catch (const Error&) {
      continue;  // it has just been finished, or is another user's
    }
  }
}

inline void prepareOutputs(const std::vector<NamedFile>& outputs, const NamedFile& predecessor = {}) {
  claimOutputs(outputs, predecessor);
  for (const NamedFile& output : outputs) {
    const std::string path = resolvedPath(output.path);
    if (output.given())
      clearLeftovers(folderOf(path), [&](const std::string& target) { return target == fileNameOf(path); });
  }
}

}  // namespace mlp::cli
