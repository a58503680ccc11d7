// A child process that answers requests, so that a kernel which hangs, crashes or exits takes only it down.
//
// Make one only while this process has no other thread and has not used CUDA: neither survives a fork.
// Requests and replies are lines of JSON on pipes of their own. Whatever the child prints, even to its
// stdout, ends up on our stderr.
#pragma once

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "base/console.h"
#include "base/exit.h"
#include "base/json.h"

namespace mlp::course {

class Pipe {
 public:
  Pipe() {
    if (pipe(ends_) != 0) throw deviceError(format("cannot make a pipe: %s", std::strerror(errno)));
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() {
    closeReader();
    closeWriter();
  }

  int reader() const { return ends_[0]; }
  int writer() const { return ends_[1]; }
  void closeReader() { closeEnd(ends_[0]); }
  void closeWriter() { closeEnd(ends_[1]); }

  void send(const Json& message) const {
    const std::string line = message.dump() + '\n';
    for (size_t at = 0; at < line.size();) {
      const ssize_t put = write(writer(), line.data() + at, line.size() - at);
      if (put < 0 && errno != EINTR) return;
      at += size_t(std::max<ssize_t>(put, 0));
    }
  }

  // Waits for some bytes. None means that the other side has gone.
  std::string readSome() const {
    std::string bytes(size_t(1) << 16, '\0');
    ssize_t got = 0;
    do {
      got = read(reader(), bytes.data(), bytes.size());
    } while (got < 0 && errno == EINTR);
    return bytes.substr(0, size_t(std::max<ssize_t>(got, 0)));
  }

  // Takes in more of the messages. False at their end.
  bool fill() {
    const std::string bytes = readSome();
    unread_ += bytes;
    return !bytes.empty();
  }

  // The next message, if all of it has been taken in.
  std::optional<Json> take() {
    const size_t end = unread_.find('\n');
    if (end == std::string::npos) return std::nullopt;
    const std::string line = unread_.substr(0, end);
    unread_.erase(0, end + 1);
    return Json::parse(line);
  }

  // Waits for the next message.
  std::optional<Json> receive() {
    while (unread_.find('\n') == std::string::npos && fill()) {
    }
    return take();
  }

 private:
  static void closeEnd(int& end) {
    if (end >= 0) close(std::exchange(end, -1));
  }

  int ends_[2] = {-1, -1};
  std::string unread_;
};

class Worker {
 public:
  // The child runs `serve`, which returns when the requests end.
  explicit Worker(const std::function<void(Pipe& requests, const Pipe& replies)>& serve)
      : child_(forkFlushed()) {
    if (child_ == 0) beTheChild(serve);
    current_ = child_;
    std::signal(SIGINT, [](int) {
      stop(current_);
      _exit(int(Exit::kInterrupted));
    });
    // Our reader of the requests stays open, so that writing to a dead child raises no SIGPIPE.
    replies_.closeWriter();
    printed_.closeWriter();
    lifeline_.closeReader();
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { end(); }

  void send(const Json& request) const { requests_.send(request); }
  bool gone() const { return gone_; }

  // The next reply, or nothing after a tenth of a second without one.
  std::optional<Json> receive() {
    if (std::optional<Json> reply = replies_.take()) return reply;
    pollfd watched[] = {{printed_.reader(), POLLIN, 0}, {replies_.reader(), POLLIN, 0}};
    if (poll(watched, 2, 100) <= 0) return std::nullopt;
    if (watched[0].revents != 0) relay();
    if (watched[1].revents != 0) gone_ = !replies_.fill();
    return replies_.take();
  }

  // The start of what the child has printed since the last call. Nothing if it prints to a terminal.
  std::string takePrinted() { return std::exchange(kept_, ""); }

  // Lets the child finish by itself, as sanitizers and profilers need it to.
  void dismiss() {
    requests_.closeWriter();
    for (const Stopwatch clock; !gone_ && clock.seconds() < kSecondsToLeave;) receive();
  }

  // Kills the child if it still runs, and says how it ended.
  std::string end() {
    const int status = stop(std::exchange(child_, 0));
    for (pollfd rest{printed_.reader(), POLLIN, 0}; printed_.reader() >= 0 && poll(&rest, 1, 0) > 0;) relay();
    if (WIFSIGNALED(status))
      return format("crashed with signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
    return format("ended the process with exit code %d", WEXITSTATUS(status));
  }

 private:
  static constexpr double kSecondsToLeave = 20;
  static constexpr size_t kMostKept = 4000;

  static pid_t forkFlushed() {
    std::fflush(nullptr);
    std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, waitpid learns nothing
    const pid_t child = fork();
    if (child < 0) throw deviceError(format("cannot start the worker process: %s", std::strerror(errno)));
    return child;
  }

  static int stop(pid_t child) {
    int status = 0;
    if (child <= 0) return status;
    kill(child, SIGKILL);
    current_ = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return status;
  }

  [[noreturn]] void beTheChild(const std::function<void(Pipe&, const Pipe&)>& serve) noexcept {
    std::signal(SIGINT, SIG_IGN);  // the parent's business
    if (isatty(STDERR_FILENO) == 0) dup2(printed_.writer(), STDERR_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    std::setvbuf(stdout, nullptr, _IONBF, 0);
    requests_.closeWriter();
    replies_.closeReader();
    printed_.closeReader();
    // However the parent dies, its end of the lifeline closes, and no hung kernel is left spinning.
    lifeline_.closeWriter();
    std::thread([this] {
      lifeline_.readSome();
      _exit(int(Exit::kInterrupted));
    }).detach();
    serve(requests_, replies_);
    std::exit(0);
  }

  void relay() {
    const std::string text = printed_.readSome();
    if (text.empty()) return printed_.closeReader();
    std::fwrite(text.data(), 1, text.size(), stderr);
    kept_ += text.substr(0, kMostKept - kept_.size());
  }

  static inline volatile std::sig_atomic_t current_ = 0;  // for the signal handler
  Pipe requests_;
  Pipe replies_;
  Pipe printed_;
  Pipe lifeline_;
  pid_t child_;
  bool gone_ = false;
  std::string kept_;
};

}  // namespace mlp::course
