// Which loads the L1 and L2 caches serve, and so what travels to and from the card's memory, its DRAM.
//
// Only some blocks are traced, so no cache is simulated whole. A block's own reuse is followed sector by
// sector. What blocks share follows from the bytes that they touch in each buffer, and the range that those
// lie in.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <unordered_map>
#include <vector>

#include "cards.h"
#include "requests.h"

namespace mlp::analysis {

constexpr int kBurstBytes = 64;  // the least that DRAM moves

// What blocks do with one buffer. Each counts a byte once, however often it comes to it.
struct BufferUse {
  uintptr_t first = UINTPTR_MAX;  // the range that they touch
  uintptr_t end = 0;
  double blocks = 0;
  double spans = 0;  // the sum of each one's own range
  double loadedSectors = 0;
  double readBytes = 0;       // in whole bursts
  double irregularBytes = 0;  // of those, the ones that lanes asked for in no order
  double refetchedBytes = 0;  // read again, after so long that the L2 cache has lost them
  double writtenBytes = 0;
  double storedBytes = 0;  // that the stores really covered
  double touchedBytes = 0;
  double lineBytes = 0;  // the same in whole lines, which is the room that it takes in a cache

  template <class Visit>
  static void forEachMember(Visit visit) {
    for (const auto member :
         {&BufferUse::blocks, &BufferUse::spans, &BufferUse::loadedSectors, &BufferUse::readBytes,
          &BufferUse::irregularBytes, &BufferUse::refetchedBytes, &BufferUse::writtenBytes,
          &BufferUse::storedBytes, &BufferUse::touchedBytes, &BufferUse::lineBytes}) {
      visit("", member);
    }
  }

  void add(const BufferUse& other, double times = 1) {
    addTo(*this, other, times);
    first = std::min(first, other.first);
    end = std::max(end, other.end);
  }

  double span() const { return double(end - first); }
  double distinct(double bytes) const { return std::min(bytes, span()); }
};

using BufferUses = std::map<size_t, BufferUse>;  // by the buffer's number in its launch

// The bytes that one warp can bring in before its older ones are pushed out, while the others do the same.
struct CacheShares {
  double l1;
  double l2;
  size_t residentBytes;  // a buffer of this size is in the L1 cache already, from the blocks before
};

// The L1 cache, as one block sees it.
class BlockCache {
 public:
  struct Reader {
    int warp = 0;
    int epoch = 0;  // its barriers so far
    int requests = 0;
    double fetchedBytes = 0;
  };

  struct Outcome {
    int sectors = 0;  // that miss
    int lines = 0;
    bool waits = false;  // for those, or for one that another warp is fetching at the same time
  };

  explicit BlockCache(const CacheShares& shares) : shares_(shares) {}

  Outcome load(const Footprint& footprint, size_t buffer, size_t bufferBytes, Reader& reader) {
    constexpr int kAboutTogether = 32;  // warps keep within so many requests of each other
    Outcome outcome;
    uintptr_t lastLine = 0;
    ++reader.requests;
    for (int i = 0; i < footprint.sectorCount; ++i) {
      const auto [found, isNew] = sectors_.try_emplace(footprint.sectors[i], Sector{buffer, reader});
      Sector& sector = found->second;
      const double since =
          sector.last.warp == reader.warp ? reader.fetchedBytes - sector.last.fetchedBytes : 0;
      const bool misses = isNew || since > shares_.l1;
      if (since > shares_.l2) uses_[buffer].refetchedBytes += kSectorBytes;
      if (misses) {
        sector.last = reader;
        sector.seenBy = 0;
        ++outcome.sectors;
        outcome.lines += int(std::exchange(lastLine, found->first / 4) != found->first / 4);
      }
      outcome.waits |= (sector.seenBy >> reader.warp & 1) == 0 && sector.last.epoch == reader.epoch &&
                       reader.requests - sector.last.requests < kAboutTogether;
      if (sector.last.warp == reader.warp) sector.last.fetchedBytes = reader.fetchedBytes;
      sector.seenBy |= 1U << reader.warp;
      sector.isRead |= isNew;
      sector.isIrregular |= isNew && !footprint.isAscending;
    }
    reader.fetchedBytes += kSectorBytes * outcome.sectors;
    outcome.waits &= bufferBytes > shares_.residentBytes;
    return outcome;
  }

  // A store passes through to the L2 cache, and an atomic is done there.
  void store(const Footprint& footprint, size_t buffer, const Reader& reader, bool alsoReads) {
    for (int i = 0; i < footprint.sectorCount; ++i) {
      Sector& sector = sectors_.try_emplace(footprint.sectors[i], Sector{buffer, reader, ~0U}).first->second;
      sector.isWritten = true;
      sector.isRead |= alsoReads;
      sector.isIrregular |= !footprint.isAscending;
    }
    uses_[buffer].storedBytes += footprint.bytes;
  }

  BufferUses finish() {
    std::vector<std::pair<uintptr_t, const Sector*>> sorted;
    sorted.reserve(sectors_.size());
    for (const auto& [number, sector] : sectors_) sorted.emplace_back(number * kSectorBytes, &sector);
    std::sort(sorted.begin(), sorted.end());
    uintptr_t read = 0, irregular = 0, written = 0, touched = 0, line = 0;
    for (const auto& [address, sector] : sorted) {
      const auto count = [at = address](uintptr_t& last, int unit) {
        return std::exchange(last, at / unit) != at / unit ? unit : 0;
      };
      BufferUse& use = uses_[sector->buffer];
      use.first = std::min(use.first, address / kLineBytes * kLineBytes);
      use.end = (address / kLineBytes + 1) * kLineBytes;
      use.blocks = 1;
      use.spans = use.span();
      use.loadedSectors += int(sector->isRead);
      if (sector->isRead) use.readBytes += count(read, kBurstBytes);
      if (sector->isIrregular) use.irregularBytes += count(irregular, kBurstBytes);
      if (sector->isWritten) use.writtenBytes += count(written, kBurstBytes);
      use.touchedBytes += count(touched, kBurstBytes);
      use.lineBytes += count(line, kLineBytes);
    }
    return uses_;
  }

 private:
  struct Sector {
    size_t buffer;
    Reader last;  // that fetched it
    uint32_t seenBy = 0;
    bool isRead = false;
    bool isWritten = false;
    bool isIrregular = false;
  };

  CacheShares shares_;
  std::unordered_map<uintptr_t, Sector> sectors_;
  BufferUses uses_;
};

// The sectors that a multiprocessor need not fetch, since another of its blocks has: those of a small table.
inline double sharedInL1(const BufferUses& uses, int multiprocessors, double l1Bytes) {
  double sectors = 0;
  for (const auto& [buffer, use] : uses) {
    const double repeated = use.loadedSectors - multiprocessors * use.span() / kSectorBytes;
    sectors += std::max(repeated, 0.0) * std::min(l1Bytes / use.span(), 1.0);
  }
  return sectors;
}

// What launches and copies have left in the L2 cache.
class L2Cache {
 public:
  // On an H200, data lasts while less than 0.6 of the cache's size is touched, and is gone by 0.9.
  static double usableBytes(const Card& card) { return 0.6 * card.l2Megabytes * (1 << 20); }

  explicit L2Cache(const Card& card) : usable_(usableBytes(card)) {}

  void touch(const void* address, size_t bytes) {
    if (address != nullptr) remember({uintptr_t(address), uintptr_t(address) + bytes, double(bytes), ++now_});
  }

  // `kernel` tells launches apart that deal out the data in different ways.
  DramTraffic serve(const BufferUses& uses, const void* kernel) {
    double own = 0, loaded = 0;
    for (const auto& [buffer, use] : uses) own += use.distinct(use.lineBytes);
    DramTraffic traffic;
    for (const auto& numbered : uses) {
      const BufferUse& use = numbered.second;
      // Where lanes go all over a buffer, a byte that comes again may have been pushed out meanwhile.
      const double irregular = use.irregularBytes / use.touchedBytes;
      const double again = irregular * std::max(1 - usable_ * use.blocks / use.spans, 0.0);
      const auto moved = [&](double bytes, double missShare) {
        return use.distinct(bytes) * missShare + (bytes - use.distinct(bytes)) * again;
      };
      const double held = heldShare(use, own, kernel);
      const double read = moved(use.readBytes, 1 - held) + use.refetchedBytes;
      // What is written makes room for itself by pushing out older writes, once the cache is full.
      const double written = moved(use.writtenBytes, 1 - std::max(held, lasts(heldBytes() + own)));
      const bool isPartial =
          use.storedBytes < 0.9 * use.distinct(use.writtenBytes);  // so the rest is read first
      const double isolated =
          use.lineBytes / use.touchedBytes - 1;  // the share of bursts alone in their lines
      traffic.readBytes += isPartial ? std::max(read, written) : read;
      traffic.writtenBytes += written;
      traffic.scatteredBytes += isolated * (irregular * read / 2 + (isPartial ? written : 0));
      traffic.missShare += read;
      loaded += use.readBytes + use.refetchedBytes;
    }
    traffic.missShare /= std::max(loaded, 1.0);
    ++now_;
    for (const auto& [buffer, use] : uses)
      remember({use.first, use.end, use.distinct(use.lineBytes), now_, kernel});
    return traffic;
  }

 private:
  struct Range {
    uintptr_t first;
    uintptr_t end;
    double bytes;
    int64_t time;
    const void* kernel = nullptr;  // that touched it last

    double overlap(uintptr_t from, uintptr_t to) const {
      return std::max(double(std::min(end, to)) - double(std::max(first, from)), 0.0);
    }
  };

  double lasts(double bytesSince) const { return std::clamp(3 - 2 * bytesSince / usable_, 0.0, 1.0); }

  double heldBytes(int64_t since = 0) const {
    double bytes = 0;
    for (const Range& range : ranges_) bytes += range.time >= since ? range.bytes : 0;
    return bytes;
  }

  // Between two uses of a byte come all that the launches in between touch, and half of each of the two. Each
  // half of the chip keeps its own copy of what it reads, so data that changes hands takes more room.
  double heldShare(const BufferUse& use, double ownBytes, const void* kernel) const {
    double held = 0;
    for (const Range& range : ranges_) {
      const double overlap = range.overlap(use.first, use.end);
      if (overlap == 0) continue;
      const double density = range.bytes / double(range.end - range.first);
      const double since = (heldBytes(range.time) + heldBytes(range.time + 1) + ownBytes) / 2;
      held += overlap * density * lasts(std::max(since, ownBytes) * (range.kernel == kernel ? 1 : 1.4));
    }
    return std::min(held / use.distinct(use.lineBytes), 1.0);
  }

  void remember(const Range& fresh) {
    constexpr size_t kMostRanges = 256;
    std::deque<Range> kept{fresh};
    for (const Range& range : ranges_) {
      const double density = range.bytes / double(range.end - range.first);
      for (const auto& [first, end] : {std::pair(range.first, std::min(range.end, fresh.first)),
                                       std::pair(std::max(range.first, fresh.end), range.end)}) {
        if (first < end && kept.size() < kMostRanges)
          kept.push_back({first, end, density * double(end - first), range.time, range.kernel});
      }
    }
    ranges_.swap(kept);
  }

  double usable_;
  int64_t now_ = 0;
  std::deque<Range> ranges_;  // the newest first
};

}  // namespace mlp::analysis
