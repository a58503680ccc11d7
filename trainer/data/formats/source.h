// From a path to tables. A data set may be one file, a folder of files, or an archive of arrays.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "../csv/reader.h"
#include "folder.h"
#include "idx.h"
#include "npy.h"
#include "sparse_files.h"
#include "zip.h"

namespace mlp {

// One split of a data set. Its targets are among the table's columns, unless they came apart from it.
struct Source {
  Table table;
  std::optional<Table> labels;
};

// What is known while reading, and what is learned.
struct Reading {
  TableHints hints;
  Notes notes;
};

// The flags may describe text that would pass for binary data.
inline FileKind kindOf(Input& input, const Reading& reading) {
  return sniff(input, reading.hints.given.delimiter || !reading.hints.given.encoding.empty());
}

// Rows and labels pair off in order. If both files start with the same index, it shows whether they should.
inline void checkOrder(const Table& table, const Table& labels) {
  if (!table.named || !labels.named || labels.width() < 2 || table.columns[0].name != labels.columns[0].name)
    return;
  size_t row = 0;
  while (row < table.rows && table.text(row, 0) == labels.text(row, 0)) ++row;
  if (row == table.rows) return;
  const auto sortedIndex = [](const Table& of) {
    std::vector<std::string> index;
    for (size_t i = 0; i < of.rows; ++i) index.push_back(of.text(i, 0));
    std::sort(index.begin(), index.end());
    return index;
  };
  if (sortedIndex(table) != sortedIndex(labels)) return;
  throw labels.errorAt(row, 0,
                       "the index is that of " + table.source +
                           " in another order; sort the two alike or, if they do match, remove this column");
}

// Only a LIBSVM file has its labels apart from its columns.
inline Source readSource(Input input, Reading& reading) {
  switch (kindOf(input, reading)) {
    case FileKind::kIdx:
      return {tableOf(readIdx(input)), {}};
    case FileKind::kNpy:
      return {tableOf(readNpy(input)), {}};
    case FileKind::kLibsvm: {
      auto [features, targets] = LibsvmReader(input, reading.hints.modelWidth).read(reading.notes);
      return {std::move(features), std::move(targets)};
    }
    case FileKind::kText:
      return {readCsv(input, reading.hints, reading.notes), {}};
    default:
      throw input.error("is an archive inside an archive; unpack it first");
  }
}

inline Table readTable(Input input, Reading& reading) { return readSource(std::move(input), reading).table; }

// Opened once and read at most once for each split, so a pipe will do.
class DataPath {
 public:
  DataPath(std::string path, Reading& reading) : path_(std::move(path)), reading_(reading) {
    if (isFolder(path_)) {
      if (access(path_.c_str(), R_OK | X_OK) != 0)
        throw badFile(path_, format("cannot read: %s", strerror(errno)));
      names_ = dataFilesUnder(path_);
      for (const std::string& name : names_) {
        if (parseName(name).split != Split::kUnnamed)
          protectInput(name);  // even a split that is not read now
      }
      if (names_.empty())
        throw badFile(path_, "holds no IDX, .npy, .npz, CSV, TSV or text files; give the data's own path");
      if (names_.size() > 1 || parseName(names_[0]).split != Split::kUnnamed) return;
      path_ = std::exchange(names_, {})[0];  // such as a folder that holds only mnist.npz
    }
    file_ = openInput(path_);
    if (kindOf(*file_, reading_) == FileKind::kZip) openArchive();
  }

  bool has(Split split) const { return !choose(split).features.empty(); }

  // The first of these splits that is there. A lone table or array serves as any of them.
  // Labels are taken from `labelsPath`, or else looked for if `findLabels`.
  Source read(std::initializer_list<Split> splits, const std::string& labelsPath, bool findLabels) {
    findLabels = findLabels && labelsPath.empty();
    Source source = file_ ? readSource(std::move(*file_), reading_) : readSplit(splits, findLabels);
    const bool wantsNeighbour = findLabels && !source.labels && (archive_ || file_) &&
                                (source.table.isArray() || parseName(path_).features);
    const std::string path = wantsNeighbour ? labelsBeside(path_) : labelsPath;
    if (isFolder(path)) throw badFile(path, "is a folder; the labels must be given as one file");
    if (!path.empty()) source.labels = withLabelHints([&] { return DataPath(path, reading_).readLabels(); });
    if (source.labels) {
      const auto shape = [](const Table& table) {
        return table.isArray() ? table.shape : std::vector<size_t>{table.rows, table.width()};
      };
      checkPair(source.table.source, shape(source.table), source.labels->source, shape(*source.labels));
      checkOrder(source.table, *source.labels);
    }
    return source;
  }

 private:
  // What a model knows of its features says nothing of a file of labels, except the encoding.
  Table withLabelHints(const std::function<Table()>& read) {
    const TableHints all = reading_.hints;
    if (all.model && reading_.hints.given.encoding.empty())
      reading_.hints.given.encoding = all.model->dialect.encoding;
    reading_.hints.model.reset();
    Table labels = read();
    reading_.hints = all;
    return labels;
  }

  void openArchive() {
    archive_.emplace(*file_);
    file_.reset();
    if (holdsSparseMatrix(*archive_)) return;
    const std::vector<std::string> all = archive_->names();
    for (const std::string& name : all) {
      if (name == "[Content_Types].xml" || name == "mimetype") {
        throw badFile(path_, "is a spreadsheet or document; save the sheet as CSV");
      }
    }
    for (const Extensions extensions : {Extensions::kOfData, Extensions::kOfText}) {
      const auto wanted = [&](const std::string& name) {
        return all.size() == 1 || mayHoldData(fileNameOf(name), extensions);
      };
      if (names_.empty()) std::copy_if(all.begin(), all.end(), std::back_inserter(names_), wanted);
    }
    if (names_.empty()) throw badFile(path_, "is an archive with no arrays or tables in it");
  }

  SplitNames choose(Split split) const {
    // numpy.savez(file, x, y) names its arrays by position.
    if (archive_ && names_ == std::vector<std::string>{"arr_0.npy", "arr_1.npy"}) {
      return split == Split::kUnnamed ? SplitNames{names_[0], names_[1]} : SplitNames{};
    }
    return chooseSplit(path_, names_, split);
  }

  Source readSplit(std::initializer_list<Split> splits, bool findLabels) {
    if (archive_ && holdsSparseMatrix(*archive_)) return {tableOf(readSparseMatrix(*archive_, path_)), {}};
    SplitNames chosen;
    for (const Split split : splits) {
      if (chosen.features.empty()) chosen = choose(split);
    }
    if (archive_ && names_.size() == 1) chosen = {names_[0], ""};
    if (chosen.features.empty()) {
      std::vector<std::string> names;
      for (const std::string& name : names_) names.push_back(fileNameOf(name));
      const char* word = *splits.begin() == Split::kTrain ? "train" : "test";
      throw badFile(path_,
                    format("has no %s split, such as %s-images or x_%s, among %s; give the file itself", word,
                           word, word, listed(names).c_str()));
    }
    const std::string labels = findLabels ? chosen.labels : "";
    if (!archive_) {
      return DataPath(chosen.features, reading_).read({*splits.begin(), Split::kUnnamed}, labels, findLabels);
    }
    Source source = readSource(archive_->open(chosen.features), reading_);
    if (!labels.empty())
      source.labels = withLabelHints([&] { return readTable(archive_->open(labels), reading_); });
    return source;
  }

  Table readLabels() {
    if (file_) return readTable(std::move(*file_), reading_);
    std::vector<std::string> names = names_;
    const auto other = [&](const std::string& name) { return names_.size() > 1 && !parseName(name).labels; };
    names.erase(std::remove_if(names.begin(), names.end(), other), names.end());
    if (!archive_ || names.size() != 1) {
      throw badFile(path_, "should hold one array of labels, but holds " + listed(names_));
    }
    return readTable(archive_->open(names[0]), reading_);
  }

  std::string path_;
  Reading& reading_;
  std::optional<Input> file_;
  std::optional<ZipArchive> archive_;
  std::vector<std::string> names_;  // of the folder's files or the archive's members
};

}  // namespace mlp
