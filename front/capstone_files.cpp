// The reader of capstone_files.h.

#include "capstone_files.h"

#include "trainer/data/formats/folder.h"
#include "trainer/data/formats/idx.h"

namespace mlp {
namespace {

Array readIdxFile(const std::string& path) {
  Input input = openInput(path);
  if (sniff(input) != FileKind::kIdx) throw input.error("is not an IDX file, which the capstone needs");
  return readIdx(input);
}

}  // namespace

IdxSplit findIdxSplit(const std::string& folder, bool train) {
  const SplitNames paths = chooseSplit(folder, dataFilesUnder(folder), train ? Split::kTrain : Split::kTest);
  if (paths.features.empty()) throw missingIdxFile(folder, train, "-images-idx3-ubyte");
  if (paths.labels.empty()) throw missingIdxFile(folder, train, "-labels-idx1-ubyte");
  Array images = readIdxFile(paths.features);
  const Array labels = readIdxFile(paths.labels);
  checkPair(images.source, images.shape, labels.source, labels.shape);
  auto* pixels = std::get_if<0>(&images.cells);
  if (pixels == nullptr)
    throw badFile(images.source, "does not hold unsigned bytes, which the capstone needs");

  IdxBytes bytes{labels.source, labels.rows()};
  for (size_t row = 0; row < labels.rows(); ++row) {
    const double label = labels.at(row * labels.width());
    if (!(label >= 0 && label < 256) || label != int(label))
      throw badFile(labels.source, format("label %zu is %g; the capstone needs 0 to 9", row + 1, label));
    bytes.values.push_back(uint8_t(label));
  }
  return {IdxBytes{images.source, images.rows(), images.width(), std::move(*pixels)}, bytes};
}

}  // namespace mlp
