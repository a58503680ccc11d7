// One block's view of a launch: its place in the square, and the other blocks' memory. See layout.h.

__device__ inline unsigned warp() { return threadIdx.x / 32; }
__device__ inline int lane() { return threadIdx.x % 32; }
__device__ inline int g() { return threadIdx.x % 32 / 4; }  // as in tensor_cores.cuh
__device__ inline int t() { return threadIdx.x % 4; }

// Barriers within a block. The last two are between finishers and keepers.
enum Barrier : uint8_t { kAmongMultipliers = 1, kOutputsSent, kHeadReady, kHistoryLeft };

template <class F>
constexpr int kHeadThreads = 2 * 32 * F::kFinishers;

// The number of a warp among those that share its duty.
template <class F>
__device__ unsigned crewWarp() {
  return threadIdx.x / 32 % F::kFinishers;
}

template <class F>
struct Site {
  const Arguments<F>& task;
  const Model& model;
  Shared<F>& shared;
  const Turn& turn;
  int group, slice;
  int slices;  // that have any inputs

  __device__ __forceinline__ explicit Site(const Arguments<F>& given)
      : task(given),
        model(given.model),
        shared(*dynamicShared<Shared<F>>()),
        turn(given.turns[blockIdx.y]),
        group(blockIdx.x / F::kSide),
        slice(blockIdx.x % F::kSide),
        slices(ceilDiv(unsigned(given.features.cols), F::kDepth)) {}

  __device__ bool adam() const { return F::kRoomy && !F::kPlain && model.optimizer == Optimizer::kAdamW; }
  __device__ Staged& staged(unsigned index) const { return shared.staged[index % 4]; }
  __device__ Counter* counter(int name) const { return shared.counters + name; }

  // Where another block has what is `place` in this one.
  __device__ __forceinline__ FarAddress far(int inGroup, int inSlice, const void* place) const {
    return farAddress(place, (F::kOneCluster ? inGroup * F::kSide : 0) + inSlice);
  }

  // The `step`th block after this one along a side. If each block sends in this order, no two pick the same.
  __device__ static int after(int own, int step) { return unsigned(own + step) % F::kSide; }

  // A block's share for itself is an ordinary store, which is far quicker. Each warp that makes one then
  // announces its part of what the other blocks send.
  __device__ __forceinline__ void announce(CounterName name, unsigned bytes) const {
    __syncwarp();
    if (lane() == 0) expectBytes(counter(name), bytes);
  }

  // The rows of a warp that finishes or keeps, and a lane's part of them.
  __device__ unsigned eight() const { return slice * F::kFinishers + crewWarp<F>(); }
  __device__ int row() const { return 8 * eight() + g(); }
  __device__ Fragment* partOf(Panel (&column)[kRows / 8]) const { return &column[eight()].at(g(), t()); }

  // Every group has the row's loss, and the first one passes it on.
  __device__ __forceinline__ void report(int index, int ofRow, const LossTerms<float>& loss) const {
    if (group == 0 && ofRow < task.span.batch)
      task.span.rowLosses(turn.model, turn.first + index)[ofRow] = loss.value();
  }

  template <bool kSave>
  __device__ __forceinline__ void transfer(int index, float& weight, float& first, float& second) const {
    task.template transfer<kSave>(turn.model, adam(), index, weight, first, second);
  }
};

// The way to one place in each of the other blocks along a side of the square.
template <class F>
struct Routes {
  FarAddress places[F::kSide - 1], counters[F::kSide - 1];

  __device__ __forceinline__ Routes(const Site<F>& site, bool withinGroup, const void* place,
                                    CounterName name) {
    MLP_UNROLL
    for (int i = 0; i < F::kSide - 1; ++i) {
      const int group = withinGroup ? site.group : site.after(site.group, i + 1);
      const int slice = withinGroup ? site.after(site.slice, i + 1) : site.slice;
      places[i] = readyNow(site.far(group, slice, place));
      counters[i] = readyNow(site.far(group, slice, site.counter(name)));
    }
  }

  template <class Value>
  __device__ __forceinline__ void sendToAll(const Value& value, int offset = 0) const {
    MLP_UNROLL
    for (int i = 0; i < F::kSide - 1; ++i)
      send(places[i] + offset, exact::bitCast<Packed<uint32_t, sizeof(Value) / 4>>(value), counters[i]);
  }
};
