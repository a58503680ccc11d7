// Which of the work in streams a GPU would have finished before which, and before what the host does now.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "reports.h"

namespace mlp::emulator {

// A vector clock: for each stream, how many of its operations are known to be done.
class Clock {
 public:
  uint64_t of(size_t stream) const { return stream < counts_.size() ? counts_[stream] : 0; }

  void advance(size_t stream) {
    counts_.resize(std::max(counts_.size(), stream + 1));
    ++counts_[stream];
  }

  void include(const Clock& other) {
    counts_.resize(std::max(counts_.size(), other.counts_.size()));
    for (size_t stream = 0; stream < other.counts_.size(); ++stream)
      counts_[stream] = std::max(counts_[stream], other.counts_[stream]);
  }

 private:
  std::vector<uint64_t> counts_;
};

// A launch, copy, fill or callback in a stream.
struct Operation {
  Caller caller;
  size_t stream = 0;
  Clock clock;  // itself, and all that it waits for

  bool isDoneBy(const Clock& time) const { return time.of(stream) >= clock.of(stream); }
  std::string streamName() const { return stream == 0 ? "the default stream" : format("stream %zu", stream); }
};

// Stream 0 is the legacy default stream. It and the blocking streams wait for each other.
class Timeline {
 public:
  size_t open(bool blocking) {
    size_t stream = 1;
    while (stream < streams_.size() && (streams_[stream].isOpen || !isIdle(stream))) ++stream;
    streams_.resize(std::max(streams_.size(), stream + 1));
    streams_[stream].isOpen = true;
    streams_[stream].isBlocking = blocking;
    return stream;
  }
  void close(size_t stream) { streams_[stream].isOpen = false; }
  bool hasSeveralStreams() const { return streams_.size() > 1; }

  // All that the stream's next operation will wait for.
  const Clock& endOf(size_t stream) {
    Clock& clock = streams_[stream].clock;
    clock.include(host_);
    if (streams_[stream].isBlocking) clock.include(streams_[0].clock);
    for (size_t other = 1; stream == 0 && other < streams_.size(); ++other) {
      if (streams_[other].isBlocking) clock.include(streams_[other].clock);
    }
    return clock;
  }

  Clock endOfAll() const {
    Clock clock;
    for (const Stream& stream : streams_) clock.include(stream.clock);
    return clock;
  }

  Operation enqueue(size_t stream, const Caller& caller) {
    endOf(stream);
    streams_[stream].clock.advance(stream);
    return {caller, stream, streams_[stream].clock};
  }

  void streamWaits(size_t stream, const Clock& work) { streams_[stream].clock.include(work); }
  void hostWaits(const Clock& work) { host_.include(work); }
  const Clock& host() const { return host_; }

 private:
  struct Stream {
    Clock clock;
    bool isOpen = true;
    bool isBlocking = true;
  };

  bool isIdle(size_t stream) const { return host_.of(stream) >= streams_[stream].clock.of(stream); }

  std::vector<Stream> streams_{1};
  Clock host_;  // one for all the host's threads, so none is blamed for what another has waited for
};

// Never destroyed, since a global object's destructor may still call CUDA.
inline Timeline& timeline() {
  static auto* only = new Timeline;
  return *only;
}

}  // namespace mlp::emulator
