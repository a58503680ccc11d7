// The functions that -fsanitize=thread makes the compiler call before each load and store.
//
// `make check` compiles the kernels with that flag, but links these in place of ThreadSanitizer, which
// knows nothing of blocks and barriers.

#include <cstring>

#include "events.h"

#define MLP_HOOKS(bytes)                                                                  \
  void __tsan_read##bytes(void* address) { MLP_REPORT(kRead, address, bytes); }           \
  void __tsan_write##bytes(void* address) { MLP_REPORT(kWrite, address, bytes); }         \
  void __tsan_unaligned_read##bytes(void* address) { MLP_REPORT(kRead, address, bytes); } \
  void __tsan_unaligned_write##bytes(void* address) { MLP_REPORT(kWrite, address, bytes); }

// NOLINTBEGIN(bugprone-reserved-identifier, misc-definitions-in-headers, readability-identifier-naming)
extern "C" {
MLP_HOOKS(1)
MLP_HOOKS(2)
MLP_HOOKS(4)
MLP_HOOKS(8)
MLP_HOOKS(16)

void __tsan_init() { mlp::emulator::accessesAreReported = true; }
void __tsan_read_range(void* address, size_t bytes) { MLP_REPORT(kRead, address, bytes); }
void __tsan_write_range(void* address, size_t bytes) { MLP_REPORT(kWrite, address, bytes); }

void* __tsan_memmove(void* to, const void* from, size_t bytes) {
  if (bytes > 0) MLP_REPORT(kRead, from, bytes);
  if (bytes > 0) MLP_REPORT(kWrite, to, bytes);
  return std::memmove(to, from, bytes);
}
void* __tsan_memcpy(void* to, const void* from, size_t bytes) { return __tsan_memmove(to, from, bytes); }
void* __tsan_memset(void* to, int value, size_t bytes) {
  if (bytes > 0) MLP_REPORT(kWrite, to, bytes);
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

// What a launcher's ordinary C++ may need.
char __tsan_atomic8_load(const volatile char* flag, int /*order*/) {
  return __atomic_load_n(flag, __ATOMIC_SEQ_CST);
}
int __tsan_atomic32_load(const volatile int* word, int /*order*/) {
  return __atomic_load_n(word, __ATOMIC_SEQ_CST);
}
int __tsan_atomic32_fetch_add(volatile int* word, int value, int /*order*/) {
  return __atomic_fetch_add(word, value, __ATOMIC_SEQ_CST);
}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void** /*table*/) {}
void __tsan_vptr_update(void** /*table*/, void* /*next*/) {}
}
// NOLINTEND(bugprone-reserved-identifier, misc-definitions-in-headers, readability-identifier-naming)

#undef MLP_HOOKS
