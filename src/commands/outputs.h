// The files that a command writes besides stdout.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "../base/files.h"
#include "../base/json.h"
#include "options.h"

namespace mlp {

// One spelling for a path whose last part need not exist yet.
inline std::string absolutePath(std::string path) {
  while (path.size() > 1 && path.back() == '/') path.pop_back();
  return resolvedPath(joinPath(resolvedPath(folderOf(path)), fileNameOf(path)));
}

// Refuses, before any work, an output that cannot be written or that would replace another flag's file.
// A run may replace the model or the checkpoint that it starts from with its successor.
inline void checkOutputs(const Options& options, const std::vector<std::string>& flags) {
  std::map<std::string, std::string> taken;
  for (const std::string& flag : flags) {
    if (!options.has(flag)) continue;
    const std::string path = options.text(flag);
    checkWritable(path);
    if (files::isWrittenInPlace(path)) continue;
    const auto clash = [&](const std::string& other) {
      return badFile(path, "is named by both " + other + " and " + flag + "; give " + flag + " another file");
    };
    for (const std::string input :
         {"--data", "--labels", "--test", "--test-labels", "--model", "--init", "--resume"}) {
      const bool successor =
          (input == "--init" && flag == "--out") || (input == "--resume" && flag == "--checkpoint");
      if (!successor && isSameFile(options.text(input), path)) throw clash(input);
    }
    const auto [earlier, fresh] = taken.emplace(absolutePath(path), flag);
    if (!fresh) throw clash(earlier->second);
  }
}

inline void writeJsonIfAsked(const Options& options, const Json& json) {
  if (options.has("--json")) writeFile(options.text("--json"), json.dump(2) + '\n');
}

}  // namespace mlp
