// Loads the images that the capstone trains on, from four IDX files.
//
// IDX is the format of MNIST and its relatives: two zero bytes, the element type, the number of dimensions,
// a 32-bit size for each, and then the elements. Everything is big-endian.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/bundled_data.h"
#include "trainer/model/dataset.h"

#if !__has_include(<zlib.h>)
#error "zlib's headers are missing. Install zlib1g-dev (Debian, Ubuntu) or zlib-devel (Fedora)"
#else
#include <zlib.h>
#endif

namespace mlp {

constexpr size_t kCapstoneTrainRows = 6000;
constexpr int kCapstonePixels = 784;
constexpr int kCapstoneClasses = 10;
constexpr uint32_t kFashionMnistCrc = 0x3f6c867;  // of the pixels and labels that the capstone uses

struct CapstoneData {
  std::string name;  // "Fashion-MNIST" only if the content is
  Dataset train;
  Dataset test;
};

// An IDX file of unsigned bytes: `rows` times `width` of them.
struct IdxBytes {
  std::string path;
  size_t rows = 0;
  size_t width = 1;
  std::vector<uint8_t> values{};
};

// zlib reads a file that is not gzipped as it is.
inline IdxBytes readIdxBytes(const std::string& path) {
  protectInput(path);
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw badFile(path, format("cannot read: %s", std::strerror(errno)));
  std::vector<uint8_t> bytes;
  std::vector<uint8_t> block(1 << 16);
  for (int got = 0; (got = gzread(file.get(), block.data(), block.size())) > 0;) {
    if (bytes.size() > size_t(1) << 30) throw badFile(path, "holds more than the limit of 1 GiB");
    bytes.insert(bytes.end(), block.begin(), block.begin() + got);
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status != Z_OK) throw badFile(path, "is truncated or damaged; download or copy it again");

  constexpr uint8_t kUnsignedByte = 0x08;
  const size_t header = bytes.size() < 4 ? 0 : 4 + 4 * size_t(bytes[3]);
  if (header < 8 || header > bytes.size() || bytes[0] != 0 || bytes[1] != 0 || bytes[2] != kUnsignedByte)
    throw badFile(path, "is not an IDX file of unsigned bytes, which the capstone needs");
  const auto sizeAt = [&](size_t at) {
    return 16777216.0 * bytes[at] + (bytes[at + 1] << 16 | bytes[at + 2] << 8 | bytes[at + 3]);
  };
  double count = 1;  // a double cannot wrap around
  for (size_t at = 4; at < header; at += 4) count *= sizeAt(at);
  if (count == 0 || count != double(bytes.size() - header))
    throw badFile(path, format("has %zu values, and its header says %.0f", bytes.size() - header, count));
  const auto rows = size_t(sizeAt(4));
  bytes.erase(bytes.begin(), bytes.begin() + ptrdiff_t(header));
  return {path, rows, bytes.size() / rows, std::move(bytes)};
}

// The images and the labels of the training or the test split.
using IdxSplit = std::pair<IdxBytes, IdxBytes>;

inline Error missingIdxFile(const std::string& folder, bool train, const char* ending) {
  return badFile(joinPath(folder, (train ? "train" : "t10k") + std::string(ending) + ".gz"),
                 "is missing, with or without .gz; the folder needs all four IDX files");
}

inline IdxSplit readIdxSplit(const std::string& folder, bool train) {
  const auto read = [&](const char* ending) {
    const std::string path = joinPath(folder, (train ? "train" : "t10k") + std::string(ending));
    if (!pathExists(path) && !pathExists(path + ".gz")) throw missingIdxFile(folder, train, ending);
    return readIdxBytes(pathExists(path) ? path : path + ".gz");
  };
  return {read("-images-idx3-ubyte"), read("-labels-idx1-ubyte")};
}

// The first `wanted` rows of a split, or all of them if that is 0. A pixel reaches the network as byte / 255.
inline Dataset capstoneRows(IdxSplit&& split, size_t wanted) {
  auto& [images, labels] = split;
  if (images.width == 1) throw badFile(images.path, "holds labels, not images");
  if (images.width != kCapstonePixels)
    throw badFile(images.path,
                  format("has %zu values in an image; the capstone needs 28 x 28", images.width));
  if (labels.width != 1 || labels.rows != images.rows)
    throw badFile(labels.path, "does not have one label for each image of " + images.path);
  if (images.rows < wanted)
    throw badFile(images.path, format("has %zu images; the capstone needs %zu", images.rows, wanted));

  Dataset data;
  data.rows = int(wanted > 0 ? wanted : images.rows);
  data.features = kCapstonePixels;
  images.values.resize(size_t(data.rows) * kCapstonePixels);
  images.values.shrink_to_fit();
  data.cells = std::move(images.values);
  data.offsets.assign(kCapstonePixels, 0);
  data.divisors.assign(kCapstonePixels, 255);
  data.labels.assign(labels.values.begin(), labels.values.begin() + data.rows);
  for (int row = 0; row < data.rows; ++row) {
    if (data.labels[row] < kCapstoneClasses) continue;
    throw badFile(labels.path, format("label %d is %d; the capstone needs 0 to 9 (`train` takes any labels)",
                                      row + 1, data.labels[row]));
  }
  return data;
}

// The first 6,000 training images and all the test images, in file order.
inline CapstoneData loadCapstoneData(const std::string& folderOrEmpty,
                                     IdxSplit (*readSplit)(const std::string&, bool) = readIdxSplit) {
  const std::string folder = folderOrEmpty.empty() ? bundledDataFolder() : folderOrEmpty;
  if (!isFolder(folder)) {
    throw badFile(
        folder,
        std::string(pathExists(folder) ? "is not a folder" : "no such folder") +
            "; the cases need a folder with the four IDX files (for other data, use mlp_train train)");
  }
  CapstoneData data{"", capstoneRows(readSplit(folder, true), kCapstoneTrainRows),
                    capstoneRows(readSplit(folder, false), 0)};
  uLong crc = 0;
  for (const Dataset* split : {&data.train, &data.test}) {
    const std::vector<uint8_t> labels(split->labels.begin(), split->labels.end());
    for (const auto* bytes : {&std::get<0>(split->cells), &labels})
      crc = crc32_z(crc, bytes->data(), bytes->size());
  }
  data.name = crc == kFashionMnistCrc ? "Fashion-MNIST" : "other IDX images";
  return data;
}

}  // namespace mlp
