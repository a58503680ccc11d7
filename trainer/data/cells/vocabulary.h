// Numbers for texts.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace mlp {

// Gives each different text a number, in order of first appearance. A column of names has millions, so
// this is one flat table with linear probing: a look-up costs one cache miss, not a chain of them.
class Vocabulary {
 public:
  size_t add(std::string text) {
    if (2 * texts.size() >= slots_.size()) grow();
    const auto hash = uint32_t(std::hash<std::string>()(text));
    Slot& slot =
        find(hash, [&](const Slot& each) { return each.hash == hash && texts[each.number - 1] == text; });
    if (slot.number == 0) {
      texts.push_back(std::move(text));
      slot = {hash, uint32_t(texts.size())};
    }
    return slot.number - 1;
  }

  std::vector<std::string> texts;

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t number = 0;  // from 1; 0 if the slot is free
  };

  template <class Matches>
  Slot& find(size_t at, const Matches& matches) {
    for (;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.number == 0 || matches(slot)) return slot;
    }
  }

  void grow() {
    const std::vector<Slot> old =
        std::exchange(slots_, std::vector<Slot>(std::max<size_t>(2 * slots_.size(), 16)));
    for (const Slot& slot : old) {
      if (slot.number != 0) find(slot.hash, [](const Slot&) { return false; }) = slot;
    }
  }

  std::vector<Slot> slots_;
};

}  // namespace mlp
