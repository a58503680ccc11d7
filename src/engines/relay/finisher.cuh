// A crew takes the block's row from the slices' sums to the hidden deltas. A thread owns two units, so a warp
// has two blocks of the outputs' sums; there, a lane owns one output of one block. Every warp then takes the
// loss for itself.

struct Finisher {
  using Pair = Packed<float, 2>;

  const Site& site;
  StepClock& clock;
  const int row = blockIdx.x;
  const int unit = 2 * member();
  const int output = member() % kUsualOutputs;

  Slots<2> sumsBoxes[kSlices / 2]{};
  Slots<4> deltasBoxes[2]{}, hiddenBox{}, outputsBox{};

  // Blanks every slot. A slice that the model lacks has posted zeros for good.
  __device__ __forceinline__ void openBoxes() {
    const Boxes boxes{site.task.pages};
    MLP_UNROLL
    for (int i = 0; i < kSlices / 2; ++i) sumsBoxes[i] = boxes.sums(site.side(), row, 2 * i, unit);
    MLP_UNROLL
    for (int i = 0; i < 2; ++i) deltasBoxes[i] = boxes.deltas(i, row, unit);
    hiddenBox = boxes.hidden(row, unit);
    outputsBox = boxes.outputDeltas(row, output);
    MLP_NO_UNROLL
    for (int slot = 0; slot < 4; ++slot) {
      MLP_UNROLL
      for (int slice = 0; slice < kSlices; ++slice) post(sumsBox(slice), Pair{});
      tidy();
    }
  }

  // Ends a step. Its sums have been read, and so has all that the step before it posted.
  __device__ __forceinline__ void tidy() {
    MLP_UNROLL
    for (int slice = 0; slice < kSlices; ++slice) {
      if (slice < site.model.slices) blank<2>(sumsBox(slice));
    }
    blank<2>(deltasBoxes[0].after(-1));
    blank<2>(deltasBoxes[1].after(-1));
    blank<2>(hiddenBox.after(-1));
    if (member() < kUsualOutputs) blank<1>(outputsBox.after(-1));
    MLP_UNROLL
    for (int i = 0; i < kSlices / 2; ++i) sumsBoxes[i].advance();
    deltasBoxes[0].advance();
    deltasBoxes[1].advance();
    hiddenBox.advance();
    outputsBox.advance();
  }

  // Plain cross-entropy has a path of its own, with no branch to wait for.
  template <bool kPlainLoss>
  __device__ __forceinline__ void finish(int index, const Step<float>& step, RowTarget<float> target,
                                         const HeadWeights& head) const {
    const int block = member() / kUsualOutputs;
    const bool present = row < step.rows;
    // A unit that is above zero was not dropped, so its delta needs dropout's scale and no second draw.
    Pair scale;
    MLP_UNROLL
    for (int i = 0; i < 2; ++i) scale[i] = present ? 1.0F : 0.0F;
    if (step.dropout.active()) {
      MLP_UNROLL
      for (int i = 0; i < 2; ++i) scale[i] = step.dropout.apply(scale[i], 0, row, unit + i);
    }

    if (site.hasTile()) crewBarrier(kSumsDue, 2 * kCrew);
    pauseSince(cycleCount(), kCyclesToSums);

    Pair hidden;
    Quad terms[8];
    const auto activate = [&](const Pair(&shares)[kSlices]) MLP_INLINE_LAMBDA {
      MLP_UNROLL
      for (int i = 0; i < 2; ++i) {
        float sum = 0;
        MLP_UNROLL
        for (int slice = 0; slice < kSlices; ++slice) sum += shares[slice][i ^ 1];  // see Multiplier::forward
        const float scaled = readyNow(exact::mul(relu(sum + head.hiddenBias(i)), scale[i]));
        hidden[i] = scale[i] == 0 ? 0.0F : scaled;
      }
      storePacked(site.shared.hidden + unit, hidden);
      __syncwarp();
      MLP_UNROLL
      for (int i = 0; i < 8; ++i) terms[i] = loadInTurn<4>(site.shared.hidden + 32 * block + 4 * i);
    };
    collect<kSlices, 2>([&](int slice) { return sumsBox(slice); }, activate);
    clock.reach(resident::kGathered);

    float sum = 0;
    MLP_UNROLL
    for (int n = 0; n < 32; ++n) sum = exact::fma(terms[n / 4][n % 4], head.forward(n), sum);
    site.shared.blockSums[output][block] = sum;
    crewBarrier(kAmongFinishers, kCrew);
    const Terms<8> blockSums(site.shared.blockSums[output]);
    sum = 0;
    MLP_UNROLL
    for (int n = 0; n < 8; ++n) sum += blockSums.quads[n / 4][n % 4];

    LaneValue value{sum + head.outputBias()}, delta{0};
    LossTerms<float> loss;
    if constexpr (kPlainLoss) {
      loss = takePlainLoss(value.value, target.label, step.perRow, delta.value);
    } else {
      loss = rowLoss(LaneTeam{int(member() % 32)}, site.model.loss, step.smoothing, step.perRow, target,
                     knownBelow(site.model.last.outputs, kUsualOutputs + 1), value, delta);
    }
    const Terms<kUsualOutputs> factors = shown(1, delta.value);
    Pair deltas{};
    MLP_UNROLL
    for (int i = 0; i < 2; ++i) {
      MLP_UNROLL
      for (int n = 0; n < kUsualOutputs; ++n)
        deltas[i] = exact::fma(factors.quads[n / 4][n % 4], head.backward(i, n), deltas[i]);
      const float scaled = readyNow(exact::mul(deltas[i], scale[i]));
      deltas[i] = hidden[i] > 0 ? scaled : 0.0F;
    }
    post(deltasBoxes[0].now, deltas);
    post(deltasBoxes[1].now, deltas);
    clock.reach(resident::kRowsDone);

    post(hiddenBox.now, hidden);
    if (member() < kUsualOutputs) post(outputsBox.now, Packed<float, 1>{{present ? delta.value : 0.0F}});
    if (int(member()) == 32 + (kPlainLoss ? target.label : 0) && present)
      site.task.span.rowLosses(site.task.modelIndex, index)[row] = loss.value();
    __syncwarp();
  }

 private:
  __device__ uint32_t* sumsBox(int slice) const {
    return sumsBoxes[slice / 2].now + slice % 2 * Boxes::kOddSlice;
  }

  // The first 16 lanes' values. That is quicker than 16 shuffles, or than four in a chain.
  __device__ __forceinline__ Terms<kUsualOutputs> shown(int turn, float value) const {
    float* lanes = site.shared.lanes[member() / 32][turn];
    lanes[member() % 32] = value;
    __syncwarp();
    return Terms<kUsualOutputs>(lanes);
  }

  // rowLoss for cross-entropy with no smoothing, to the bit. Only the label's lane gets the loss.
  __device__ __forceinline__ LossTerms<float> takePlainLoss(float value, int label, float perRow,
                                                            float& delta) const {
    const int count = site.model.last.outputs;
    const float below = value - LaneTeam{output}.max<float>(count, [&](int) { return value; });
    const float power = readyNow(exact::expOfNumber(below));
    Terms<kUsualOutputs> tree = shown(0, output >= count ? 0.0F : below != below ? below : power);
    MLP_UNROLL
    for (int level = 1; level <= 4; ++level) {
      const int distance = kUsualOutputs >> level;
      MLP_UNROLL
      for (int n = 0; n < kUsualOutputs / 2; ++n) {
        if (n < distance) tree.quads[n / 4][n % 4] += tree.quads[(n + distance) / 4][(n + distance) % 4];
      }
    }
    const float sum = tree.quads[0][0];
    const float probability = readyNow((output < count ? power : 1.0F) / sum);
    delta = output < count ? exact::mul(probability - (output == label ? 1.0F : 0.0F), perRow) : 0.0F;
    return {sum, -below};
  }
};
