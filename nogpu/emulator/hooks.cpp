// The functions that -fsanitize=thread makes the compiler call before each load and store.
//
// `make check` compiles the kernels with that flag, but links these in place of ThreadSanitizer, which
// knows nothing of blocks and barriers.

#include <cstring>

#include "../checks/sites.h"

namespace mlp::emulator {
namespace {

MLP_INLINE void hearPlain(Event event, const void* address, size_t bytes, const void* code) {
  if (sites != nullptr && sites->pass(event, address, bytes, code)) return;
  listener != nullptr ? listener->hear(event, address, bytes, code)
                      : tellHostListener(event, address, bytes, code);
}

// Other threads run first: this one may be waiting for them, or counting on its warp's lockstep.
void hearVolatile(Event event, const void* address, size_t bytes, const void* code) {
  if (bytes > 8) return hearPlain(event, address, bytes, code);  // see copyVector
  awaitVolatile(address, event == Event::kRead, code);
  listener != nullptr ? listener->hearSignal(event, address, bytes, code, {})
                      : tellHostListener(event, address, bytes, code, true);
}

}  // namespace
}  // namespace mlp::emulator

#define MLP_HOOK(kind, name, event, bytes)                                                                 \
  void __tsan_##kind##name##bytes(void* address) {                                                         \
    mlp::emulator::hearPlain(mlp::emulator::Event::event, address, bytes, __builtin_return_address(0));    \
  }                                                                                                        \
  void __tsan_##kind##volatile_##name##bytes(void* address) {                                              \
    mlp::emulator::hearVolatile(mlp::emulator::Event::event, address, bytes, __builtin_return_address(0)); \
  }
#define MLP_HOOKS(bytes)                   \
  MLP_HOOK(, read, kRead, bytes)           \
  MLP_HOOK(, write, kWrite, bytes)         \
  MLP_HOOK(unaligned_, read, kRead, bytes) \
  MLP_HOOK(unaligned_, write, kWrite, bytes)

// NOLINTBEGIN(bugprone-reserved-identifier, misc-definitions-in-headers, readability-identifier-naming)
extern "C" {
MLP_HOOKS(1)
MLP_HOOKS(2)
MLP_HOOKS(4)
MLP_HOOKS(8)
MLP_HOOKS(16)

void __tsan_init() { mlp::emulator::accessesAreReported = true; }
void __tsan_read_range(void* address, size_t bytes) { MLP_REPORT_ACCESS(kRead, address, bytes); }
void __tsan_write_range(void* address, size_t bytes) { MLP_REPORT_ACCESS(kWrite, address, bytes); }

void* __tsan_memmove(void* to, const void* from, size_t bytes) {
  if (bytes > 0) MLP_REPORT_ACCESS(kRead, from, bytes);
  if (bytes > 0) MLP_REPORT_ACCESS(kWrite, to, bytes);
  return std::memmove(to, from, bytes);
}
void* __tsan_memcpy(void* to, const void* from, size_t bytes) { return __tsan_memmove(to, from, bytes); }
void* __tsan_memset(void* to, int value, size_t bytes) {
  if (bytes > 0) MLP_REPORT_ACCESS(kWrite, to, bytes);
  return std::memset(to, value, bytes);
}

// The next two come from UndefinedBehaviorSanitizer's checks, whose records these are.
struct SourceLocation {
  const char* file;
  unsigned line, column;
};
struct TypeDescriptor {
  uint16_t kind;
  uint16_t info;  // of an integer: twice the logarithm of its bits, and one more if it is signed
  char name[1];   // and on to its terminator
};

// From -fsanitize=alignment, which also sees a vector that is read a member at a time.
struct TypeMismatch {
  SourceLocation where;
  const TypeDescriptor* type;
  unsigned char alignmentBits;
};
void __ubsan_handle_type_mismatch_v1(const TypeMismatch* mismatch, const void* address) {
  mlp::emulator::failMisaligned(address, size_t(1) << mismatch->alignmentBits);
}

// From -fsanitize=bounds, which sees an index into an array of known size: a thread's own arrays too.
struct OutOfBounds {
  SourceLocation where;
  const TypeDescriptor *array, *index;
};
void __ubsan_handle_out_of_bounds(const OutOfBounds* fault, uintptr_t index) {
  const int signBits = (fault->index->info & 1) != 0 ? 64 - (1 << fault->index->info / 2) : 0;
  mlp::emulator::reportStrayIndex(int64_t(index << signBits) >> signBits, fault->array->name,
                                  __builtin_return_address(0));
}

// The atomics of ordinary C++, as in std::atomic and std::shared_ptr. The host may use them to hear from a
// kernel.
#define MLP_POLLED(word)                                                                         \
  (mlp::emulator::tellHostListener(mlp::emulator::Event::kRead, (const void*)word, sizeof *word, \
                                   __builtin_return_address(0), true),                           \
   word)
#define MLP_UPDATE(bits, name, builtIn)                                                                   \
  uint##bits##_t __tsan_atomic##bits##_##name(volatile uint##bits##_t* word, uint##bits##_t value, int) { \
    return builtIn(MLP_POLLED(word), value, __ATOMIC_SEQ_CST);                                            \
  }
#define MLP_COMPARE(bits, strength)                                                                         \
  int __tsan_atomic##bits##_compare_exchange_##strength(volatile uint##bits##_t* word, uint##bits##_t* old, \
                                                        uint##bits##_t value, int, int) {                   \
    return __atomic_compare_exchange_n(MLP_POLLED(word), old, value, false, __ATOMIC_SEQ_CST,               \
                                       __ATOMIC_SEQ_CST);                                                   \
  }
#define MLP_ATOMICS(bits)                                                                      \
  uint##bits##_t __tsan_atomic##bits##_load(const volatile uint##bits##_t* word, int) {        \
    return __atomic_load_n(MLP_POLLED(word), __ATOMIC_SEQ_CST);                                \
  }                                                                                            \
  void __tsan_atomic##bits##_store(volatile uint##bits##_t* word, uint##bits##_t value, int) { \
    __atomic_store_n(word, value, __ATOMIC_SEQ_CST);                                           \
  }                                                                                            \
  uint##bits##_t __tsan_atomic##bits##_compare_exchange_val(                                   \
      volatile uint##bits##_t* word, uint##bits##_t old, uint##bits##_t value, int, int) {     \
    return __sync_val_compare_and_swap(MLP_POLLED(word), old, value);                          \
  }                                                                                            \
  MLP_COMPARE(bits, strong)                                                                    \
  MLP_COMPARE(bits, weak)                                                                      \
  MLP_UPDATE(bits, exchange, __atomic_exchange_n)                                              \
  MLP_UPDATE(bits, fetch_add, __atomic_fetch_add)                                              \
  MLP_UPDATE(bits, fetch_sub, __atomic_fetch_sub)                                              \
  MLP_UPDATE(bits, fetch_and, __atomic_fetch_and)                                              \
  MLP_UPDATE(bits, fetch_or, __atomic_fetch_or)                                                \
  MLP_UPDATE(bits, fetch_xor, __atomic_fetch_xor)                                              \
  MLP_UPDATE(bits, fetch_nand, __atomic_fetch_nand)
MLP_ATOMICS(8)
MLP_ATOMICS(16)
MLP_ATOMICS(32)
MLP_ATOMICS(64)
void __tsan_atomic_thread_fence(int /*order*/) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_atomic_signal_fence(int /*order*/) {}

void __tsan_ignore_thread_begin() {}
void __tsan_ignore_thread_end() {}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void** /*table*/) {}
void __tsan_vptr_update(void** /*table*/, void* /*next*/) {}
}
// NOLINTEND(bugprone-reserved-identifier, misc-definitions-in-headers, readability-identifier-naming)

#undef MLP_ATOMICS
#undef MLP_COMPARE
#undef MLP_UPDATE
#undef MLP_POLLED
#undef MLP_HOOKS
#undef MLP_HOOK
