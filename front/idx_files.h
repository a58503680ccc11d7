// Reads the capstone's images with the trainer's readers, which find them however they were unpacked.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "course/capstone.h"
#include "trainer/data/formats/folder.h"
#include "trainer/data/formats/idx.h"

namespace mlp::front {

inline Array readIdxFile(const std::string& path) {
  Input input = openInput(path);
  if (sniff(input) != FileKind::kIdx) throw input.error("is not an IDX file, which the capstone needs");
  return readIdx(input);
}

// The images of the training or the test split, and their labels.
inline std::pair<course::IdxBytes, course::IdxBytes> readIdxSplit(const std::string& folder, Split split) {
  const SplitNames paths = chooseSplit(folder, dataFilesUnder(folder), split);
  if (paths.features.empty() || paths.labels.empty()) {
    const std::string name = format("%s-%s-ubyte.gz", split == Split::kTrain ? "train" : "t10k",
                                    paths.features.empty() ? "images-idx3" : "labels-idx1");
    throw badFile(joinPath(folder, name),
                  "is missing, with or without .gz; the folder needs all four IDX files");
  }
  Array images = readIdxFile(paths.features);
  const Array labels = readIdxFile(paths.labels);
  checkPair(images.source, images.shape, labels.source, labels.shape);
  auto* pixels = std::get_if<0>(&images.cells);
  if (pixels == nullptr)
    throw badFile(images.source, "does not hold unsigned bytes, which the capstone needs");

  course::IdxBytes classes{labels.source, labels.rows()};
  for (size_t row = 0; row < labels.rows(); ++row) {
    const double label = labels.at(row * labels.width());
    if (!(label >= 0 && label < 256) || label != int(label))
      throw badFile(labels.source, format("label %zu is %g; the capstone needs 0 to 9", row + 1, label));
    classes.bytes.push_back(uint8_t(label));
  }
  return {{images.source, images.rows(), images.width(), std::move(pixels->writable())}, classes};
}

// For Extras::readFiles.
inline std::vector<course::IdxBytes> readIdxFiles(const std::string& folder) {
  std::vector<course::IdxBytes> files;
  for (const Split split : {Split::kTrain, Split::kTest}) {
    auto [images, labels] = readIdxSplit(folder, split);
    files.push_back(std::move(images));
    files.push_back(std::move(labels));
  }
  return files;
}

}  // namespace mlp::front
