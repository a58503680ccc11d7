// Zip archives, which is what an .npz file is: stored or deflated members, with or without zip64.
// Only the central directory at the end is trusted for sizes, since a streamed archive has them nowhere else.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "array.h"

namespace mlp {

class ZipArchive {
 public:
  explicit ZipArchive(Input& input) : source_(input.name()), bytes_(input.takeRest()) { readDirectory(); }

  // Without folders, and without the hidden files that macOS adds.
  std::vector<std::string> names() const {
    std::vector<std::string> names;
    for (const Member& member : members_) {
      const std::string file = fileNameOf(member.name);
      if (!file.empty() && file[0] != '.') names.push_back(member.name);
    }
    return names;
  }

  // The archive must outlive the Input, which checks the member's size and CRC when it reaches the end.
  Input open(const std::string& name) const {
    const Member& member =
        *std::find_if(members_.begin(), members_.end(), [&](auto& m) { return m.name == name; });
    const std::string title = source_ + ":" + abridged(name, 100);
    if (member.encrypted) throw badFile(title, "is encrypted; unpack it first");
    if (member.method != 0 && member.method != Z_DEFLATED) {
      throw badFile(title, format("uses zip method %d, not deflate; unpack it first", member.method));
    }
    if (slice(member.offset, 4) != "PK\3\4") throw damaged("a member is not where the directory says");
    const size_t start = member.offset + 30 + number(member.offset + 26, 2) + number(member.offset + 28, 2);
    const auto stored = std::make_shared<size_t>(0);
    Input packed = memoryInput(title, slice(start, member.packedSize));
    const auto content = std::make_shared<Input>(
        member.method == 0 ? std::move(packed)
                           : inflated(std::move(packed), Inflater::Framing::kBare, stored));

    const auto pull = [content, member, crc = uLong(0), size = size_t(0)](char* to, size_t count) mutable {
      const size_t got = content->read(to, count);
      crc = crc32_z(crc, reinterpret_cast<const Bytef*>(to), got);
      size += got;
      if (size > member.size || (got < count && (size != member.size || crc != member.crc))) {
        throw content->error(
            format("is damaged: it has %zu bytes with CRC %08lx, but the archive lists %zu with %08lx; "
                   "download or copy it again",
                   size, crc, member.size, member.crc));
      }
      return got;
    };
    return unpacked({title, pull, member.packedSize}, stored);
  }

 private:
  struct Member {
    std::string name;
    bool encrypted;
    int method;
    uLong crc;
    size_t size;
    size_t packedSize;
    size_t offset;
  };

  Error damaged(const std::string& what) const {
    return badFile(source_,
                   format("is a truncated or damaged zip archive of %zu bytes: %s; download or copy it again",
                          bytes_.size(), what.c_str()));
  }

  std::string_view slice(size_t at, size_t count) const {
    if (at > bytes_.size() || count > bytes_.size() - at) throw damaged("it points past its own end");
    return std::string_view(bytes_).substr(at, count);
  }

  size_t number(size_t at, size_t size) const { return decodeUnsigned(slice(at, size).data(), size, false); }

  void readDirectory() {
    constexpr size_t kEndRecord = 22;
    constexpr size_t kZip64Locator = 20;
    const size_t end =
        bytes_.size() < kEndRecord ? std::string::npos : bytes_.rfind("PK\5\6", bytes_.size() - kEndRecord);
    if (end == std::string::npos) throw damaged("its directory is missing");
    size_t count = number(end + 10, 2);
    size_t at = number(end + 16, 4);
    if (end >= kZip64Locator && slice(end - kZip64Locator, 4) == "PK\6\7") {
      const size_t end64 = number(end - kZip64Locator + 8, 8);
      if (slice(end64, 4) != "PK\6\6") throw damaged("its zip64 directory is missing");
      count = number(end64 + 32, 8);
      at = number(end64 + 48, 8);
    }
    for (size_t i = 0; i < count; ++i) at = readEntry(at);
  }

  // Returns where the next entry starts.
  size_t readEntry(size_t at) {
    constexpr size_t kFixedPart = 46;
    if (slice(at, 4) != "PK\1\2") throw damaged("its directory is not where it says");
    const std::string_view name = slice(at + kFixedPart, number(at + 28, 2));
    Member member{std::string(name),  (number(at + 8, 2) & 1) != 0, int(number(at + 10, 2)),
                  number(at + 16, 4), number(at + 24, 4),           number(at + 20, 4),
                  number(at + 42, 4)};
    const size_t extras = at + kFixedPart + name.size();
    const size_t extrasEnd = extras + number(at + 30, 2);
    for (size_t extra = extras; extra + 4 <= extrasEnd; extra += 4 + number(extra + 2, 2)) {
      if (number(extra, 2) != 1) continue;
      size_t next = extra + 4;  // zip64 holds, in this order, just the fields that overflowed
      for (size_t* field : {&member.size, &member.packedSize, &member.offset}) {
        if (*field == 0xFFFFFFFF) *field = number(std::exchange(next, next + 8), 8);
      }
    }
    members_.push_back(std::move(member));
    return extrasEnd + number(at + 32, 2);
  }

  std::string source_;
  std::string bytes_;
  std::vector<Member> members_;
};

}  // namespace mlp
