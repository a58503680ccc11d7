// Kernels for emulator.cu. The first group shows what CUDA's built-ins give; each of the rest has one
// mistake.

namespace textbook {  // where the emulator looks for shared arrays

#ifdef MLP_EMULATED
template <class... All>
void launchEmulated(const emulator::Launch& shape, All... all) {
  emulator::launchInspected(shape, all...);
}
#endif

// For a block of 64 threads: one row of `out` for each built-in.
__global__ void builtIns(Matrix<float> out) {
  __shared__ int counters[3];
  const int t = threadIdx.x;
  int row = 0;
  if (t < 3) counters[t] = 0;
  out(row++, t) = float(__syncthreads_count(t % 3 == 0));
  out(row++, t) = float(2 * __syncthreads_and(t < 63) + __syncthreads_or(t == 63));
  out(row++, t) = float(__shfl_sync(~0U, t, 11, 8));
  out(row++, t) = float(__shfl_up_sync(~0U, t, 3, 16));
  out(row++, t) = float(__shfl_down_sync(~0U, double(t), 5, 16));
  out(row++, t) = __shfl_xor_sync(~0U, float(t), 9, 8);
  out(row++, t) = float(__ballot_sync(~0U, t % 32 < 20 && t % 5 == 0));
  out(row++, t) = float(2 * __any_sync(~0U, t == 40) + __all_sync(~0U, t < 40));
  out(row++, t) = t % 32 < 4 ? float(__shfl_xor_sync(0xf, t, 1)) : -1;
  atomicAdd(&counters[0], t);
  atomicMax(&counters[1], t * 7 % 50);
  atomicOr(&counters[2], 1 << t % 10);
  __syncthreads();
  out(row++, t) = float(counters[t % 3]);
}

// Each input becomes three: rounded to half, squared in half, and through __expf.
__global__ void numbers(const float* inputs, Matrix<float> out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= out.cols) return;
  const __half rounded = __float2half(__ldg(inputs + i));
  out(0, i) = __half2float(rounded);
  out(1, i) = __half2float(__hmul(rounded, rounded));
  out(2, i) = __expf(inputs[i]);
}

__global__ void sumByAtomics(float* out) { atomicAdd(out, 1.0F / float(1 + threadIdx.x + 64 * blockIdx.x)); }

__global__ void prints(float* out) {
  out[threadIdx.x] = 1;
  if (threadIdx.x == 5) printf("thread %u\n", threadIdx.x);
}

__global__ void missesBarrier(float* out) {
  __shared__ float values[64];
  values[threadIdx.x] = float(threadIdx.x);
  out[threadIdx.x] = values[63 - threadIdx.x];
}

// The shuffle makes each warp wait, which must not pass for a barrier between warps.
__global__ void missesBarrierAcrossWarps(float* out) {
  __shared__ float values[64];
  values[threadIdx.x] = 1;
  const float own = __shfl_xor_sync(~0U, 1.0F, 1);
  out[threadIdx.x] = own + values[threadIdx.x ^ 32];
}

__global__ void blocksCollide(float* out) { out[threadIdx.x] = float(blockIdx.x); }

__global__ void leavesBeforeBarrier(float* out) {
  __shared__ float tile[64];
  if (threadIdx.x == 40) return;
  tile[threadIdx.x] = 1;
  __syncthreads();
  if (blockIdx.x == 0) out[threadIdx.x] = tile[63 - threadIdx.x];
}

// This one is right: a barrier waits only for the threads that have not returned.
__global__ void warpLeavesFirst(float* out, unsigned leaving) {
  __shared__ float values[32];
  if (threadIdx.x / 32 == leaving) return;
  values[threadIdx.x % 32] = float(threadIdx.x);
  const int voters = __syncthreads_count(1);
  out[threadIdx.x % 32] += values[31 - threadIdx.x % 32] + float(voters);
}

__global__ void splitsAtBarrier(float* out) {
  if (threadIdx.x < 8) {
    __syncthreads();
    out[threadIdx.x] = 0;
  } else {
    __syncthreads();
  }
}

__global__ void skipsShuffle(float* out) {
  if (threadIdx.x != 3) out[threadIdx.x] = __shfl_xor_sync(~0U, 1.0F, 1);
  __syncthreads();
}

__global__ void shufflesFromTheDead(float* out) {
  if (threadIdx.x < 10) out[threadIdx.x] = __shfl_down_sync(~0U, 1.0F, 4);
}

// fmaxf would hide a NaN.
__global__ void readsUnwritten(float* out) {
  __shared__ float values[64];
  if (threadIdx.x != 7) values[threadIdx.x] = 2;
  __syncthreads();
  out[threadIdx.x] = fmaxf(values[threadIdx.x], 2);
}

__global__ void addsAt(float* out, int index) {
  if (blockIdx.x == 1 && threadIdx.x == 9) out[index] += 0.5F;
}

__global__ void overrunsShared(float* out, int shift) {
  __shared__ float values[64];
  __shared__ float others[64];
  others[threadIdx.x] = 0;
  values[threadIdx.x + shift] = 1;
  __syncthreads();
  out[threadIdx.x] = others[threadIdx.x] + values[1];
}

__global__ void fillsDynamicShared(float* out) { out[threadIdx.x] = dynamicShared<float>()[threadIdx.x] = 1; }

__global__ void loadsVectors(float* out, int shift) {
  const float4 four = *reinterpret_cast<const float4*>(out + shift);
  out[63] = four.x + four.w;
}

inline void showBuiltIns(Matrix<float> out) { LAUNCH(builtIns, 1, 64, out); }
inline void showNumbers(const float* in, Matrix<float> out) {
  LAUNCH(numbers, ceilDiv(out.cols, 256), 256, in, out);
}

// `out` has 64 elements.
inline void attempt(const std::string& name, float* out) {
  if (name == "atomics") LAUNCH(sumByAtomics, 40, 64, out);
  if (name == "printf") LAUNCH(prints, 1, 64, out);
  if (name == "barrier") LAUNCH(missesBarrier, 1, 64, out);
  if (name == "barrier-across-warps") LAUNCH(missesBarrierAcrossWarps, 1, 64, out);
  if (name == "blocks-collide") LAUNCH(blocksCollide, 2, 64, out);
  if (name == "early-return") LAUNCH(leavesBeforeBarrier, 3, 64, out);
  if (name == "warp-leaves") {
    for (const unsigned leaving : {0, 1}) LAUNCH(warpLeavesFirst, 1, 64, out, leaving);
  }
  if (name == "two-barriers") LAUNCH(splitsAtBarrier, 1, 64, out);
  if (name == "skipped-shuffle") LAUNCH(skipsShuffle, 1, 64, out);
  if (name == "exited-lane") LAUNCH(shufflesFromTheDead, 1, 32, out);
  if (name == "unwritten") LAUNCH(readsUnwritten, 1, 64, out);
  if (name == "after") LAUNCH(addsAt, 2, 64, out, 64);
  if (name == "before") LAUNCH(addsAt, 2, 64, out, -1);
  if (name == "far") LAUNCH(addsAt, 2, 64, out, 100000);
  if (name == "null") LAUNCH(addsAt, 2, 64, static_cast<float*>(nullptr), 0);
  if (name == "shared-overrun") LAUNCH(overrunsShared, 1, 64, out, 1);
  if (name == "dynamic-overrun") LAUNCH_SHARED(fillsDynamicShared, 1, 64, 63 * sizeof(float), out);
  if (name == "too-much-shared") LAUNCH_SHARED(fillsDynamicShared, 1, 64, 49 << 10, out);
  if (name == "misaligned") LAUNCH(loadsVectors, 1, 1, out, 2);
  if (name == "empty-grid") LAUNCH(blocksCollide, 0, 64, out);
  if (name == "tall-grid") LAUNCH(blocksCollide, dim3(1, 65536), 64, out);
  if (name == "large-block") LAUNCH(blocksCollide, 1, dim3(33, 32), out);
  if (name == "memset") cudaMemset(out, 0, 65 * sizeof(float));
}

}  // namespace textbook
