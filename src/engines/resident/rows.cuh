// The finishers' duty for the block's rows: from the slices' sums to the hidden deltas.

template <class Frame, class Tiles>
struct Rows {
  using Word = typename Tiles::Word;
  static constexpr int kCount = kPacketWords<Word>;
  static constexpr int kThreads = Frame::Sizes::kFinishers;
  static constexpr int kFirstThread = kWorkers - kThreads;
  // A float16 step is so short that the head arrives after the sums.
  static constexpr bool kHeadComesFirst = kFirstThread > 0;
  using Packet = Packed<float, kCount>;

  const Site<Frame>& site;

  __device__ __forceinline__ void finish(int index, const Step<float>& step, uint32_t tag) const {
    const int rows = site.rowsOf(step.rows);
    if (rows <= 0) {
      gather(step, 0, tag);  // for its barriers
    } else if constexpr (Frame::kFixed) {
      finishOne(index, step, tag);
    } else {
      finishMany(index, step, rows, tag);
    }
  }

 private:
  // The shortest path for one row of the usual shape. Every warp that needs the output deltas works them out
  // for itself.
  __device__ __forceinline__ void finishOne(int index, const Step<float>& step, uint32_t tag) const {
    const Head head = site.head();
    const int lane = self() % 32;
    const int block = self() / kUsualOutputs % site.layout.head.blocks;
    const int unit = self() * kCount % kUsualUnits;
    const RowTarget<float> target = site.staged(index).targets[0];
    gather(step, 1, tag);
    if (self() >= kCrew) return;
    const Terms<32> forward(head.weights(self() % kUsualOutputs) + 32 * block);
    head.blockSums(0, block)[self() % kUsualOutputs] =
        forward.addTo(0, Terms<32>(head.hidden(0) + 32 * block));
    crewBarrier(kAmongFew, kCrew);
    if (self() >= packets()) return;
    const Packet hidden = loadPacked<kCount>(head.hidden(0) + unit);
    Packet backward[kUsualOutputs];
    MLP_UNROLL
    for (int output = 0; output < kUsualOutputs; ++output)
      backward[output] = loadPacked<kCount>(head.weights(output) + unit);

    LaneValue delta{0};
    const LossTerms<float> loss = head.lanesTakeLoss(0, site.model.loss, step, target, delta);
    Packet deltas{};
    MLP_UNROLL
    for (int output = 0; output < kUsualOutputs; ++output) {
      const float factor = __shfl_sync(~0U, delta.value, output);
      MLP_UNROLL
      for (int i = 0; i < kCount; ++i) deltas[i] = exact::fma(factor, backward[output][i], deltas[i]);
    }
    postUnits(step, 0, unit, hidden, deltas, tag);
    site.reach(kRowsDone, kFirstThread);
    if (self() < kUsualOutputs)
      post(site.outputDeltas(site.firstRow(), lane), Packed<float, 1>{{delta.value}}, tag);
    if (self() == 32) site.arguments.span.rowLosses(site.modelIndex, index)[site.firstRow()] = loss.value();
  }

  __device__ __forceinline__ void finishMany(int index, const Step<float>& step, int rows,
                                             uint32_t tag) const {
    Staged& staged = site.staged(index);
    gather(step, rows, tag);
    site.head().template crewMultiply<kThreads>(self(), rows);
    crewBarrier(kAmongFinishers, kThreads);
    MLP_NO_UNROLL
    for (int row = self() / 32; row < rows; row += kThreads / 32) {
      const LossTerms<float> loss = site.head().warpTakeLoss(row, site.model.loss, step, staged.targets[row]);
      if (self() % 32 == 0) staged.losses[row] = loss;
    }
    crewBarrier(kAmongFinishers, kThreads);
    sendBack(step, rows, tag);
    site.reach(kRowsDone, kFirstThread);
    report(index, rows, tag);
  }

  __device__ static int self() { return knownBelow(threadIdx.x - kFirstThread, kThreads); }
  __device__ int packets() const { return unsigned(site.layout.head.units) / kCount; }

  // Calls visit(row, packet) with whole warps, so `packet` may lie past the row's end.
  template <class Visit>
  __device__ __forceinline__ void eachPacket(int rows, Visit visit) const {
    const int shift = site.layout.packetShift;
    MLP_NO_UNROLL
    for (int row = self() >> shift; row < rows; row += kThreads >> shift) {
      MLP_NO_UNROLL
      for (int first = 0; first < packets(); first += 1 << shift)
        visit(row, first + (self() & ((1 << shift) - 1)));
    }
  }

  // Fills in the rows' hidden activations.
  __device__ __forceinline__ void gather(const Step<float>& step, int rows, uint32_t tag) const {
    const Head head = site.head();
    if (kHeadComesFirst) crewBarrier(kSumsDue, kWorkers);
    eachPacket(rows, [&](int row, int packet) MLP_INLINE_LAMBDA {
      const Packet sums = addSlices(row, packet, tag);
      if (packet >= packets()) return;
      const int unit = Tiles::unitOfPacket(packet);
      storePacked(head.hidden(row) + unit, kHeadComesFirst ? activate(step, row, unit, sums) : sums);
    });
    if (!kHeadComesFirst) {
      crewBarrier(kHeadDue, kEveryone);
      eachPacket(rows, [&](int row, int packet) MLP_INLINE_LAMBDA {
        if (packet >= packets()) return;
        float* at = head.hidden(row) + Tiles::unitOfPacket(packet);
        storePacked(at, activate(step, row, Tiles::unitOfPacket(packet), loadPacked<kCount>(at)));
      });
    }
    crewArrive(kDeltasDue, kThreads + kStewards);
    crewBarrier(kAmongFinishers, kThreads);
    site.reach(kGathered, kFirstThread);
  }

  // In ascending order: each slice is one block of the sum.
  __device__ __forceinline__ Packet addSlices(int row, int packet, uint32_t tag) const {
    const Layout& layout = site.layout;
    Packet sums{};
    MLP_NO_UNROLL
    for (int first = 0; first < layout.slices; first += 8) {
      const Word* from = site.sliceSums(site.firstRow() + row, first) + packet * kCount;
      const int wanted = packet < packets() ? site.model.slices - first : 0;
      Packet got[8];
      collect<Word>(
          got, tag, [&](int i) { return i < wanted; }, [&](int i) { return from + i * layout.head.units; });
      MLP_UNROLL
      for (int n = 0; n < 8 * kCount; ++n) sums[n % kCount] += got[n / kCount][n % kCount];
    }
    return sums;
  }

  __device__ __forceinline__ Packet activate(const Step<float>& step, int row, int unit, Packet sums) const {
    const Packet bias = loadPacked<kCount>(site.head().weights(-1) + unit);
    MLP_UNROLL
    for (int i = 0; i < kCount; ++i) sums[i] = relu(sums[i] + bias[i]);
    if (!step.dropout.active()) return sums;
    MLP_UNROLL
    for (int i = 0; i < kCount; ++i)
      sums[i] = step.dropout.apply(sums[i], 0, site.firstRow() + row, unit + i);
    return sums;
  }

  __device__ __forceinline__ void sendBack(const Step<float>& step, int rows, uint32_t tag) const {
    const Head head = site.head();
    eachPacket(rows, [&](int row, int packet) MLP_INLINE_LAMBDA {
      if (packet >= packets()) return;
      const int unit = packet * kCount;
      postUnits(step, row, unit, loadPacked<kCount>(head.hidden(row) + unit),
                head.threadSendBack<kCount>(row, unit), tag);
    });
  }

  // A unit that is above zero was not dropped, so its delta needs dropout's scale and no second draw.
  __device__ __forceinline__ void postUnits(const Step<float>& step, int row, int unit, const Packet& hidden,
                                            Packet deltas, uint32_t tag) const {
    MLP_UNROLL
    for (int i = 0; i < kCount; ++i)
      deltas[i] = hidden[i] > 0 ? exact::mul(deltas[i], step.dropout.scale) : 0.0F;
    post(site.tileDeltas(site.firstRow() + row, unit), deltas, tag);
    post(site.hiddenDeltas(site.firstRow() + row, unit), deltas, tag);
    post(site.hiddenValues(site.firstRow() + row, unit), hidden, tag);
  }

  // Passes on the output deltas and the losses. The last threads do it: they are the least likely to be busy.
  __device__ __forceinline__ void report(int index, int rows, uint32_t tag) const {
    const int thread = kThreads - 1 - self();
    MLP_NO_UNROLL
    for (int row = thread / 8; row < rows; row += kThreads / 8) {
      MLP_NO_UNROLL
      for (int output = thread % 8 * kCount; output < site.layout.head.outputPitch; output += 8 * kCount) {
        post(site.outputDeltas(site.firstRow() + row, output),
             loadPacked<kCount>(site.head().deltas(row) + output), tag);
      }
    }
    if (thread < rows) {
      site.arguments.span.rowLosses(site.modelIndex, index)[site.firstRow() + thread] =
          site.staged(index).losses[thread].value();
    }
  }
};
