// Runs other programs, and keeps their files in a folder that goes away by itself.
#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"

extern "C" char** environ;  // NOLINT(readability-redundant-declaration): macOS does not declare it

namespace mlp::tool {

using Words = std::vector<std::string>;

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline std::vector<char*> argumentsOf(const Words& words) {
  std::vector<char*> arguments;
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  return arguments;
}

inline bool isFile(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

inline std::string readText(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rb"), std::fclose);
  std::string text;
  char piece[1 << 16];
  while (const size_t bytes = file ? std::fread(piece, 1, sizeof piece, file.get()) : 0)
    text.append(piece, bytes);
  if (!file || std::ferror(file.get()) != 0) throw badFile(path, std::strerror(errno));
  return text;
}

inline void writeText(const std::string& path, const std::string& text) {
  const File file(std::fopen(path.c_str(), "wb"), std::fclose);
  if (!file || std::fwrite(text.data(), 1, text.size(), file.get()) != text.size() ||
      std::fflush(file.get()) != 0)
    throw badFile(path, std::strerror(errno));
}

// A program that has been started, with all that it prints going to `log`.
class Process {
 public:
  Process(const Words& command, std::string log) : log_(std::move(log)) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, log_.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    if (posix_spawnp(&id_, command[0].c_str(), &files, nullptr, argumentsOf(command).data(), environ) != 0)
      id_ = 0;
    posix_spawn_file_actions_destroy(&files);
  }

  bool wasFound() const { return id_ != 0; }

  // Waits for it.
  bool succeeds() const {
    int status = 1;
    return wasFound() && waitpid(id_, &status, 0) == id_ && status == 0;
  }

  std::string printed() const { return readText(log_); }

 private:
  std::string log_;
  pid_t id_ = 0;
};

// A temporary folder. nogpu turns into the program that it has built, and may be killed, so it cannot tidy up
// itself: another process does, once the pipe that this one holds has closed.
inline std::string makeWorkFolder() {
  const char* temporary = std::getenv("TMPDIR");
  std::string folder =
      std::string(temporary != nullptr && *temporary != 0 ? temporary : "/tmp") + "/nogpu-XXXXXX";
  int ends[2];
  if (mkdtemp(folder.data()) == nullptr || pipe(ends) != 0) throw badFile(folder, std::strerror(errno));
  if (const pid_t child = fork(); child != 0) {
    close(ends[0]);
    waitpid(child, nullptr, 0);
    return folder;
  }
  if (fork() != 0) _exit(0);  // so that it is not the program's child
  setsid();
  for (const int file : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, ends[1]}) close(file);
  for (char byte = 0; read(ends[0], &byte, 1) > 0;) {
  }
  execlp("rm", "rm", "-rf", folder.c_str(), nullptr);
  _exit(1);
}

}  // namespace mlp::tool
