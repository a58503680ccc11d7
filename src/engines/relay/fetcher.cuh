// A crew copies the block's slice of a batch to shared memory, a step ahead. A warp owns 32 rows.
//
// On sm_90a the blocks are paired. Both have the same slice, so each asks for half of the rows, for both.
// That halves what L2 must deliver. The other block may still be in the step before, which is why there are
// three batches.

struct Fetcher {
  const Site& site;

  __device__ __forceinline__ void fetch(unsigned index) const {
    const Arguments& all = site.task;
    if (int(index) >= all.steps) return;
    Counter* counter = site.shared.counters + index % kBatches;
    const unsigned bytes = site.depth * sizeof(float);
    const int top = __shfl_sync(~0U, member(), 0);
    if (isElected()) expectBytes(counter, top < all.span.batch ? 32 * bytes : 0);
    if (top >= all.span.batch) return;
    const unsigned row = int(member()) < all.span.batch ? all.span.rows(all.modelIndex, index)[member()] : 0;
    const float* slice = all.features.data + site.slice * site.model.sliceDepth;
    float* rows = site.shared.features[index % kBatches][top / 32];
    // Each copy is the warp's, and not a lane's. That takes the fewest instructions.
    const bool paired = kHasPairedCopies && all.paired;
    MLP_NO_UNROLL
    for (int first = paired ? blockIdx.x % 2 * 8 : 0; first < 32; first += paired ? 16 : 8) {
      unsigned sources[8];
      MLP_UNROLL
      for (int i = 0; i < 8; ++i) sources[i] = __shfl_sync(~0U, row, first + i);
      if (!isElected()) continue;
      const auto copyEight = [&](auto copy) MLP_INLINE_LAMBDA {
        MLP_UNROLL
        for (int i = 0; i < 8; ++i)
          copy(rows + (first + i) * kFeaturePitch,
               slice + uint64_t(sources[i]) * unsigned(all.features.cols));
      };
      if (paired) {
        copyEight([&](float* to, const float* from) { startPairedCopy(to, from, bytes, counter); });
      } else {
        copyEight([&](float* to, const float* from) { startBulkCopy(to, from, bytes, counter); });
      }
    }
  }

  __device__ __forceinline__ void await(unsigned index) const {
    if (int(index) < site.task.steps) awaitBytes(site.shared.counters + index % kBatches, index / kBatches);
  }
};
