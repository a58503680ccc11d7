// A stream of bytes from a file, a pipe or memory, with any gzip layers taken off.
//
// Readers pull from it, so a file is judged by its first bytes before the rest is read or inflated.
#pragma once

#if !__has_include(<zlib.h>)
#error "zlib.h is missing: install zlib1g-dev (Debian, Ubuntu), zlib-devel (Fedora) or zlib (conda, Homebrew)"
#endif
#include <zlib.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "../read_file.h"
#include "../limits.h"
#include "../cells/text.h"

namespace mlp {

class Input {
 public:
  // Fills part of a buffer and says how much: 0 only at the end.
  using Pull = std::function<size_t(char*, size_t)>;

  // `size` is the length where that is known, else 0.
  Input(std::string name, Pull pull, size_t size = 0)
      : name_(std::move(name)), pull_(std::move(pull)), size_(size) {}

  const std::string& name() const { return name_; }
  size_t knownSize() const { return size_; }
  Error error(const std::string& cause) const { return badFile(name_, cause); }

  // The next `count` bytes, or all that are left, without using them up.
  std::string_view peek(size_t count) {
    ahead_.erase(0, std::exchange(used_, 0));
    while (ahead_.size() < count) {
      const size_t had = ahead_.size();
      ahead_.resize(count);
      ahead_.resize(had + pull_(&ahead_[had], count - had));
      if (ahead_.size() == had) break;
    }
    return std::string_view(ahead_).substr(0, count);
  }

  // Reads `count` bytes, or fewer at the end.
  size_t read(char* to, size_t count) {
    size_t done = ahead_.copy(to, count, used_);
    used_ += done;
    for (size_t got = 1; done < count && got > 0; done += got) got = pull_(to + done, count - done);
    return done;
  }

  std::string take(size_t count) {
    std::string bytes(count, '\0');
    bytes.resize(read(bytes.data(), count));
    return bytes;
  }

  std::string takeRest() {
    constexpr size_t kBlock = size_t(1) << 16;
    const auto checkSize = [&](size_t size) {
      if (size > limits::kBytes)
        throw error(format("is larger than the limit of %zu GB", limits::kBytes >> 30));
    };
    checkSize(size_);
    std::string all;
    all.reserve(size_ + kBlock);
    for (size_t got = kBlock; got == kBlock;) {
      const size_t had = all.size();
      checkSize(had);
      all.resize(had + kBlock);
      got = read(&all[had], kBlock);
      all.resize(had + got);
    }
    return all;
  }

 private:
  std::string name_;
  Pull pull_;
  size_t size_;
  std::string ahead_;
  size_t used_ = 0;
};

// The bytes must outlive the Input.
inline Input memoryInput(std::string name, std::string_view bytes) {
  const auto pull = [bytes](char* to, size_t count) mutable {
    count = bytes.copy(to, count);
    bytes.remove_prefix(count);
    return count;
  };
  return {std::move(name), pull, bytes.size()};
}

constexpr std::string_view kGzipMagic = "\x1f\x8b";
constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Inflates gzip members, one after another, or the bare deflate stream of a zip member.
class Inflater {
 public:
  enum class Framing : uint8_t { kGzip, kBare };

  // All the layers of one file share `stored`, the count of bytes that the outermost has consumed.
  Inflater(Input from, Framing framing, std::shared_ptr<size_t> stored)
      : from_(std::move(from)), framing_(framing), stored_(std::move(stored)), outermost_(*stored_ == 0) {
    if (inflateInit2(&stream_, framing == Framing::kGzip ? 16 + MAX_WBITS : -MAX_WBITS) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  size_t pull(char* to, size_t count) {
    const auto room = uInt(std::min(count, kBlock));
    stream_.next_out = reinterpret_cast<Bytef*>(to);
    stream_.avail_out = room;
    while (stream_.avail_out == room && !finished_) inflateSome();
    if (produced_ > limits::kFreeInflation + limits::kInflationRatio * *stored_) {
      throw from_.error(
          format("inflates more than %zu-fold (%zu bytes from its first %zu), which looks like a "
                 "decompression bomb; if it is real data, unpack it first",
                 limits::kInflationRatio, produced_, *stored_));
    }
    return room - stream_.avail_out;
  }

 private:
  static constexpr size_t kBlock = size_t(1) << 18;

  bool refill() {
    if (stream_.avail_in > 0) return true;
    stream_.next_in = reinterpret_cast<Bytef*>(buffer_.data());
    stream_.avail_in = uInt(from_.read(buffer_.data(), buffer_.size()));
    return stream_.avail_in > 0;
  }

  void inflateSome() {
    refill();
    const uInt offered = stream_.avail_in;
    const uInt room = stream_.avail_out;
    const int status = inflate(&stream_, Z_NO_FLUSH);
    consumed_ += offered - stream_.avail_in;
    produced_ += room - stream_.avail_out;
    if (outermost_) *stored_ = consumed_;
    if (status == Z_OK) return;
    if (status == Z_STREAM_END) return startNextMember();
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status == Z_BUF_ERROR) {
      throw from_.error(
          format("is truncated: the compressed data stops after %zu bytes (%zu inflated); "
                 "download or copy it again",
                 consumed_, produced_));
    }
    const std::string cause = stream_.msg != nullptr ? stream_.msg : zError(status);
    throw from_.error(format("is damaged: %s at byte %zu of the compressed data; download or copy it again",
                             cause == "incorrect data check" ? "its CRC checksum is wrong" : cause.c_str(),
                             consumed_));
  }

  // Zeros after a member are padding, as they are to gunzip.
  void startNextMember() {
    if (framing_ == Framing::kGzip) {
      for (; refill() && *stream_.next_in == 0; --stream_.avail_in) ++stream_.next_in;
    }
    finished_ = framing_ == Framing::kBare || stream_.avail_in == 0;
    inflateReset(&stream_);
  }

  Input from_;
  Framing framing_;
  std::shared_ptr<size_t> stored_;
  bool outermost_;
  z_stream stream_{};
  std::string buffer_ = std::string(size_t(1) << 16, '\0');
  size_t consumed_ = 0;
  size_t produced_ = 0;
  bool finished_ = false;
};

inline Input inflated(Input input, Inflater::Framing framing, const std::shared_ptr<size_t>& stored) {
  std::string name = input.name();
  const auto inflater = std::make_shared<Inflater>(std::move(input), framing, stored);
  return {std::move(name), [inflater](char* to, size_t count) { return inflater->pull(to, count); }};
}

// What an input holds under its gzip layers.
inline Input unpacked(Input input, const std::shared_ptr<size_t>& stored = std::make_shared<size_t>(0)) {
  for (int layer = 0; input.peek(2) == kGzipMagic; ++layer) {
    if (layer == limits::kGzipLayers) throw input.error(format("is gzipped more than %d times over", layer));
    input = inflated(std::move(input), Inflater::Framing::kGzip, stored);
  }
  return input;
}

// "-" is stdin.
inline Input openInput(const std::string& path) {
  const auto file = std::make_shared<File>(path == "-" ? "/dev/stdin" : path);
  Input input(
      path == "-" ? "stdin" : path, [file](char* to, size_t count) { return file->read(to, count); },
      file->size());
  if (file->size() == 0) protectPipedInput(input.peek(4096));
  return unpacked(std::move(input));
}

}  // namespace mlp
