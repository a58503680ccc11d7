// For drivers that answer binary requests on stdin: see tests/served.py for the other end.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "base/error.h"

namespace requests {

template <class T>
std::vector<T> readArray() {
  int64_t bytes = 0;
  if (std::fread(&bytes, sizeof bytes, 1, stdin) != 1) std::exit(0);
  std::vector<T> values(bytes / sizeof(T));
  if (bytes > 0 && std::fread(values.data(), bytes, 1, stdin) != 1) std::exit(1);
  return values;
}

inline std::string readText() {
  const std::vector<char> letters = readArray<char>();
  return {letters.begin(), letters.end()};
}

template <class T>
T read() {
  return readArray<T>().at(0);
}

// A negative size marks an error's message.
inline void send(const void* data, int64_t bytes) {
  std::fwrite(&bytes, sizeof bytes, 1, stdout);
  if (bytes != 0) std::fwrite(data, std::abs(bytes), 1, stdout);
  std::fflush(stdout);
}

template <class T>
void answer(const std::vector<T>& values) {
  send(values.data(), int64_t(values.size() * sizeof(T)));
}

// Calls handle(name) for each request, until stdin ends.
template <class Handle>
[[noreturn]] void serve(Handle handle) {
  for (;;) {
    try {
      handle(readText());
    } catch (const mlp::Error& error) {
      const std::string message = error.what();
      send(message.data(), -int64_t(message.size()));
    }
  }
}

}  // namespace requests
