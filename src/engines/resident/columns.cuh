// One crew keeps the block's columns of the head. A column is one hidden unit's bias and its
// weights to every output; the column after the last unit holds the outputs' biases.

template <class Frame>
struct Columns {
  using Word = typename Frame::Sizes::Word;
  static constexpr int kCount = kPacketWords<Word>;

  const Site<Frame>& site;

  // Moves them in or out of shared memory, and publishes them on the way in.
  template <bool kSave>
  __device__ __forceinline__ void transfer() const {
    eachOwned([&](int output, int local, float* owned) {
      site.template transfer<kSave>(parameterOf(output, first() + local), owned[0], owned[1], owned[2]);
      if (!kSave) publish(output, local, owned[0], 1);
    });
    for (int row = crewMember(); !kSave && row < site.layout.rowPitch; row += kCrew) ones()[row] = 1;
  }

  // A thread owns one parameter, whose gradient is the product of two columns over the batch.
  __device__ __forceinline__ void update(const Step<float>& step, uint32_t tag) const {
    const Layout& layout = site.layout;
    if (first() >= layout.head.pitch) return;
    collectBatch(step.rows, tag);
    crewBarrier(kAmongKeepers, kCrew);
    eachOwned([&](int output, int local, float* owned) MLP_INLINE_LAMBDA {
      const bool isOutputBias = first() + local == layout.head.units;
      const float* left = output < 0 ? gathered(local) : isOutputBias ? ones() : gathered(own() + local);
      const float* right = output < 0 ? ones() : gathered(2 * own() + output);
      float gradient = 0;
      MLP_NO_UNROLL
      for (int row = 0; row < layout.rowPitch; row += 64) {
        const float early = addProducts<32>(left + row, right + row, 0);
        const float late = addProducts<32>(left + row + 32, right + row + 32, 0);
        gradient = gradient + early + late;
      }
      // Padding has no gradient, and stays zero. So must a bias that the network lacks.
      if (!site.model.first.bias && (output < 0 || isOutputBias)) gradient = 0;
      if (site.adam()) {
        adamUpdate(step.rates, gradient, owned[0], owned[1], owned[2]);
      } else {
        sgdUpdate(step.rates, gradient, owned[0], owned[1]);
      }
      publish(output, local, owned[0], tag + 1);
    });
  }

  // Copies the published head into shared memory, if the block has rows to finish.
  __device__ __forceinline__ void collectHead(int batchRows, uint32_t tag) const {
    if (site.rowsOf(batchRows) <= 0) return;
    constexpr int kCount = kPacketWords<Word>;
    constexpr int kAtOnce = 24 / kCount;
    constexpr int kStride = kCrew * kCount;
    const int words = (site.model.last.outputs + 1) * site.layout.head.pitch;
    MLP_NO_UNROLL
    for (int first = 0; first < words; first += kAtOnce * kStride) {
      const int at = first + crewMember() * kCount;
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

 private:
  __device__ int own() const { return site.layout.columnsPerBlock; }
  __device__ int first() const { return (site.layout.blocks - 1 - blockIdx.x) * own(); }

  // Columns over the batch: the block's hidden deltas, its hidden activations, every output delta, and ones.
  __device__ float* gathered(int column) const {
    return site.shared + site.layout.columnsAt + column * site.layout.columnPitch();
  }
  __device__ float* ones() const { return gathered(2 * own() + site.layout.head.outputPitch); }

  // Output -1 stands for the hidden unit's own bias.
  __device__ int parameterOf(int output, int column) const {
    if (output < 0) return site.model.first.biasOf(column);
    return column == site.layout.head.units ? site.model.last.biasOf(output)
                                            : site.model.last.weight(column, output);
  }

  __device__ void publish(int output, int local, float value, uint32_t tag) const {
    post(site.published() + ((output + 1) * site.layout.head.pitch + first() + local),
         Packed<float, 1>{{value}}, tag);
  }

  template <class Visit>
  __device__ __forceinline__ void eachOwned(Visit visit) const {
    MLP_NO_UNROLL
    for (unsigned i = crewMember(); i < unsigned((site.model.last.outputs + 1) * own()); i += kCrew) {
      const int local = i % own();
      if (first() + local < site.layout.head.pitch)
        visit(int(i / own()) - 1, local, site.shared + site.layout.ownedAt + 3 * i);
    }
  }

  // A thread collects one row. Rows past the batch's end, and columns past the last unit, become zeros.
  __device__ __forceinline__ void collectBatch(int rows, uint32_t tag) const {
    constexpr int kAtOnce = Frame::kColumnsAtOnce / kCount;
    const Layout& layout = site.layout;
    const int columns = 2 * own() + layout.head.outputPitch;
    MLP_NO_UNROLL
    for (int row = crewMember(); row < layout.rowPitch; row += kCrew) {
      const int units = row < rows ? layout.head.units - first() : 0;
      const int outputs = row < rows ? site.model.last.outputs : 0;
      const Word* deltas = site.hiddenDeltas(row, first());
      const Word* values = site.hiddenValues(row, first());
      const Word* outputDeltas = site.outputDeltas(row, 0);
      MLP_NO_UNROLL
      for (int start = 0; start < columns; start += kAtOnce * kCount) {
        const auto part = [&](int i) {
          return int(start + i * kCount >= own()) + int(start + i * kCount >= 2 * own());
        };
        const auto within = [&](int i) { return start + i * kCount - part(i) * own(); };
        const auto wanted = [&](int i) { return within(i) < (part(i) < 2 ? units : outputs); };
        const auto address = [&](int i) {
          return (part(i) == 0   ? deltas
                  : part(i) == 1 ? values
                                 : outputDeltas) +
                 (within(i) / 4 * 4 * layout.rowPitch + within(i) % 4);
        };
        Packed<float, kCount> got[kAtOnce];
        collect<Word>(got, tag, wanted, address);
        MLP_UNROLL
        for (int n = 0; n < kAtOnce * kCount; ++n) {
          if (start + n / kCount * kCount < columns) gathered(start + n)[row] = got[n / kCount][n % kCount];
        }
      }
    }
  }
};
