// How a message names a setting: in the words of whoever made the call.
//
//   "give " + setting("day-first")       give --day-first       give day_first
//   "use " + setting("loss", "mse")      use --loss mse         use loss='mse'
//
// The first argument is the setting's key in trainer/api/settings/table.h.
#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace mlp {

// Spells a setting, and its value unless that is empty.
using SettingSpeller = std::string (*)(std::string_view key, std::string_view value);

inline std::string asFlag(std::string_view key, std::string_view value = "") {
  return std::string("--").append(key).append(value.empty() ? "" : " ").append(value);
}

// While one exists, the messages that this thread writes are spelt by `speller`. Otherwise they name flags.
class CallersWords {
 public:
  explicit CallersWords(SettingSpeller speller) : earlier_(std::exchange(current_, speller)) {}
  CallersWords(const CallersWords&) = delete;
  CallersWords& operator=(const CallersWords&) = delete;
  ~CallersWords() { current_ = earlier_; }

  static SettingSpeller current() { return current_; }

 private:
  static inline thread_local SettingSpeller current_ = asFlag;
  SettingSpeller earlier_;
};

inline std::string setting(std::string_view key, std::string_view value = "") {
  return CallersWords::current()(key, value);
}

}  // namespace mlp
