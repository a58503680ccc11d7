// Switches between stacks without a system call. swapcontext makes one, and is fifty times slower.
#pragma once

#include "base/compiler.h"

namespace mlp::emulator {

// Where a suspended fiber goes on from. Its other registers are on its stack.
struct Context {
  void* stack = nullptr;
  void* frame = nullptr;
  void* resume = nullptr;
};

// Saves the running fiber in `from` and continues `to`. Naming every register as clobbered makes the
// compiler save just the ones in use.
MLP_INLINE void switchContext(Context* from, const Context* to) {
#if defined(__x86_64__)
  asm volatile(
      "leaq 1f(%%rip), %%rax\n"
      "movq %%rsp, (%0)\n movq %%rbp, 8(%0)\n movq %%rax, 16(%0)\n"
      "movq (%1), %%rsp\n movq 8(%1), %%rbp\n jmpq *16(%1)\n"
      "1:"
      : "+D"(from), "+S"(to)
      :
      : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0", "xmm1",
        "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13",
        "xmm14", "xmm15",
#ifdef __AVX512F__
        "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25", "xmm26",
        "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k1", "k2", "k3", "k4", "k5", "k6", "k7",
#endif
        "memory", "cc");
#elif defined(__aarch64__)
  register Context* x0 asm("x0") = from;
  register const Context* x1 asm("x1") = to;
  asm volatile(
      "adr x2, 1f\n mov x3, sp\n stp x3, x29, [x0]\n str x2, [x0, 16]\n"
      "ldp x3, x29, [x1]\n ldr x16, [x1, 16]\n mov sp, x3\n br x16\n"
      "1: hint 36"  // a landing pad, where branch targets are checked
      : "+r"(x0), "+r"(x1)
      :
      : "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16",
        "x17",
#ifndef __APPLE__
        "x18",
#endif
        "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x30", "v0", "v1", "v2", "v3",
        "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15", "v16", "v17", "v18",
        "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31", "memory",
        "cc");
#else
#error "the emulator's context switch is written for x86-64 and aarch64"
#endif
}

struct Switch {
  Context* from;
  const Context* to;
};

}  // namespace mlp::emulator
