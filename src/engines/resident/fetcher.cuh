// The stewards' first duty: to bring in what a step needs before it needs it.

__device__ inline int steward() { return knownBelow(threadIdx.x - kWorkers, kStewards); }

template <class Frame>
struct Fetcher {
  using Sizes = typename Frame::Sizes;
  using Word = typename Sizes::Word;

  const Site<Frame>& site;

  // The settings and targets of step `index`, and the dataset's rows for the step after it.
  __device__ __forceinline__ void stage(int index) const {
    const Arguments<Sizes>& all = site.arguments;
    if (index >= all.steps) return;
    stageRows(index + 1);
    const int row = site.firstRow() + steward();
    if (steward() < site.layout.head.rows && row < all.span.batch) {
      site.staged(index).targets[steward()] =
          all.targets.row(all.span.rows(site.modelIndex, index)[row], site.model.last.outputs);
    }
    if (steward() == kStewards - 1) site.staged(index).step = all.span.step(site.modelIndex, index);
  }

  __device__ __forceinline__ void stageRows(int index) const {
    const Arguments<Sizes>& all = site.arguments;
    if (index >= all.steps || site.tiles == 0) return;
    MLP_NO_UNROLL
    for (int row = steward(); row < site.layout.rowPitch; row += kStewards) {
      if (row < all.span.batch) site.staged(index).rows[row] = all.span.rows(site.modelIndex, index)[row];
    }
  }

  // Starts to copy the block's slice of some of a batch's rows. A warp copies one row at a time.
  __device__ __forceinline__ void fetchFeatures(int index, int firstRow, int endRow) const {
    constexpr int kPerCopy = 16 / sizeof(typename Sizes::Feature);
    const Arguments<Sizes>& all = site.arguments;
    const int column = steward() % 32 * kPerCopy;
    if (index >= all.steps || site.tiles == 0 || column >= site.depth) return;
    const auto* from =
        reinterpret_cast<const char*>(all.features.data + (site.slice * site.model.sliceDepth + column));
    const unsigned rowBytes = all.features.cols * sizeof(typename Sizes::Feature);
    MLP_NO_UNROLL
    for (int first = firstRow + steward() / 32 * 16; first < lesser(endRow, all.span.batch);
         first += kStewards / 32 * 16) {
      auto* to = site.features(index) + (first * Sizes::kFeaturePitch + column);
      MLP_UNROLL
      for (int group = 0; group < 16; group += 4) {
        const auto rows =
            loadPacked<4>(site.staged(index).rows + first + group);  // zeros past the batch's end
        MLP_UNROLL
        for (int i = 0; i < 4; ++i)
          startCopy16(to + (group + i) * Sizes::kFeaturePitch, from + uint64_t(unsigned(rows[i])) * rowBytes);
      }
    }
  }

  // Copies the published head into shared memory, if the block has rows to finish.
  __device__ __forceinline__ void collectHead(int batchRows, uint32_t tag) const {
    if (site.rowsOf(batchRows) <= 0) return;
    constexpr int kCount = kPacketWords<Word>;
    constexpr int kAtOnce = 24 / kCount;
    constexpr int kStride = kStewards * kCount;
    const int words = (site.model.last.outputs + 1) * site.layout.head.pitch;
    MLP_NO_UNROLL
    for (int first = 0; first < words; first += kAtOnce * kStride) {
      const int at = first + steward() * kCount;
      const Word* from = site.published() + at;
      const auto wanted = [&](int i) { return i * kStride < words - at; };
      Packed<float, kCount> got[kAtOnce];
      collect<Word>(got, tag, wanted, [&](int i) { return from + i * kStride; });
      MLP_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        if (wanted(i)) storePacked(site.head().weights(-1) + at + i * kStride, got[i]);
      }
    }
  }
};
