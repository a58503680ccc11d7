// What a finisher needs of the head's parameters, in its registers. Outputs that the model lacks stay zeros.

struct HeadWeights {
  Packed<uint32_t, 4> quads[16] = {};
  Packed<uint32_t, 2> hiddenBiases;
  Packed<uint32_t, 1> outputBiases;

  // Waits for the keepers' edition for step `index`.
  __device__ __forceinline__ HeadWeights(const Site& site, int index) {
    const Edition& edition = site.edition(index);
    const int output = member() % kUsualOutputs, count = site.model.last.outputs;
    MLP_NO_UNROLL
    for (int polls = 0;; keepWaiting(++polls)) {
      loadRelaxed(hiddenBiases, edition.hiddenBias + 2 * member());
      loadRelaxed(outputBiases, edition.outputBias + output);
      // The biases say when the rest is worth asking for.
      if (!__all_sync(~0U, greater(greater(hiddenBiases[0], hiddenBiases[1]), outputBiases[0]) != kBlank))
        continue;
      MLP_UNROLL
      for (int i = 0; i < 8; ++i) {
        if (output < count) loadRelaxed(quads[i], edition.forward[i][member()]);
        if (2 * i < count) loadRelaxed(quads[8 + i], edition.backward[i][member()]);
      }
      uint32_t top = 0;
      MLP_UNROLL
      for (int n = 0; n < 64; ++n) top = greater(top, quads[n / 4][n % 4]);
      if (__all_sync(~0U, top != kBlank)) return;
    }
  }

  // From unit `n` of the thread's block to its output.
  __device__ float forward(int n) const { return exact::bitCast<float>(quads[n / 4][n % 4]); }
  // From the thread's unit `i` to any output.
  __device__ float backward(int i, int output) const {
    return exact::bitCast<float>(quads[8 + output / 2][output % 2 * 2 + i]);
  }
  __device__ float hiddenBias(int i) const { return exact::bitCast<float>(hiddenBiases[i]); }
  __device__ float outputBias() const { return exact::bitCast<float>(outputBiases[0]); }
};
