// Prints what CUDA's runtime answers to right and wrong calls. runtime.txt has what a GPU printed.
//
//   runtime NAME...   runs those parts. A fault of a kernel spoils the process, so each needs its own

#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

// Prints the call's result, and what it left as the last error.
#define SHOW(...) show(#__VA_ARGS__, (__VA_ARGS__))
#define SHOW_LAUNCH(name, ...) \
  __VA_ARGS__;                 \
  show(name, cudaPeekAtLastError())

void show(const char* call, cudaError_t result) {
  const cudaError_t last = cudaGetLastError();
  printf("%s: %d %s (%s), then %d\n", call, int(result), cudaGetErrorName(result), cudaGetErrorString(result),
         int(last));
}

__device__ int counter = 5;
__constant__ int table[4];

__global__ void store(int* out, int value) { out[blockIdx.x * blockDim.x + threadIdx.x] = value; }
__global__ void idle() {}
__global__ void __launch_bounds__(64) bounded() {}
__global__ void asserts(int value) { assert(value == 0); }
__global__ void traps() { __trap(); }
__global__ void loadsVector(const float* in, float4* out) { *out = *reinterpret_cast<const float4*>(in); }
__global__ void addTable() { counter += table[0] + table[3]; }

__global__ void greets() {
  if (threadIdx.x == 0) printf("first\n");
  printf("hello from %d\n", int(threadIdx.x));
  if (threadIdx.x == 1) printf("only 1\n");
  for (int turn = 0; turn < 2; ++turn) printf("turn %d of %d\n", turn, int(threadIdx.x));
}

__global__ void allocates(int* out) {
  int* few = static_cast<int*>(malloc(4 * sizeof(int)));
  int* one = new int(7);
  few[3] = *one;
  out[0] = few[3];
  out[1] = malloc(size_t(64) << 20) == nullptr;
  delete one;
  free(few);
}

void device() {
  cudaDeviceProp card;
  int value = 0;
  size_t size = 0;
  SHOW(cudaGetDeviceProperties(&card, 0));
  printf("sm_%d%d, %d SMs of %d threads, %d blocks, %d registers and %zu bytes\n", card.major, card.minor,
         card.multiProcessorCount, card.maxThreadsPerMultiProcessor, card.maxBlocksPerMultiProcessor,
         card.regsPerMultiprocessor, card.sharedMemPerMultiprocessor);
  printf("a block: %d threads, %d in z, %zu or %zu bytes; a grid: %d by %d; constant: %zu\n",
         card.maxThreadsPerBlock, card.maxThreadsDim[2], card.sharedMemPerBlock, card.sharedMemPerBlockOptin,
         card.maxGridSize[0], card.maxGridSize[1], card.totalConstMem);
  for (const cudaDeviceAttr attribute :
       {cudaDevAttrWarpSize, cudaDevAttrMaxBlockDimZ, cudaDevAttrCooperativeLaunch, cudaDevAttrManagedMemory,
        cudaDevAttrComputeMode, cudaDevAttrMaxSharedMemoryPerBlockOptin, cudaDevAttrMemoryPoolsSupported}) {
    cudaDeviceGetAttribute(&value, attribute, 0);
    printf("attribute %d: %d\n", int(attribute), value);
  }
  for (const cudaLimit limit : {cudaLimitStackSize, cudaLimitMallocHeapSize}) {
    cudaDeviceGetLimit(&size, limit);
    printf("limit %d: %zu\n", int(limit), size);
  }
  for (const int threads : {1, 96, 256, 1000}) {
    for (const size_t bytes : {0, 20000, 48 << 10, 60000}) {
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(&value, idle, threads, bytes);
      printf("%d threads and %zu bytes: %d blocks\n", threads, bytes, value);
    }
  }
  int blocks = 0;
  for (const int most : {0, 200}) {
    cudaOccupancyMaxPotentialBlockSize(&blocks, &value, idle, 0, most);
    printf("best: %d blocks of %d\n", blocks, value);
  }
  cudaDeviceGetStreamPriorityRange(&blocks, &value);
  printf("priorities %d to %d\n", blocks, value);
  SHOW(cudaSetDevice(99));
  SHOW(cudaGetDeviceProperties(&card, -1));
  SHOW(cudaGetDeviceCount(nullptr));
  SHOW(cudaDeviceGetAttribute(&value, cudaDeviceAttr(0), 0));
  SHOW(cudaDeviceCanAccessPeer(&value, 0, 0));
  SHOW(cudaDeviceEnablePeerAccess(0, 0));
  printf("%s, %s\n", cudaGetErrorName(cudaError_t(998)), cudaGetErrorString(cudaError_t(998)));
}

void launches() {
  SHOW_LAUNCH("no blocks", idle<<<0, 1>>>());
  SHOW_LAUNCH("no threads", idle<<<1, 0>>>());
  SHOW_LAUNCH("2048 threads", idle<<<1, 2048>>>());
  SHOW_LAUNCH("33 by 32", idle<<<1, dim3(33, 32)>>>());
  SHOW_LAUNCH("a tall grid", idle<<<dim3(1, 65536), 1>>>());
  SHOW_LAUNCH("past its bounds", bounded<<<1, 128>>>());
  SHOW_LAUNCH("64 KB unasked", idle<<<1, 1, 65536>>>());
  SHOW(cudaFuncSetAttribute(idle, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
  SHOW(cudaFuncSetAttribute(idle, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536));
  SHOW_LAUNCH("64 KB", idle<<<1, 1, 65536>>>());
  idle<<<1, 2048>>>();
  idle<<<1, 1>>>();
  SHOW(cudaDeviceSynchronize());
  SHOW(cudaLaunchKernel(idle, 1, 2048, nullptr));
  SHOW(cudaLaunchCooperativeKernel(idle, 265, 1024, nullptr));
  SHOW(cudaLaunchCooperativeKernel(idle, 2, 32, nullptr));
}

void memory() {
  int host[64] = {}, other[64] = {};
  int *device = nullptr, *second = nullptr, *pinned = nullptr, *managed = nullptr, *none = host;
  SHOW(cudaMalloc(&device, sizeof host));
  cudaMalloc(&second, sizeof host);
  cudaMallocHost(&pinned, sizeof host);
  cudaMallocManaged(&managed, sizeof host);
  SHOW(cudaMalloc(&none, size_t(1) << 40));
  printf("null: %d\n", none == nullptr);
  none = host;
  SHOW(cudaMalloc(&none, 0));
  printf("null: %d\n", none == nullptr);
  SHOW(cudaMallocManaged(&none, 0));

  const char* names[] = {"host", "device", "pinned", "managed"};
  int* const targets[] = {host, device, pinned, managed};
  int* const sources[] = {other, second, pinned + 8, managed + 8};
  for (int to = 0; to < 4; ++to) {
    cudaPointerAttributes facts;
    cudaPointerGetAttributes(&facts, targets[to]);
    printf("%s: type %d, device %d, pointers %d %d, cudaMemset %d\n", names[to], int(facts.type),
           facts.device, facts.devicePointer != nullptr, facts.hostPointer != nullptr,
           int(cudaMemset(targets[to], 0, 4)));
    for (int from = 0; from < 4; ++from) {
      printf("  from %s, by kind:", names[from]);
      for (int kind = 0; kind < 6; ++kind)
        printf(" %d", int(cudaMemcpy(targets[to], sources[from], 4, cudaMemcpyKind(kind))));
      printf("\n");
    }
  }
  cudaGetLastError();
  SHOW(cudaMemcpy(device, host, sizeof host + 4, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(nullptr, host, 4, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
  SHOW(cudaMemset(device + 1, 0, sizeof host));
  SHOW(cudaMemcpyToSymbol(table, host, 20));
  SHOW(cudaMemcpyToSymbol(table, host, 4, 0, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpyToSymbol(&counter, host, 4));
  SHOW(cudaMemcpy2D(device, 8, host, 16, 16, 2, cudaMemcpyHostToDevice));
  SHOW(cudaHostGetDevicePointer(reinterpret_cast<void**>(&none), host, 0));
  SHOW(cudaHostRegister(host, sizeof host, cudaHostRegisterDefault));
  SHOW(cudaHostRegister(host, sizeof host, cudaHostRegisterDefault));
  SHOW(cudaHostUnregister(host));
  SHOW(cudaHostUnregister(host));
  SHOW(cudaFree(nullptr));
  SHOW(cudaFree(host));
  SHOW(cudaFree(device + 1));
  SHOW(cudaFree(pinned));
  SHOW(cudaFreeHost(second));
  SHOW(cudaFree(device));
  SHOW(cudaFree(device));
  SHOW(cudaMemcpy(host, device, 4, cudaMemcpyDeviceToHost));
}

void copies() {
  std::vector<int> in(5 * 3 * 2), out(in.size());
  for (size_t i = 0; i < in.size(); ++i) in[i] = int(i);
  cudaPitchedPtr box;
  SHOW(cudaMalloc3D(&box, make_cudaExtent(20, 3, 2)));
  cudaMemcpy3DParms copy = {};
  copy.srcPtr = make_cudaPitchedPtr(in.data(), 20, 5, 3);
  copy.dstPtr = box;
  copy.extent = make_cudaExtent(20, 3, 2);
  copy.kind = cudaMemcpyHostToDevice;
  SHOW(cudaMemcpy3D(&copy));
  SHOW(cudaMemset2D(static_cast<char*>(box.ptr) + 4, box.pitch, 0, 8, 2));
  SHOW(cudaMemcpy2D(out.data(), 20, box.ptr, box.pitch, 20, 6, cudaMemcpyDeviceToHost));
  printf("pitch %zu:", box.pitch);
  for (const int value : out) printf(" %d", value);
  cudaMemcpyToSymbol(table, &in[10], sizeof table);
  addTable<<<1, 1>>>();
  cudaMemcpyFromSymbol(&out[0], counter, 4);
  printf("\ncounter %d\n", out[0]);
  allocates<<<1, 1>>>(static_cast<int*>(box.ptr));
  cudaMemcpy(out.data(), box.ptr, 8, cudaMemcpyDeviceToHost);
  printf("from the heap %d, and too much is null: %d\n", out[0], out[1]);
}

void streams() {
  cudaStream_t stream;
  cudaEvent_t start, stop, untimed;
  int priority = 0;
  float milliseconds = 0;
  SHOW(cudaStreamCreateWithFlags(&stream, 8));
  SHOW(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -100));
  cudaStreamGetPriority(stream, &priority);
  printf("priority %d\n", priority);
  cudaEventCreate(&start);
  cudaEventCreate(&stop);
  cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming);
  SHOW(cudaEventQuery(start));
  SHOW(cudaEventElapsedTime(&milliseconds, start, stop));
  SHOW(cudaEventRecord(nullptr));
  int *pinned = nullptr, *scratch = nullptr;
  cudaMallocHost(&pinned, 4);
  cudaEventRecord(start, stream);
  cudaMallocAsync(&scratch, 4, stream);
  store<<<1, 1, 0, stream>>>(scratch, 42);
  cudaMemcpyAsync(pinned, scratch, 4, cudaMemcpyDeviceToHost, stream);
  cudaFreeAsync(scratch, stream);
  cudaLaunchHostFunc(
      stream, [](void* value) { ++*static_cast<int*>(value); }, pinned);
  cudaStreamAddCallback(
      stream, [](cudaStream_t, cudaError_t, void* value) { *static_cast<int*>(value) *= 2; }, pinned, 0);
  cudaEventRecord(stop, stream);
  cudaEventRecord(untimed, stream);
  SHOW(cudaStreamSynchronize(stream));
  printf("value %d\n", *pinned);
  SHOW(cudaEventElapsedTime(&milliseconds, start, stop));
  SHOW(cudaEventElapsedTime(&milliseconds, start, untimed));
  SHOW(cudaStreamQuery(stream));
  SHOW(cudaStreamDestroy(stream));
  SHOW(cudaStreamDestroy(nullptr));
}

void printing() {
  greets<<<1, 3>>>();
  printf("the host goes on\n");
  cudaDeviceSynchronize();
  printf("and has waited\n");
}

void afterFault() {
  int* more = nullptr;
  int count = 0;
  cudaDeviceProp card;
  SHOW(cudaDeviceSynchronize());
  SHOW(cudaGetLastError());
  SHOW(cudaMalloc(&more, 4));
  SHOW(cudaGetDeviceCount(&count));
  SHOW(cudaGetDeviceProperties(&card, 0));
  SHOW_LAUNCH("a launch", idle<<<1, 1>>>());
  SHOW(cudaDeviceReset());
  SHOW(cudaMalloc(&more, 4));
}

void fault(const std::string& name) {
  std::vector<int> host(1);
  float* device = nullptr;
  cudaMalloc(&device, 64);
  if (name == "null") store<<<1, 1>>>(nullptr, 1);
  if (name == "host-pointer") store<<<1, 1>>>(host.data(), 1);
  if (name == "misaligned") loadsVector<<<1, 1>>>(device + 1, reinterpret_cast<float4*>(device + 8));
  if (name == "assert") asserts<<<1, 2>>>(1);
  if (name == "trap") traps<<<1, 1>>>();
  afterFault();
}

int main(int argc, char** argv) {
  for (const std::string& name : std::vector<std::string>(argv + 1, argv + argc)) {
    printf("-- %s\n", name.c_str());
    if (name == "device") {
      device();
    } else if (name == "launches") {
      launches();
    } else if (name == "memory") {
      memory();
    } else if (name == "copies") {
      copies();
    } else if (name == "streams") {
      streams();
    } else if (name == "printing") {
      printing();
    } else if (name == "no-wait") {
      greets<<<1, 1>>>();
    } else {
      fault(name);
    }
  }
}
