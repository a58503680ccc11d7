// The one exception type, and the kinds of fault that it tells apart.
#pragma once

#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <stdexcept>
#include <string>

namespace mlp {

enum class Fault : uint8_t {
  kFailed,    // a case failed, or training diverged
  kBadInput,  // bad usage, bad input, or a file that cannot be written
  kDevice,    // the device cannot do it
  kInterrupted,
};

class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
  Fault fault() const { return fault_; }

 private:
  Fault fault_;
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
  return {Fault::kBadInput, path + ": " + cause};
}

inline Error badUsage(const std::string& cause) { return {Fault::kBadInput, cause}; }

inline Error deviceError(const std::string& cause) { return {Fault::kDevice, cause}; }

}  // namespace mlp
