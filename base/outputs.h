// The files that a command writes besides stdout.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "files.h"
#include "json_value.h"

namespace mlp {

// One spelling for a path whose last part need not exist yet.
inline std::string absolutePath(std::string path) {
  while (path.size() > 1 && path.back() == '/') path.pop_back();
  return resolvedPath(joinPath(resolvedPath(folderOf(path)), fileNameOf(path)));
}

// The output that a flag names. "-" is stdout, which that output then has to itself: results go to stderr.
inline NamedFile outputFile(const std::string& flag, const std::string& path) {
  if (path != "-") return {flag, path};
  static const int kept = dup(STDOUT_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  return {flag, format("/dev/fd/%d", kept)};
}

// Refuses, before any work, an output that cannot be written or that two flags name. From now on none of them
// can be opened as an input, except that a run may replace `predecessor`, the file that it goes on from.
inline void claimOutputs(const std::vector<NamedFile>& outputs, const NamedFile& predecessor = {}) {
  std::map<std::string, std::string> taken;
  for (const NamedFile& output : outputs) {
    if (!output.given()) continue;
    checkWritable(output.path);
    if (files::isWrittenInPlace(output.path)) continue;
    const auto [earlier, fresh] = taken.emplace(absolutePath(output.path), output.flag);
    if (!fresh) {
      throw badFile(output.path, "is named by both " + earlier->second + " and " + output.flag + "; give " +
                                     output.flag + " another file");
    }
    if (output.flag != predecessor.flag || !isSameFile(output.path, predecessor.path))
      filesToReplace.push_back(output);
  }
}

inline void writeJson(const NamedFile& file, const Json& json) {
  if (file.given()) writeFile(file.path, json.dump(2) + '\n');
}

}  // namespace mlp
