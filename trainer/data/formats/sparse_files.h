// The two usual files of a sparse matrix: LIBSVM's text, and the .npz of scipy.sparse.save_npz.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "../cells/numbers.h"
#include "../table.h"
#include "base/spelling.h"
#include "npy.h"
#include "sparse.h"
#include "zip.h"

namespace mlp {

// A line is a target and then pairs like 7:0.5, with any comment after a #. An index is its column's place
// from 0, so a file that counts from 1 has an empty first column, and no file's reading depends on what it
// leaves out.
class LibsvmReader {
 public:
  // `modelWidth` is the number of columns that a model has, or 0.
  LibsvmReader(Input& input, size_t modelWidth)
      : input_(input), matrix_(input.name()), modelWidth_(modelWidth) {}

  // The features and the targets.
  std::pair<Table, Table> read(Notes& notes) {
    const std::string text = input_.takeRest();
    std::string_view rest = text;
    dropPrefix(rest, "\xEF\xBB\xBF");
    while (!rest.empty()) {
      const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
      rest.remove_prefix(line.size());
      dropPrefix(rest, "\r");
      dropPrefix(rest, "\n");
      ++line_;
      readLine(line.substr(0, line.find('#')));
    }
    if (unseen_ > 0) {
      notes.push_back(
          warningAbout(input_.name(), format("left out %s with an index past the model's last, %zu",
                                             counted(unseen_, "value").c_str(), modelWidth_ - 1)));
    }
    const size_t rows = targets_.size();
    return {tableOf(matrix_.finish(std::max(width_, modelWidth_))),
            tableOf(Array{input_.name(), {rows}, std::move(targets_), {}})};
  }

 private:
  static std::string_view takeWord(std::string_view& line) {
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    line.remove_prefix(word.size());
    return word;
  }

  Error refusal(std::string_view word, const std::string& cause) const {
    return input_.error(format("line %zu: %s %s", line_, inQuotes(word).c_str(), cause.c_str()));
  }

  void readLine(std::string_view line) {
    const std::string_view first = takeWord(line);
    if (first.empty()) return;
    const std::optional<double> target =
        first.find(',') == std::string_view::npos ? readNumber(first, '.') : std::nullopt;
    if (!target) throw refusal(first, "is not one number, which a line of a LIBSVM file must start with");
    targets_.push_back(*target);
    for (std::string_view word = takeWord(line); !word.empty(); word = takeWord(line)) {
      if (startsWith(word, "qid:")) continue;
      std::string_view rest = word;
      const size_t column = npy::takeCount(rest);
      const bool isPair =
          isDigit(word[0]) && dropPrefix(rest, ":") && rest.find(',') == std::string_view::npos;
      const std::optional<double> value = !isPair                    ? std::nullopt
                                          : lowercase(rest) == "nan" ? NAN
                                                                     : readNumber(rest, '.');
      if (!value) throw refusal(word, "is not an index and a number, such as 7:0.5");
      if (column >= limits::kColumns)
        throw refusal(word, format("is past the limit of %zu columns", limits::kColumns));
      if (modelWidth_ > 0 && column >= modelWidth_) {
        ++unseen_;
        continue;
      }
      width_ = std::max(width_, column + 1);
      matrix_.add(column, *value);
    }
    matrix_.endRow();
  }

  Input& input_;
  SparseBuilder<double> matrix_;
  size_t modelWidth_;
  std::vector<double> targets_;
  size_t line_ = 0;
  size_t width_ = 1;
  size_t unseen_ = 0;
};

inline bool holdsSparseMatrix(const ZipArchive& archive) {
  const std::vector<std::string> names = archive.names();
  const auto has = [&](const char* name) { return std::count(names.begin(), names.end(), name) > 0; };
  return has("format.npy") && has("shape.npy") && has("data.npy");
}

inline Array readSparseMatrix(const ZipArchive& archive, const std::string& source) {
  const std::vector<std::string> names = archive.names();
  const auto open = [&](const char* name) {
    if (std::count(names.begin(), names.end(), name) == 0)
      throw badFile(source, format("is damaged: it lacks %s", name));
    return archive.open(name);
  };
  const auto read = [&](const char* name) {
    Input member = open(name);
    return readNpy(member);
  };
  Input layout = open("format.npy");
  npy::readHeader(layout);
  std::string kind = layout.take(16);
  kind.erase(std::remove(kind.begin(), kind.end(), '\0'), kind.end());
  if (kind != "csr")
    throw badFile(source, "holds a sparse matrix in the format " + inQuotes(kind) + "; save X.tocsr()");

  const auto wholeNumbers = [&](const char* name, auto most) {
    const Array array = read(name);
    std::vector<decltype(most)> numbers;
    for (size_t i = 0; i < array.rows(); ++i) {
      if (!array.texts.empty() || !(array.at(i) >= 0 && array.at(i) <= double(most)))
        throw badFile(source,
                      format("%s has a number that is not from 0 to the limit of %zu", name, size_t(most)));
      numbers.push_back(decltype(most)(array.at(i)));
    }
    return numbers;
  };
  const std::vector<size_t> shape = wholeNumbers("shape.npy", limits::kRows);
  const std::vector<int64_t> starts = wholeNumbers("indptr.npy", int64_t(limits::kEntries));
  const std::vector<int32_t> columns = wholeNumbers("indices.npy", int32_t(limits::kColumns));
  Array values = read("data.npy");
  if (shape.size() != 2 || starts.size() != shape[0] + 1 || !values.texts.empty() ||
      size_t(starts.back()) > std::min(columns.size(), values.rows()))
    throw badFile(source, "is a damaged sparse matrix: its arrays do not fit its shape");
  if (const auto* bytes = std::get_if<0>(&values.cells))
    values.cells = std::vector<float>(bytes->begin(), bytes->end());
  const void* entries =
      std::visit([](const auto& cells) -> const void* { return cells.data(); }, values.cells);
  return copyEntries({source,
                      shape[0],
                      {},
                      entries,
                      values.cells.index() == 2,
                      shape[1],
                      0,
                      0,
                      starts.data(),
                      columns.data()});
}

}  // namespace mlp
