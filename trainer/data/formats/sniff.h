// Tells what a file is from its first bytes. Its name plays no part.
#pragma once

#include <string>
#include <string_view>

#include "../cells/encoding.h"
#include "../cells/numbers.h"
#include "input.h"

namespace mlp {

enum class FileKind : uint8_t { kIdx, kNpy, kZip, kLibsvm, kText };

// Lines of a label and then only pairs like 2:1.5. Times of day, with two digits after each colon, are not
// such pairs.
inline bool isLibsvm(std::string_view head) {
  dropPrefix(head, "\xEF\xBB\xBF");
  std::string text(head.substr(0, head.find_last_of(" \t\r\n")));  // the last word may be cut
  std::replace(text.begin(), text.end(), '\t', ' ');
  std::replace(text.begin(), text.end(), '\r', '\n');
  for (const std::string& line : splitAt(text, '\n')) {
    const std::vector<std::string> words = splitAt(trimmed(line.substr(0, line.find('#'))), ' ');
    if (words.empty()) continue;
    if (words[0].find_first_not_of("+-.,e0123456789") != std::string::npos) return false;
    bool onlyTimes = true;
    for (size_t i = 1; i < words.size(); ++i) {
      if (words[i].empty()) continue;
      const std::vector<std::string> pair = splitAt(words[i], ':');
      if (pair.size() != 2 || !(pair[0] == "qid" || isNumber(pair[0])) || !readNumber(pair[1], '.'))
        return false;
      if (pair[1].find(',') != std::string::npos) return false;  // a time, and the next cell
      onlyTimes = onlyTimes && pair[1].size() == 2 && isDigit(pair[1][0]);
    }
    if (!onlyTimes) return true;
  }
  return false;
}

// Text has few control characters, and no run of zeros.
inline bool isBinary(std::string_view head) {
  const auto control = [](char c) { return uint8_t(c) < 7 || (uint8_t(c) > 13 && uint8_t(c) < 26); };
  return head.find(std::string_view("\0\0\0", 3)) != std::string_view::npos ||
         (markedEncoding(head).empty() &&
          size_t(std::count_if(head.begin(), head.end(), control)) > 1 + head.size() / 40);
}

// What a file that holds no data for us really is, and what to do about it; else nothing.
inline const char* describeForeignFile(std::string_view head) {
  using namespace std::string_view_literals;
  struct Signature {
    size_t at;
    std::string_view magic;
    const char* description;
  };
  static constexpr Signature kSignatures[] = {
      {0, "version https://git-lfs", "a git-lfs pointer, not the data; run `git lfs pull`"},
      {0,
       "\xFD"
       "7zXZ",
       "compressed with xz; unpack it first"},
      {4, "1AY&SY", "compressed with bzip2; unpack it first"},
      {0, "\x28\xB5\x2F\xFD", "compressed with zstd; unpack it first"},
      {0, "7z\xBC\xAF", "a 7z archive; unpack it first"},
      {257, "ustar\0"sv, "a tar archive; unpack it and give the folder"},
      {257, "ustar  \0"sv, "a tar archive; unpack it and give the folder"},
      {0, "PAR1\x15", "a Parquet file; save it as CSV or .npy"},
      {0, "ARROW1\0"sv, "an Arrow file; save it as CSV or .npy"},
      {0, "\x89HDF", "an HDF5 file; save its arrays as .npy or .npz"},
      {0, "\xD0\xCF\x11\xE0", "an Excel workbook; save the sheet as CSV"},
      {0, "SQLite format 3", "an SQLite database; export the table as CSV"},
      {0, "%PDF-", "a PDF document, not data"},
      {0, "\x89PNG", "a PNG picture; put the pictures' pixels in a .npy file"},
      {0, "\xFF\xD8\xFF", "a JPEG picture; put the pictures' pixels in a .npy file"},
      {0, "\x80\x04\x95", "a Python pickle; save its arrays as .npy or .npz"},
      {0, "\x80\x05\x95", "a Python pickle; save its arrays as .npy or .npz"},
      {6, "\0\0{\""sv, "a safetensors model, not data"},
  };
  for (const Signature& signature : kSignatures) {
    if (head.size() > signature.at && startsWith(head.substr(signature.at), signature.magic)) {
      return signature.description;
    }
  }
  const size_t first = head.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  const std::string opening = lowercase(head.substr(std::min(first, head.size()), 16));
  for (const char* tag : {"<!doctype", "<html", "<head", "<?xml", "<!--"}) {
    if (startsWith(opening, tag)) return "a web page (HTML), not data; download the raw file instead";
  }
  if (startsWith(opening, "@relation") ||
      (startsWith(opening, "%") && lowercase(head).find("\n@relation") != std::string::npos))
    return "an ARFF file; save it as CSV";
  for (const char* json : {"{\"", "[{", "{\n", "[\n", "{\r", "[\r", "[["}) {
    if (startsWith(opening, json)) return "JSON; save it as CSV";
  }
  return nullptr;
}

// Refuses a file that is none of the kinds.
inline FileKind sniff(Input& input, bool mayLookBinary = false) {
  const std::string_view head =
      input.peek(input.peek(1) == "%" ? 1 << 16 : 512);  // ARFF's comments may be long
  if (head.empty()) throw input.error("is empty; download or save it again");
  if (head.size() >= 3 && head[0] == 0 && head[1] == 0 && head[2] >= 0x08 && head[2] <= 0x0E)
    return FileKind::kIdx;
  if (startsWith(head, kNpyMagic)) return FileKind::kNpy;
  if (startsWith(head, "PK\3\4") || startsWith(head, "PK\5\6")) return FileKind::kZip;
  if (const char* description = describeForeignFile(head))
    throw input.error(std::string("is ") + description);
  if (isLibsvm(input.peek(4096))) return FileKind::kLibsvm;
  if (!mayLookBinary && isBinary(input.peek(512)))
    throw input.error("is binary data of no known kind: not IDX, .npy or .npz. If it is text, give " +
                      setting("encoding"));
  return FileKind::kText;
}

}  // namespace mlp
