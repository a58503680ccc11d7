// An ordinary CUDA program for test_emulator.py. Its first kernels show what CUDA's built-ins give, and most
// of the rest have one mistake.
//
//   emulator built-ins       writes a float32 table to stdout
//   emulator numbers COUNT   the same, for that many floats from stdin
//   emulator NAME...         tries each kernel, and prints a line on it

#include <cuda_fp16.h>

#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

// For a block of 64 threads: one row of `out` for each built-in.
__global__ void builtIns(float (*out)[64]) {
  __shared__ int counters[3];
  const int t = threadIdx.x;
  int row = 0;
  if (t < 3) counters[t] = 0;
  out[row++][t] = float(__syncthreads_count(t % 3 == 0));
  out[row++][t] = float(2 * __syncthreads_and(t < 63) + __syncthreads_or(t == 63));
  out[row++][t] = float(__shfl_sync(~0U, t, 11, 8));
  out[row++][t] = float(__shfl_up_sync(~0U, t, 3, 16));
  out[row++][t] = float(__shfl_down_sync(~0U, double(t), 5, 16));
  out[row++][t] = __shfl_xor_sync(~0U, float(t), 9, 8);
  out[row++][t] = float(__ballot_sync(~0U, t % 32 < 20 && t % 5 == 0));
  out[row++][t] = float(2 * __any_sync(~0U, t == 40) + __all_sync(~0U, t < 40));
  out[row++][t] = t % 32 < 4 ? float(__shfl_xor_sync(0xf, t, 1)) : -1;
  atomicAdd(&counters[0], t);
  atomicMax(&counters[1], t * 7 % 50);
  atomicOr(&counters[2], 1 << t % 10);
  __syncthreads();
  out[row++][t] = float(counters[t % 3]);
}

// Each input becomes three: rounded to half, squared in half, and through __expf.
__global__ void numbers(const float* inputs, float* out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const __half rounded = __float2half(__ldg(inputs + i));
  out[i] = __half2float(rounded);
  out[count + i] = __half2float(__hmul(rounded, rounded));
  out[2 * count + i] = __expf(inputs[i]);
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

__global__ void fillsDynamicShared(float* out) {
  extern __shared__ float values[];
  out[threadIdx.x] = values[threadIdx.x] = 1;
}

__global__ void loadsVectors(float* out, int shift) {
  const float4 four = *reinterpret_cast<const float4*>(out + shift);
  out[63] = four.x + four.w;
}

// `out` has 64 elements.
void attempt(const std::string& name, float* out) {
  if (name == "atomics") sumByAtomics<<<40, 64>>>(out);
  if (name == "printf") prints<<<1, 64>>>(out);
  if (name == "barrier") missesBarrier<<<1, 64>>>(out);
  if (name == "barrier-across-warps") missesBarrierAcrossWarps<<<1, 64>>>(out);
  if (name == "blocks-collide") blocksCollide<<<2, 64>>>(out);
  if (name == "early-return") leavesBeforeBarrier<<<3, 64>>>(out);
  if (name == "warp-leaves") {
    for (const unsigned leaving : {0, 1}) warpLeavesFirst<<<1, 64>>>(out, leaving);
  }
  if (name == "two-barriers") splitsAtBarrier<<<1, 64>>>(out);
  if (name == "skipped-shuffle") skipsShuffle<<<1, 64>>>(out);
  if (name == "exited-lane") shufflesFromTheDead<<<1, 32>>>(out);
  if (name == "unwritten") readsUnwritten<<<1, 64>>>(out);
  if (name == "after") addsAt<<<2, 64>>>(out, 64);
  if (name == "before") addsAt<<<2, 64>>>(out, -1);
  if (name == "far") addsAt<<<2, 64>>>(out, 100000);
  if (name == "null") addsAt<<<2, 64>>>(static_cast<float*>(nullptr), 0);
  if (name == "shared-overrun") overrunsShared<<<1, 64>>>(out, 1);
  if (name == "dynamic-overrun") fillsDynamicShared<<<1, 64, 63 * sizeof(float)>>>(out);
  if (name == "too-much-shared") fillsDynamicShared<<<1, 64, 49 << 10>>>(out);
  if (name == "misaligned") loadsVectors<<<1, 1>>>(out, 2);
  if (name == "empty-grid") blocksCollide<<<0, 64>>>(out);
  if (name == "tall-grid") blocksCollide<<<dim3(1, 65536), 64>>>(out);
  if (name == "large-block") blocksCollide<<<1, dim3(33, 32)>>>(out);
  if (name == "memset") cudaMemset(out, 0, 65 * sizeof(float));
}

float* upload(const std::vector<float>& values) {
  float* copy = nullptr;
  cudaMalloc(&copy, values.size() * sizeof(float));
  cudaMemcpy(copy, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice);
  return copy;
}

std::vector<float> download(const float* onDevice, size_t count) {
  std::vector<float> values(count);
  cudaMemcpy(values.data(), onDevice, count * sizeof(float), cudaMemcpyDeviceToHost);
  return values;
}

void writeOut(const float* table, size_t count) {
  std::fwrite(download(table, count).data(), sizeof(float), count, stdout);
}

int main(int argc, char** argv) {
#ifdef MLP_QUOTE                            // on the emulator
  mlp::emulator::mistakesAreThrown = true;  // as in the capstone's full program
#endif
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.at(0) == "built-ins") {
    float* table = upload(std::vector<float>(640));
    builtIns<<<1, 64>>>(reinterpret_cast<float(*)[64]>(table));
    writeOut(table, 640);
  } else if (words[0] == "numbers") {
    std::vector<float> values(std::stoi(words.at(1)));
    const int count = int(std::fread(values.data(), sizeof(float), values.size(), stdin));
    float* table = upload(std::vector<float>(3 * count));
    numbers<<<(count + 255) / 256, 256>>>(upload(values), table, count);
    writeOut(table, 3 * count);
  } else {
    for (const std::string& name : words) {
      float* out = upload(std::vector<float>(64));
      try {
        attempt(name, out);
        std::printf("ran: %.4f\n", download(out, 1)[0]);
      } catch (const std::exception& mistake) {
        std::puts(mistake.what());
      }
      cudaFree(out);
    }
  }
}
