// A program's launches, and what the runtime says of its kernels.

#include <atomic>
#include <chrono>
#include <cstring>
#include <map>
#include <thread>
#include <vector>

#include "../checks/inspect.h"
#include "../emulator/printing.h"
#include "call.h"

namespace mlp::emulator {
namespace {

struct KnownKernel {
  const char* name = "(unnamed)";
  LaunchFromArray launch = nullptr;
};

std::map<const void*, KnownKernel>& knownKernels() {
  static auto* all = new std::map<const void*, KnownKernel>;
  return *all;
}

// While one of these lives, a launch that takes long says now and then how far it has come.
class Progress {
 public:
  explicit Progress(const Launch& launch) {
    if (mode() == Mode::kThrow) return;
    static const bool started = (std::thread(show).detach(), true);
    static_cast<void>(started);
    blocks_ = int64_t(launch.grid.count());
    blocksFinished = seconds_ = 0;
    kernel_ = launch.kernel;
  }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { kernel_ = nullptr; }

 private:
  static void show() {
    while (true) {
      std::this_thread::sleep_for(std::chrono::seconds(1));
      const char* kernel = kernel_;
      if (kernel == nullptr || ++seconds_ % 10 != 5) continue;
      std::fprintf(stderr, "nogpu: kernel %s has run for %d s, and %lld of its %lld blocks are done\n",
                   kernel, seconds_.load(), static_cast<long long>(blocksFinished),
                   static_cast<long long>(blocks_));
    }
  }

  static inline std::atomic<const char*> kernel_{nullptr};
  static inline std::atomic<int64_t> blocks_{0};
  static inline std::atomic<int> seconds_{0};
};

// A GPU cannot reach plain host memory. So a kernel gets each such pointer changed to one that leads nowhere.
class HostPointersCut {
 public:
  HostPointersCut(const Launch& whole, const Argument* arguments, size_t count) : launch(whole) {
    for (size_t i = 0; i < count; ++i) {
      uintptr_t pointer = 0;
      if (arguments[i].isPointer) std::memcpy(&pointer, arguments[i].bytes, sizeof pointer);
      if (pointer < kNullPage || findMemory(reinterpret_cast<const void*>(pointer))) continue;
      if (closure_.empty()) {
        closure_.resize(ceilDiv(whole.closureBytes, sizeof(Words)));
        launch.closure = std::memcpy(closure_.data(), whole.closure, whole.closureBytes);
        advice = format(
            "; argument %zu points to host memory, which a GPU cannot reach: copy it to memory from "
            "cudaMalloc",
            i + 1);
      }
      for (Words& some : closure_)
        std::replace(some.words, some.words + 8, pointer, pointer | kCutPointerBit);
    }
  }

  Launch launch;
  std::string advice;

 private:
  struct alignas(64) Words {
    uintptr_t words[8];
  };
  std::vector<Words> closure_;
};

void execute(const Launch& launch, const Argument* arguments, size_t count, const Operation& operation) {
  catchCrashes();
  if (profiler != nullptr) return profiler->run(launch, arguments, count);
  if (mode() == Mode::kThrow) return Inspection(launch, arguments, count).runHosted();
  const HostPointersCut cut(launch, arguments, count);
  try {
    if (mode() == Mode::kCheck) return runChecked(cut.launch, arguments, count, operation);
    runFast(cut.launch, 0);
  } catch (const Failure& failure) {
    if (failure.code != cudaErrorIllegalAddress) throw;
    throw Failure(failure.what() + cut.advice, failure.code);
  }
}

// A launch that no GPU takes fails at once. Of a fault inside the kernel, the host learns when it next waits.
void launchInStream(const Launch& launch, const Argument* arguments, size_t count) {
  admit(launch);
  requireSharedFits(launch, 0);
  require(!launch.isCooperative || launch.grid.count() <= uint64_t(blocksThatFit(launch)),
          "the blocks of a cooperative launch must all fit on the card at once",
          cudaErrorCooperativeLaunchTooLarge);
  const Operation operation = enqueue(static_cast<cudaStream_t>(const_cast<void*>(launch.stream)));
  RuntimeState& state = runtimeState();
  if (state.fault != cudaSuccess) return;
  const MemoryOpen open;
  const Progress progress(launch);
  try {
    execute(launch, arguments, count, operation);
  } catch (const Failure& failure) {
    printed().endLaunch();
    const bool isReported =
        mode() == Mode::kThrow || (mode() == Mode::kCheck && failure.kind == Failure::kMistake);
    if (isReported) printed().show();
    if (isReported || failure.code == cudaErrorInvalidValue) throw;
    state.fault = failure.code;
    state.faultText = format("%s: %s; that is %s", currentCaller().text().c_str(), failure.what(),
                             cudaGetErrorName(failure.code));
    printNote(state.faultText);
  }
  printed().endLaunch();
  if (mode() == Mode::kThrow) printed().show();
}

cudaError_t launchByCall(Launch shape, const void* kernel, void** arguments, cudaStream_t stream,
                         const Caller& caller = Caller::here()) {
  KnownKernel known;
  const auto find = [&] {
    require(knownKernels().count(kernel) > 0,
            "that is no kernel, or nogpu has lost its parameters: pass it with no cast",
            cudaErrorInvalidDeviceFunction);
    known = knownKernels()[kernel];
  };
  if (const cudaError_t error = serve(find, true, caller)) return error;
  shape.kernel = known.name;
  shape.function = kernel;
  shape.stream = stream;
  shape.code = caller.code;
  return known.launch(shape, arguments);
}

size_t mostDynamicShared(const void* kernel) {
  const auto allowed = allowedSharedBytes.find(kernel);
  return allowed != allowedSharedBytes.end() ? allowed->second : kUsualSharedBytes;
}

}  // namespace

cudaError_t runInspected(const Launch& launch, const Argument* arguments, size_t count) {
  const cudaError_t error = serve([&] { launchInStream(launch, arguments, count); }, true,
                                  {"the launch", launch.code, launch.file, launch.line, launch.kernel});
  if (launch.code == nullptr) ignore(error);  // <<<>>> has no result
  return error;
}

void rememberKernel(const void* kernel, const char* name, LaunchFromArray launch) {
  const std::lock_guard<std::recursive_mutex> lock(runtimeState().mutex);
  KnownKernel& known = knownKernels()[kernel];
  known = {name != nullptr ? name : known.name, launch};
}

// Every thread that fails an assert says so on a GPU. Here the first ends the launch.
[[noreturn, maybe_unused]] static void failAssert(const char* condition, const char* file, unsigned line,
                                                  const char* function) {
  if (runningBlock == nullptr) {
    std::fprintf(stderr, "%s:%u: %s: Assertion `%s' failed.\n", file, line, function, condition);
    std::abort();
  }
  runningBlock->fail(
      format("Assertion `%s` failed%s", condition, Caller{"", nullptr, file, int(line)}.place().c_str()),
      cudaErrorAssert, Failure::kMayBeHandled);
  __builtin_unreachable();
}

}  // namespace mlp::emulator

// What the C library's assert calls. nvcc has its own for the GPU, and would take this for another.
#if defined(__APPLE__)
extern "C" __attribute__((weak)) void __assert_rtn(const char* function, const char* file, int line,
                                                   const char* condition) {
  mlp::emulator::failAssert(condition, file, line, function);
}
#elif !defined(__CUDACC__)
extern "C" __attribute__((weak)) void __assert_fail(const char* condition, const char* file, unsigned line,
                                                    const char* function) noexcept {
  mlp::emulator::failAssert(condition, file, line, function);
}
#endif

namespace emulated {

using emulator::answer;
using emulator::KernelArgument;
using emulator::require;
using emulator::serve;

cudaError_t cudaLaunchKernel(emulator::KernelToLaunch kernel, emulator::Dim3 grid, emulator::Dim3 block,
                             void** arguments, size_t sharedBytes, cudaStream_t stream) {
  return emulator::launchByCall({nullptr, grid, block, sharedBytes}, kernel.address, arguments, stream);
}

cudaError_t cudaLaunchCooperativeKernel(emulator::KernelToLaunch kernel, emulator::Dim3 grid,
                                        emulator::Dim3 block, void** arguments, size_t sharedBytes,
                                        cudaStream_t stream) {
  emulator::Launch shape{nullptr, grid, block, sharedBytes};
  shape.isCooperative = true;
  return emulator::launchByCall(shape, kernel.address, arguments, stream);
}

cudaError_t cudaFuncSetAttribute(KernelArgument kernel, cudaFuncAttribute attribute, int value) {
  return serve([&] {
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize)
      return require(value >= -1 && value <= 100, "a carveout is a percentage");
    require(size_t(value) <= emulator::kMostSharedBytes, "no GPU has that much shared memory for a block");
    auto& allowed = emulator::allowedSharedBytes;
    allowed[kernel.address] = value;
    allowed[nullptr] = std::max(allowed[nullptr], size_t(value));
  });
}

cudaError_t cudaFuncSetCacheConfig(KernelArgument /*kernel*/, cudaFuncCache preference) {
  return serve(
      [&] { require(unsigned(preference) <= cudaFuncCachePreferEqual, "there is no such preference"); });
}

cudaError_t cudaFuncSetSharedMemConfig(KernelArgument /*kernel*/, cudaSharedMemConfig banks) {
  return cudaDeviceSetSharedMemConfig(banks);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, KernelArgument kernel) {
  return serve([&] {
    answer(attributes, cudaFuncAttributes{0, 0, 0, 1024, 32, 90, 90, 0,
                                          int(emulator::mostDynamicShared(kernel.address)), -1});
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, KernelArgument kernel, int threads,
                                                          size_t sharedBytes) {
  return serve([&] {
    require(threads > 0, "a block needs a thread");
    const bool fits = threads <= 1024 && sharedBytes <= emulator::mostDynamicShared(kernel.address);
    answer(blocks, fits ? emulator::blocksThatFit(threads, sharedBytes) : 0);
  });
}

}  // namespace emulated
