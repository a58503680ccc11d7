// NVIDIA's rules for what one warp's load or store costs.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "base/random.h"
#include "counts.h"

namespace mlp::analysis {

constexpr int kBanks = 32;

struct Request {
  uint32_t lanes = 0;
  unsigned bytes = 0;  // for each lane
  std::array<uintptr_t, 32> addresses{};

  template <class Visit>
  void forEachAddress(Visit visit, uint32_t among = ~0U) const {
    for (uint32_t left = lanes & among; left != 0; left &= left - 1) visit(addresses[__builtin_ctz(left)]);
  }
  uintptr_t first() const { return addresses[__builtin_ctz(lanes)]; }

  // Two requests of one pattern differ only by an offset that all lanes share.
  uint64_t pattern() const {
    uint64_t hash = uint64_t(lanes) << 8 | bytes;
    forEachAddress([&](uintptr_t address) { hash = hash * 0x9e3779b97f4a7c15 + (address - first()); });
    return hash;
  }
};

// Global memory moves in sectors of 32 bytes, and a request pays for each that any of its lanes touches.
struct Footprint {
  std::array<uintptr_t, 32> sectors{};
  std::array<uint8_t, 32> mostOnOneAddress{};  // the lanes, in each of those
  int sectorCount = 0;
  int lines = 0;
  int bytes = 0;  // that differ
  bool isAscending = true;

  explicit Footprint(const Request& request) {
    std::array<uintptr_t, 32> sorted{};
    int count = 0;
    request.forEachAddress([&](uintptr_t address) { sorted[count++] = address; });
    isAscending = std::is_sorted(sorted.begin(), sorted.begin() + count);
    if (!isAscending) std::sort(sorted.begin(), sorted.begin() + count);
    for (int i = 0, same = 0; i < count; ++i) {
      const auto isNew = [&](int unit) { return i == 0 || sorted[i] / unit != sorted[i - 1] / unit; };
      same = isNew(1) ? 1 : same + 1;
      bytes += isNew(1) ? int(request.bytes) : 0;
      lines += int(isNew(kLineBytes));
      if (isNew(kSectorBytes)) sectors[sectorCount++] = sorted[i] / kSectorBytes;
      mostOnOneAddress[sectorCount - 1] = std::max<int>(mostOnOneAddress[sectorCount - 1], same);
    }
  }

  int idealSectors() const { return ceilDiv(bytes, kSectorBytes); }
};

struct BankUse {
  int wavefronts = 0;
  int conflicts = 0;  // the wavefronts that a better layout would spare
};

// Shared memory has 32 banks, and in one pass, a wavefront, each gives one word, to any number of lanes.
// 8-byte accesses go half a warp at a time, and 16-byte ones a quarter. A load takes two such groups at once
// if its lanes agree in pairs: each with its neighbour, or each with the next but one.
inline BankUse bankUse(const Request& request, bool isLoad) {
  const auto agree = [&](int distance) {
    for (int lane = 0; lane < 32; ++lane) {
      const bool both = (request.lanes >> lane & request.lanes >> (lane ^ distance) & 1) != 0;
      if (both && request.addresses[lane] != request.addresses[lane ^ distance]) return false;
    }
    return true;
  };
  const int words = std::max(int(request.bytes) / 4, 1);
  const int together = 32 / words * (words > 1 && isLoad && (agree(1) || agree(2)) ? 2 : 1);
  BankUse use;
  for (int first = 0; first < 32; first += together) {
    uintptr_t asked[kBanks][32];
    int depth[kBanks] = {};
    int deepest = 0;
    request.forEachAddress(
        [&](uintptr_t address) {
          const uintptr_t word = address / 4;  // an aligned vector's other words fare as its first does
          const size_t bank = word % kBanks;
          if (std::find(asked[bank], asked[bank] + depth[bank], word) != asked[bank] + depth[bank]) return;
          asked[bank][depth[bank]++] = word;
          deepest = std::max(deepest, depth[bank]);
        },
        uint32_t((uint64_t(1) << together) - 1) << first);
    use.wavefronts += deepest;
    use.conflicts += std::max(deepest - 1, 0);
  }
  return use;
}

// A warp's loads from shared memory, or its stores, with nothing between them that fixes their order. nvcc
// unrolls loops, drops the repeats, and joins aligned neighbours into 8- and 16-byte accesses. So does this.
class SharedRun {
 public:
  bool full() const { return requests_.size() == 512; }

  void add(const Request& request, Counts& site) {
    keys_.push_back({request.pattern(), request.first(), requests_.size()});
    requests_.emplace_back(request, &site);
  }

  // Shows `visit` each request that is left, with its site.
  template <class Visit>
  void flush(Visit visit) {
    std::sort(keys_.begin(), keys_.end(), [](const Key& a, const Key& b) {
      return std::tie(a.pattern, a.first, a.index) < std::tie(b.pattern, b.first, b.index);
    });
    const auto same = [](const Key& a, const Key& b) { return a.pattern == b.pattern && a.first == b.first; };
    keys_.erase(std::unique(keys_.begin(), keys_.end(), same), keys_.end());
    for (size_t at = 0; at < keys_.size();) {
      auto& [request, site] = requests_[keys_[at].index];
      uintptr_t lowBits = 0;
      request.forEachAddress([&](uintptr_t address) { lowBits |= address; });
      size_t row = 1;
      while (row < 8 && at + row < keys_.size() &&
             same(keys_[at + row], {keys_[at].pattern, keys_[at].first + row * request.bytes, 0})) {
        ++row;
      }
      unsigned wide = 16;
      while (wide > request.bytes && (lowBits % wide != 0 || wide > row * request.bytes)) wide /= 2;
      at += wide / request.bytes;
      request.bytes = wide;
      visit(request, *site);
    }
    keys_.clear();
    requests_.clear();
  }

 private:
  struct Key {
    uint64_t pattern;
    uintptr_t first;
    size_t index;
  };

  std::vector<std::pair<Request, Counts*>> requests_;
  std::vector<Key> keys_;
};

}  // namespace mlp::analysis
