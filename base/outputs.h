// The files that a command writes besides stdout.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "output_kinds.h"

namespace mlp {

// One spelling for a path whose last part need not exist yet.
inline std::string absolutePath(std::string path) {
  while (path.size() > 1 && path.back() == '/') path.pop_back();
  return resolvedPath(joinPath(resolvedPath(folderOf(path)), fileNameOf(path)));
}

// The output that a flag names. "-" is stdout, which that output then has to itself: results go to stderr.
inline NamedFile outputFile(const std::string& flag, const std::string& path,
                            const OutputKind& kind = kJsonFile) {
  if (path != "-") return {flag, path, &kind};
  static const int kept = dup(STDOUT_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  return {flag, format("/dev/fd/%d", kept), &kind};
}

// Refuses, before any work, an output that cannot be written, that two flags name, or that would replace a
// file of another kind. From now on none of them can be opened as an input, except that a run may replace
// `predecessor`, the file that it goes on from.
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
    if (output.flag == predecessor.flag && isSameFile(output.path, predecessor.path)) continue;
    checkReplaceable(output.path, *output.kind, output.flag);
    filesToReplace.push_back(output);
  }
}

inline void writeJson(const NamedFile& file, const Json& json) {
  if (file.given()) writeFile(file.path, json.dump(2) + '\n');
}

}  // namespace mlp
