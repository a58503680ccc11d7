// Finds the training and test files of a data set from their names, however they were unpacked.
//
// Names only say which file plays which part. What is in a file is told from its content.
#pragma once

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <string>
#include <vector>

#include "sniff.h"

namespace mlp {

enum class Split : uint8_t { kUnnamed, kTrain, kTest, kValidation };

// What the name of a file, or of an array in an archive, says about it.
struct NameParts {
  std::string name;
  Split split = Split::kUnnamed;
  bool labels = false;
  bool features = false;  // it says so, rather than merely not saying "labels"
  std::string family;     // the other words, such as "emnist letters"
  std::string text;       // the extension, if it is one of text
};

// In lower case. x_train, trainX and Xtrain all have the words x and train.
inline std::vector<std::string> wordsOf(const std::string& name) {
  std::string parted;
  for (size_t at = 0; at < name.size(); ++at) {
    if (at > 0 && std::islower(uint8_t(name[at - 1])) != 0 && std::isupper(uint8_t(name[at])) != 0)
      parted += ' ';
    parted += std::string_view("-_.").find(name[at]) == std::string_view::npos ? name[at] : ' ';
  }
  std::vector<std::string> words;
  for (std::string word : splitAt(lowercase(parted), ' ')) {
    for (const std::string split : {"train", "test", "val"}) {
      for (const std::string letter : {"x", "y"}) {
        if (word != letter + split && word != split + letter) continue;
        words.push_back(letter);
        word = split;
      }
    }
    words.push_back(word);
  }
  return words;
}

inline NameParts parseName(const std::string& name) {
  NameParts parts;
  parts.name = name;
  for (const std::string& word : wordsOf(fileNameOf(name))) {
    if (isOneOf(word, {"train", "training"})) {
      parts.split = Split::kTrain;
    } else if (isOneOf(word, {"test", "testing", "t10k"})) {
      parts.split = Split::kTest;
    } else if (isOneOf(word, {"val", "valid", "validation"})) {
      parts.split = Split::kValidation;
    } else if (isOneOf(word, {"labels", "label", "y", "targets", "target"})) {
      parts.labels = true;
    } else if (isOneOf(word, {"images", "image", "imgs", "x", "data", "features", "inputs"})) {
      parts.features = true;
    } else if (isOneOf(word, {"csv", "tsv", "txt", "dat"})) {
      parts.text = word;
    } else if (!startsWith(word, "idx") &&
               !isOneOf(word, {"", "ubyte", "byte", "short", "int", "float", "double", "gz", "npy", "npz"})) {
      parts.family += word + " ";
    }
  }
  return parts;
}

// The features of one split and, if they are kept apart, its labels. Either may be empty.
struct SplitNames {
  std::string features;
  std::string labels;
};

// Of names that differ only in spelling, such as F and F.gz, the first is taken.
inline SplitNames chooseSplit(const std::string& where, const std::vector<std::string>& names, Split split) {
  std::vector<NameParts> features;
  std::vector<NameParts> labels;
  for (const std::string& name : names) {
    const NameParts parts = parseName(name);
    if (parts.split == split) (parts.labels ? labels : features).push_back(parts);
  }
  const auto unmarked = [](const NameParts& parts) { return !parts.features; };
  if (!std::all_of(features.begin(), features.end(), unmarked)) {
    features.erase(std::remove_if(features.begin(), features.end(), unmarked), features.end());
  }
  if (features.empty()) return {"", labels.empty() ? "" : labels[0].name};
  const NameParts& chosen = features[0];
  for (const NameParts& other : features) {
    const bool apart = folderOf(other.name) != folderOf(chosen.name) &&
                       folderOf(folderOf(other.name)) != folderOf(chosen.name) &&
                       folderOf(folderOf(chosen.name)) != folderOf(other.name);
    if (other.family != chosen.family || other.text != chosen.text || apart) {
      throw badFile(where, "holds more than one data set (" + chosen.name + " and " + other.name +
                               "); give the one that you want");
    }
  }
  for (const NameParts& other : labels) {
    if (other.family == chosen.family) return {chosen.name, other.name};
  }
  return {chosen.name, labels.size() == 1 ? labels[0].name : ""};
}

// A .txt file may as well be someone's notes, so those count only where there is nothing else.
enum class Extensions : uint8_t { kOfData, kOfText };

inline bool mayHoldData(const std::string& name, Extensions extensions) {
  const std::string lower = lowercase(name);
  const std::string extension = lower.substr(lower.rfind('.') + 1);
  if (extensions == Extensions::kOfText)
    return isOneOf(extension, {"txt", "data", "dat"}) && !startsWith(lower, "readme") &&
           !startsWith(lower, "licen");
  return lower.find("idx") != std::string::npos
             ? !isOneOf(extension, {"md5", "sha256", "part", "tmp", "bak"})
             : isOneOf(extension, {"gz", "npy", "npz", "csv", "tsv"}) ||
                   (extension == lower && parseName(name).split != Split::kUnnamed);
}

// The data files in a folder, with those in folders named like data files: some unpackers make these.
inline std::vector<std::string> dataFilesIn(const std::string& folder, Extensions extensions) {
  std::vector<std::string> paths;
  for (const std::string& name : listFolder(folder)) {
    if (!mayHoldData(name, extensions)) continue;
    const std::string path = joinPath(folder, name);
    if (!isFolder(path)) paths.push_back(path);
    for (const std::string& inner : listFolder(path)) {
      if (mayHoldData(inner, extensions) && !isFolder(joinPath(path, inner)))
        paths.push_back(joinPath(path, inner));
    }
  }
  return paths;
}

// The same, or else those of the nearest folders below it that have a split: raw/, FashionMNIST/raw/.
inline std::vector<std::string> dataFilesUnder(const std::string& folder,
                                               Extensions extensions = Extensions::kOfData) {
  constexpr int kDeepest = 2;
  std::vector<std::string> level{folder};
  for (int depth = 0; depth <= kDeepest; ++depth) {
    std::vector<std::string> paths;
    std::vector<std::string> below;
    for (const std::string& parent : level) {
      for (const std::string& path : dataFilesIn(parent, extensions)) paths.push_back(path);
      for (const std::string& name : listFolder(parent)) {
        if (isFolder(joinPath(parent, name))) below.push_back(joinPath(parent, name));
      }
    }
    const auto named = [](const std::string& path) { return parseName(path).split != Split::kUnnamed; };
    if (std::any_of(paths.begin(), paths.end(), named)) return paths;
    level = below;
  }
  const std::vector<std::string> paths = dataFilesIn(folder, extensions);
  return paths.empty() && extensions == Extensions::kOfData ? dataFilesUnder(folder, Extensions::kOfText)
                                                            : paths;
}

// The labels file that lies beside a file of features, or nothing.
inline std::string labelsBeside(const std::string& path) {
  const NameParts features = parseName(path);
  for (const Extensions extensions : {Extensions::kOfData, Extensions::kOfText}) {
    for (const std::string& other : dataFilesIn(folderOf(path), extensions)) {
      const NameParts parts = parseName(other);
      if (parts.labels && !features.labels && parts.split == features.split &&
          parts.family == features.family)
        return other;
    }
  }
  return "";
}

}  // namespace mlp
