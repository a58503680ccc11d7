// Reading files, and writing them so that a crash or a full disk never damages what was there.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "error.h"
#include "executable.h"

namespace mlp {

inline bool pathExists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

inline bool isFolder(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

// Whether two paths name one existing regular file.
inline bool isSameFile(const std::string& first, const std::string& second) {
  struct stat a {};
  struct stat b {};
  return stat(first.c_str(), &a) == 0 && stat(second.c_str(), &b) == 0 && S_ISREG(a.st_mode) &&
         a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

inline std::string folderOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

inline std::string fileNameOf(const std::string& path) { return path.substr(path.rfind('/') + 1); }

inline std::string joinPath(const std::string& folder, const std::string& name) {
  return folder + (folder.empty() || folder.back() == '/' ? "" : "/") + name;
}

// The names in a folder, sorted: the hidden ones, or the others. A folder that cannot be read has none.
inline std::vector<std::string> listFolder(const std::string& path, bool hidden = false) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    if ((entry->d_name[0] == '.') == hidden) names.emplace_back(entry->d_name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

inline std::string executableFolder() { return folderOf(executablePath()); }

struct OutputKind;

// A file to write, and the flag that named it.
struct NamedFile {
  std::string flag;
  std::string path;                  // empty if the flag was not given
  const OutputKind* kind = nullptr;  // see output_kinds.h

  bool given() const { return !path.empty(); }
};

// The files that the running command is going to replace: see outputs.h. A library call has none.
inline std::vector<NamedFile> filesToReplace;

// Every input passes through here as it is opened, whichever path, link or folder led to it.
inline void protectInput(const std::string& path) {
  for (const NamedFile& output : filesToReplace) {
    if (isSameFile(path, output.path))
      throw badFile(output.path, "is an input, and " + output.flag + " would replace it; give " +
                                     output.flag + " another file");
  }
}

// An open file, pipe or device. Its errors give `name`.
class File {
 public:
  File(const std::string& path, int flags, std::string name)
      : name_(std::move(name)),
        writing_((flags & O_ACCMODE) != O_RDONLY),
        descriptor_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
    check(descriptor_ >= 0);
  }
  explicit File(const std::string& path) : File(path, O_RDONLY, path) { protectInput(path); }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { close(descriptor_); }

  // The length of a regular file, else 0.
  size_t size() const {
    struct stat status {};
    return fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode) ? size_t(status.st_size) : 0;
  }

  // Returns how many bytes it read: 0 only at the end.
  size_t read(char* to, size_t count) const {
    for (;;) {
      const ssize_t got = ::read(descriptor_, to, std::min(count, kLargestTransfer));
      if (got >= 0) return size_t(got);
      check(errno == EINTR);
    }
  }

  void write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t put = ::write(descriptor_, bytes.data(), std::min(bytes.size(), kLargestTransfer));
      check(put >= 0 || errno == EINTR);
      if (put > 0) bytes.remove_prefix(size_t(put));
    }
  }

  void sync() const { check(fsync(descriptor_) == 0 || errno == EINVAL || errno == ENOTSUP); }

  // Held until the file is closed or the process dies. False only if another has it.
  bool lock() const { return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

  bool isDeleted() const {
    struct stat status {};
    return fstat(descriptor_, &status) == 0 && status.st_nlink == 0;
  }

  // Makes this another handle on an open descriptor, sharing its position.
  void follow(int descriptor) const { check(dup2(descriptor, descriptor_) >= 0); }

 private:
  static constexpr size_t kLargestTransfer = size_t(1) << 30;

  void check(bool succeeded) const {
    if (!succeeded)
      throw badFile(name_, format("cannot %s: %s", writing_ ? "write" : "read", strerror(errno)));
  }

  std::string name_;
  bool writing_;
  int descriptor_;
};

// A file's content, as a function that appends it piece by piece.
using Append = std::function<void(std::string_view)>;
using Pieces = std::function<void(const Append&)>;

namespace files {

// stdout or stderr if the path leads to one of them, else -1.
inline int standardStreamAt(const std::string& path) {
  struct stat target {};
  if (stat(path.c_str(), &target) != 0) return -1;
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat open {};
    if (fstat(stream, &open) == 0 && open.st_dev == target.st_dev && open.st_ino == target.st_ino)
      return stream;
  }
  return -1;
}

// A pipe, a device or an inherited descriptor has to be written in place: a rename would replace it.
inline bool isWrittenInPlace(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return false;
  return !S_ISREG(status.st_mode) || path.rfind("/dev/fd/", 0) == 0 || standardStreamAt(path) >= 0;
}

inline unsigned randomWord() {
  unsigned word = 0;
  return getentropy(&word, sizeof word) == 0 ? word : unsigned(getpid());
}

// A new file beside `path`, which is removed again unless it takes that file's place. Its name is
// random, since processes on two machines may share a folder and a process id.
class Replacement {
 public:
  explicit Replacement(const std::string& path) : name_(path), target_(resolvedPath(path)) {
    // The lock tells it from a killed run's: see trainer/cli/leftovers.h. No call both makes a file and locks
    // it, so another run may clear it away in between, and then this takes a new one.
    do {
      temporary_ =
          joinPath(folderOf(target_), format(".%.200s.%08x.tmp", fileNameOf(target_).c_str(), randomWord()));
      file_.emplace(temporary_, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, path);
    } while (!file_->lock() || file_->isDeleted());
  }
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement() { unlink(temporary_.c_str()); }

  void commit(const Pieces& pieces) const {
    struct stat earlier {};
    if (stat(target_.c_str(), &earlier) == 0) chmod(temporary_.c_str(), earlier.st_mode & 0777);
    pieces([&](std::string_view piece) { file_->write(piece); });
    file_->sync();
    if (rename(temporary_.c_str(), target_.c_str()) != 0) {
      throw badFile(name_, format("cannot write: %s", strerror(errno)));
    }
    // The new name survives a power cut only once its folder is synced. Not every folder allows that.
    const int folder = open(folderOf(target_).c_str(), O_RDONLY | O_CLOEXEC);
    if (folder < 0) return;
    fsync(folder);
    close(folder);
  }

 private:
  std::string name_;
  std::string target_;
  std::string temporary_;
  std::optional<File> file_;
};

inline void checkTarget(const std::string& path) {
  if (path.empty()) throw badUsage("the name of a file to write is empty");
  if (isFolder(path)) throw badFile(path, "cannot write: it is a folder; give a file name");
  if (!isFolder(folderOf(path))) {
    throw badFile(path, "cannot write: the folder " + folderOf(path) + " does not exist; create it first");
  }
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT && standardStreamAt(path) < 0) {
    throw badFile(path, format("cannot write: %s", strerror(errno)));
  }
}

}  // namespace files

// Refuses now, before a long job, a path that writeFile would refuse after it. Changes nothing.
inline void checkWritable(const std::string& path) {
  files::checkTarget(path);
  if (!files::isWrittenInPlace(path)) const files::Replacement trial(path);
}

// Afterwards the path holds either all of the pieces or whatever it held before.
inline void writeFileInPieces(const std::string& path, const Pieces& pieces) {
  files::checkTarget(path);
  if (!files::isWrittenInPlace(path)) return files::Replacement(path).commit(pieces);
  const int stream = files::standardStreamAt(path);
  const File file(stream >= 0 ? "/dev/null" : path, O_WRONLY | O_APPEND, path);
  if (stream >= 0) file.follow(stream);
  pieces([&](std::string_view piece) { file.write(piece); });
}

inline void writeFile(const std::string& path, std::string_view content) {
  writeFileInPieces(path, [&](const Append& append) { append(content); });
}

}  // namespace mlp
