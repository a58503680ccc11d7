// A block's tiles in float16. A warp keeps one tile's weights in its registers for the whole launch.
//
// Both products are taken transposed, with the units as the tensor cores' 16 rows (tensor_cores.cuh).
// The gradient then comes out in just the layout in which the forward product wants the weights, so
// they are updated, rounded to halves and used again without ever leaving their thread.
// Rows g and g + 8 of a fragment stand for units 2g and 2g + 1, which makes a thread's two units neighbours.

template <class Frame>
struct HalfTiles {
  using Sizes = HalfTileSizes;
  using Word = Sizes::Word;
  static constexpr int kPitch = Sizes::kFeaturePitch;
  static constexpr int kQuads = kLongestSumBlock / 8;

  __device__ static int unitOfPacket(unsigned packet) { return int(4 * packet); }

  const Site<Frame>& site;
  Quad weights[kQuads] = {};  // float32 masters: entry e of quad q is input 8q + 2t + e % 2, unit 2g + e / 2

  template <bool kSave>
  __device__ __forceinline__ void transfer() {
    if (tile() >= site.tiles) return;
    MLP_UNROLL
    for (int n = 0; n < 4 * kQuads; ++n) {
      const int q = n / 4, e = n % 4;
      site.template transfer<kSave>(site.tileWeight(tile(), 8 * q + 2 * t() + e % 2, 2 * g() + e / 2),
                                    weights[q][e], moment(0, q)[e], moment(site.layout.moments - 1, q)[e]);
    }
  }

  // Posts features x weights, 32 rows at a time. A short slice ends in zeros on both sides.
  __device__ __forceinline__ void forward(const Half* features, int rows, uint32_t tag) const {
    if (tile() >= site.tiles) return;
    Fragment halves[kQuads / 2];
    MLP_UNROLL
    for (int n = 0; n < 2 * kQuads; ++n)
      halves[n / 4][n % 4] = packHalves(weights[n / 2][n % 2 * 2], weights[n / 2][n % 2 * 2 + 1]);
    const Half* from = features + (lane() % 8 + lane() / 16 * 8) * kPitch + lane() / 8 % 2 * 8;
    Word* to = site.sliceSums(2 * t(), site.slice) + (firstUnit() + 2 * g());
    MLP_NO_UNROLL
    for (int left = rows; left > 0; left -= 32, from += 32 * kPitch) {
      Quad sums[4] = {};
      MLP_UNROLL
      for (int n = 0; n < kQuads; ++n) {
        const int k = n / 2, pair = n % 2;
        const Fragment x = loadMatrices<false>(from + 16 * pair * kPitch + 16 * k);
        multiplyAdd(sums[2 * pair], halves[k], x[0], x[1]);
        multiplyAdd(sums[2 * pair + 1], halves[k], x[2], x[3]);
      }
      MLP_UNROLL
      for (int i = 0; i < 4; ++i, to += 8 * site.sumsPitch()) {
        post(to, Packed<float, 2>{{sums[i][0], sums[i][2]}}, tag);
        post(to + site.sumsPitch(), Packed<float, 2>{{sums[i][1], sums[i][3]}}, tag);
      }
    }
  }

  // Collects the deltas straight into fragments, and applies features^T x deltas.
  // The order of a sum's terms is free here: terms 2t and 2t + 1 of every eight are rows t and t + 4, so
  // that each load of a warp reads neighbouring rows of the mailbox.
  __device__ __forceinline__ void backward(const Half* features, const Step<float>& step, uint32_t tag) {
    if (tile() >= site.tiles) return;
    const int rows = step.rows;
    const Word* mail = site.hiddenDeltas(t(), firstUnit() + 2 * g());
    Packed<float, 2> got[Sizes::kMostRows / 4];
    collect<Word>(
        got, tag, [&](int i) { return 4 * i < rows - t(); }, [&](int i) { return mail + 16 * i; });
    site.reach(kFirstDeltas);
    const float scale = site.model.lossScale;
    Fragment deltas[Sizes::kMostRows / 16];
    MLP_UNROLL
    for (int n = 0; n < Sizes::kMostRows / 4; ++n) {
      deltas[n / 4][n % 4] = packHalves(scale * got[n / 2 * 2][n % 2], scale * got[n / 2 * 2 + 1][n % 2]);
    }

    const Half* from =
        features + (lane() % 8 / 2 + lane() % 2 * 4 + lane() / 8 % 2 * 8) * kPitch + lane() / 16 * 8;
    Quad gradient[kQuads] = {};
    MLP_UNROLL
    for (int block = 0; block < Sizes::kMostRows / 16; ++block) {
      Fragment x[kQuads / 2];
      MLP_UNROLL
      for (int k = 0; k < kQuads / 2; ++k) x[k] = loadMatrices<true>(from + 16 * block * kPitch + 16 * k);
      MLP_UNROLL
      for (int q = 0; q < kQuads; ++q)
        multiplyAdd(gradient[q], deltas[block], x[q / 2][q % 2 * 2], x[q / 2][q % 2 * 2 + 1]);
    }
    if (site.adam()) {
      update<true>(step.rates, gradient, 1 / scale);
    } else {
      update<false>(step.rates, gradient, 1 / scale);
    }
  }

 private:
  __device__ static int tile() { return threadIdx.x / 32; }
  __device__ static int lane() { return threadIdx.x % 32; }
  __device__ static int g() { return threadIdx.x % 32 / 4; }
  __device__ static int t() { return threadIdx.x % 4; }
  __device__ int firstUnit() const { return (site.firstTile + tile()) * kTileUnits; }

  __device__ float* moment(int which, int quad) const {
    return site.shared + site.layout.tilesAt +
           (which * site.layout.tilesPerBlock + tile()) * Sizes::kTileFloats + 4 * (32 * quad + lane());
  }

  template <bool kAdam>
  __device__ __forceinline__ void update(UpdateRates<float> rates, Quad (&gradient)[kQuads], float unscale) {
    MLP_UNROLL
    for (int q = 0; q < kQuads; ++q) {
      MLP_UNROLL
      for (int e = 0; e < 4; ++e) gradient[q][e] *= unscale;
      updateQuad<kAdam>(rates, gradient[q], weights[q], moment(0, q), moment(1, q));
    }
  }
};
