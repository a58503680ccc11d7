// What a column holds, and how text spells its values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace mlp {

// A file's columns are all kText. Training guesses a type for each, and the model keeps it.
enum class ColumnType : uint8_t { kText, kNumber, kBoolean, kDate, kCategory };

// The zone that a column's times came with. UTC agrees with either of the others.
enum class Zone : uint8_t { kUtc, kNone, kLocal };

struct Notation {
  std::string unit{};              // such as %, € or kg
  bool unitIsOptional = false;     // some cells of the training file lacked it
  bool inWords = false;            // booleans were spelt like yes and no, which other programs take for text
  bool textIsMissing = false;      // --numeric named the column
  bool otherDecimalMark = false;   // it has a comma where the rest of the file has a point, or the reverse
  std::optional<bool> dayFirst{};  // how a date like 01/02/2024 is read, if that is known
  Zone zone = Zone::kUtc;
};

}  // namespace mlp
