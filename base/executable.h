// Where the running program is.
#pragma once

#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include <climits>
#include <cstdlib>
#include <string>

namespace mlp {

// The absolute path with links followed, or the path as given if nothing is there.
inline std::string resolvedPath(const std::string& path) {
  char resolved[PATH_MAX];
  return realpath(path.c_str(), resolved) != nullptr ? resolved : path;
}

inline std::string executablePath() {
#ifdef __APPLE__
  char path[PATH_MAX];
  uint32_t size = sizeof path;
  return _NSGetExecutablePath(path, &size) == 0 ? resolvedPath(path) : "";
#else
  return resolvedPath("/proc/self/exe");
#endif
}

}  // namespace mlp
