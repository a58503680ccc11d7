// The one exception type, and the exit codes it carries to main.
#pragma once

#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <stdexcept>
#include <string>

namespace mlp {

enum class Exit : uint8_t {
  kDone = 0,
  kFailed = 1,    // a case failed, or training diverged
  kBadInput = 2,  // bad usage, bad input, or a file that cannot be written
  kDevice = 3,    // the device cannot do it
  kInterrupted = 130,
};

class Error : public std::runtime_error {
 public:
  Error(Exit code, const std::string& message) : std::runtime_error(message), code_(code) {}
  Exit code() const { return code_; }

 private:
  Exit code_;
};

// printf into a string. The program never sets a locale, so a decimal point is always a point.
__attribute__((format(printf, 1, 2))) inline std::string format(const char* pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const int length = std::vsnprintf(nullptr, 0, pattern, arguments);
  va_end(arguments);
  std::string text(length > 0 ? size_t(length) : 0, '\0');
  va_start(arguments, pattern);
  std::vsnprintf(text.data(), text.size() + 1, pattern, arguments);
  va_end(arguments);
  return text;
}

inline Error badFile(const std::string& path, const std::string& cause) {
  return {Exit::kBadInput, path + ": " + cause};
}

inline Error badUsage(const std::string& cause) { return {Exit::kBadInput, cause}; }

inline Error deviceError(const std::string& cause) { return {Exit::kDevice, cause}; }

}  // namespace mlp
