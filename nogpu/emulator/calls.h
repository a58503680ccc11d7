// All that a kernel's code asks of the emulator. launch.cpp has the definitions.
//
// This header is light on purpose: a program is compiled against it alone, after each edit, and linked with
// the rest of the emulator.
#pragma once

#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "../runtime/error_codes.h"
#include "base/isa.h"
#include "context.h"

// A lambda on the way from a launch to its kernel. g++'s `flatten` stops at one that is always_inline.
#ifdef __clang__
#define MLP_KERNEL_LAMBDA MLP_INLINE_LAMBDA
#else
#define MLP_KERNEL_LAMBDA
#endif

namespace mlp {
void countScratch(int change);  // see LaunchContext::scratchBuffers
}

namespace mlp::emulator {

constexpr int kWarpSize = 32;

// The emulator plays an H100. A kernel gets more than the usual shared memory only by asking for it.
constexpr int kMultiprocessors = 132;
constexpr size_t kUsualSharedBytes = 48 << 10;
constexpr size_t kMostSharedBytes = 227 << 10;

template <class T>
struct Vector3 {
  T x, y, z;
};

struct Dim3 {
  unsigned x, y, z;
  constexpr Dim3(unsigned xSize = 1, unsigned ySize = 1, unsigned zSize = 1) : x(xSize), y(ySize), z(zSize) {}
  constexpr Dim3(Vector3<unsigned> same) : x(same.x), y(same.y), z(same.z) {}
  constexpr operator Vector3<unsigned>() const { return {x, y, z}; }
  uint64_t count() const { return uint64_t(x) * y * z; }
  Dim3 at(uint64_t index) const {
    return {unsigned(index % x), unsigned(index / x % y), unsigned(index / x / y)};
  }
};

// What the running fiber sees.
inline thread_local Dim3 threadIdx, blockIdx, blockDim, gridDim;

struct Launch {
  const char* kernel;
  Dim3 grid;
  Dim3 block;
  size_t sharedBytes = 0;
  void (*body)(const void*) = nullptr;  // what each thread runs
  void (*bodyWithFma)(const void*) = nullptr;
  const void* closure = nullptr;
  size_t closureBytes = 0;
  const void* function = nullptr;  // the kernel, where that is known
  const void* stream = nullptr;
  const char* file = nullptr;  // where the launch is written, or else
  int line = 0;
  const void* code = nullptr;  // the call that makes it
  bool isCooperative = false;
};

// The kinds of memory that a kernel can reach, besides its own stack.
enum class Space : uint8_t { kShared, kDevice, kConstant, kManaged, kPinned, kRegistered, kHeap };

// Which threads a fence or an atomic counts for.
enum class Scope : uint8_t { kBlock, kDevice };

// A kernel's argument, as far as its type tells.
struct Argument {
  const void* bytes = nullptr;  // to be searched for pointers
  size_t size = 0;
  bool readOnly = false;  // what those point to
  bool isPointer = false;
  uint64_t extent = 0;  // a matrix's shape, or an integer's value
};

struct WarpResult {
  uint64_t value;    // of the source lane
  uint32_t votes;    // the lanes that offered anything but zero
  uint32_t present;  // the lanes that took part
};

// What the order of a kernel's atomics can change.
enum class OrderChanges : uint8_t { kNothing, kRounding, kAnything };

void runApart(const Launch& launch);
void runTogether(const Launch& launch, unsigned clusterBlocks);
emulated::cudaError_t runInspected(const Launch& launch, const Argument* arguments, size_t count);

// Inside a larger program, each failure is thrown as an Error. A program of its own gets error codes.
inline bool mistakesAreThrown = false;

// Set by a program that reports its accesses only so that its volatile ones can wait for other threads.
inline bool onlyVolatilesMatter = false;

bool insideKernel();
int laneOfThread();
int64_t readClock();
void* dynamicSharedMemory();
void awaitVolatile(const void* address, bool isLoad, const void* code);
int syncThreadsAndCount(bool vote, int line);
WarpResult warpCall(uint32_t mask, uint64_t value, int source, int line);

// The kernel makes the switch itself. Inside a call, the CPU would mispredict each return, and take twice as
// long.
Switch arriveAtBarrier(int line);
MLP_INLINE void syncThreads(int line) {
  const Switch next = arriveAtBarrier(line);
  switchContext(next.from, next.to);
}

void syncWarps(int firstThread, int threads, int line);
void announceBarrier();  // the whole block has met in some other way
bool runsInLockstep();   // under `analyze`, where one warp cannot wait for another by polling
bool isChecked();
void syncGrid(int line);
void fence(Scope scope = Scope::kDevice);
void announceUnrolled(int turns = 0);  // before a loop with #pragma unroll
// These do nothing: the analysis finds their calls in the code. See translator/hints.h.
void announceUnsignedStep();
void announceRestricted();
void requireLaunchBounds(unsigned mostThreads, unsigned blocksToFit = 0, unsigned clusterBlocks = 0);

// Atomically replaces 1, 2, 4 or 8 bytes by change(them, closure), and returns what was there.
uint64_t changeBits(void* address, size_t bytes, OrderChanges changes,
                    uint64_t (*change)(uint64_t, const void*), const void* closure, Scope scope);

void* copyInKernel(void* to, const void* from, size_t bytes);
void* fillInKernel(void* to, int value, size_t bytes);
void startAsyncCopy(void* to, const void* from, size_t bytes, size_t zeros);
void commitAsyncCopies();
void waitForAsyncCopies(int batchesLeft);

// Lets the block's other threads see a value on this one's stack.
void offer(const void* value);
const void* offerOf(int thread);

// A lane's share of an m x n x k product on tensor cores: its element i is number 32 i + lane of the matrix.
struct Fragments {
  int m, n, k;
  bool aByColumn, bByColumn;
  float a[16], b[16], sums[8];
};
void multiplyFragments(Fragments& own, int line);

__attribute__((alloc_size(1))) void* allocateInKernel(size_t bytes);
void releaseInKernel(void* memory);
int printOnce(int line, const char* pattern, va_list values);
__attribute__((cold)) void failInKernel(const char* what, const char* advice);
__attribute__((cold)) void failMisaligned(const void* address, size_t bytes);
__attribute__((cold)) void reportStrayIndex(int64_t index, const char* arrayType, const void* code);

template <class Body>
Launch withBody(Launch launch, const Body& body) {
  launch.closure = &body;
  launch.closureBytes = sizeof body;
  launch.body = [](const void* closure) { (*static_cast<const Body*>(closure))(); };
  launch.bodyWithFma = [](const void* closure) { runWithAvx2(*static_cast<const Body*>(closure)); };
  return launch;
}

// A struct of `data`, `rows` and `cols` alone is taken for a view of a matrix.
template <class T, class = void>
inline constexpr bool kIsMatrixView = false;
template <class T>
inline constexpr bool kIsMatrixView<T, std::void_t<decltype(T::data + T::rows * T::cols)>> =
    std::is_pointer_v<decltype(T::data)> && sizeof(T) <= 16;

template <class T>
Argument describeArgument(const T& value) {
  if constexpr (kIsMatrixView<T>) {
    Argument argument = describeArgument(value.data);
    argument.extent = uint64_t(value.rows) << 32 | uint32_t(value.cols);
    return argument;
  } else if constexpr (std::is_pointer_v<T> && !std::is_function_v<std::remove_pointer_t<T>>) {
    return {static_cast<const void*>(&value), sizeof(void*), std::is_const_v<std::remove_pointer_t<T>>, true};
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    return {nullptr, 0, true, false, uint64_t(value)};
  } else {
    return {&value, std::is_class_v<T> ? sizeof value : 0};
  }
}

template <class Kernel, class... Arguments>
void launch(const Launch& shape, Kernel kernel, Arguments... arguments) {
  const auto body = [=]() MLP_KERNEL_LAMBDA { kernel(arguments...); };
  runApart(withBody(shape, body));
}

// The same as a program's own launch: in a stream, and with whatever checks are on.
template <class Kernel, class... Arguments>
emulated::cudaError_t launchInspected(const Launch& shape, Kernel kernel, Arguments... arguments) {
  const auto body = [=]() MLP_KERNEL_LAMBDA { kernel(arguments...); };
  const Argument described[] = {describeArgument(arguments)..., {}};
  return runInspected(withBody(shape, body), described, sizeof...(arguments));
}

}  // namespace mlp::emulator

// CUDA's own names are defined in this namespace, and a program is compiled inside it. So they hide the real
// ones where nvcc declares those, and the program sees nothing else of ours.
namespace emulated {
namespace emulator = mlp::emulator;
}
