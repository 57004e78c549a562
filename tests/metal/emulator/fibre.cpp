#include "emulator/fibre.h"

#include <sys/mman.h>

#include "runtime/fail.h"

namespace tanglewood::emulator {
namespace {

// A suspended fibre's stack holds the registers that a callee must preserve, and where to return.
#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .globl switch_context
  .hidden switch_context
switch_context:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");
constexpr std::size_t frame_words = 8;
constexpr std::size_t return_word = 6;
constexpr unsigned long flush_bits = 0x8040;
unsigned long float_mode() { return __builtin_ia32_stmxcsr(); }
void set_float_mode(unsigned long mode) { __builtin_ia32_ldmxcsr(unsigned(mode)); }
#elif defined(__aarch64__)
asm(R"(
  .pushsection .text
  .globl switch_context
  .hidden switch_context
switch_context:
  stp x29, x30, [sp, -160]!
  stp x19, x20, [sp, 16]; stp x21, x22, [sp, 32]; stp x23, x24, [sp, 48]
  stp x25, x26, [sp, 64]; stp x27, x28, [sp, 80]
  stp d8, d9, [sp, 96]; stp d10, d11, [sp, 112]; stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  ldp x19, x20, [sp, 16]; ldp x21, x22, [sp, 32]; ldp x23, x24, [sp, 48]
  ldp x25, x26, [sp, 64]; ldp x27, x28, [sp, 80]
  ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112]; ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]
  ldp x29, x30, [sp], 160
  ret
  .popsection
)");
constexpr std::size_t frame_words = 20;
constexpr std::size_t return_word = 1;
constexpr unsigned long flush_bits = 1UL << 24;
unsigned long float_mode() {
  unsigned long mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(unsigned long mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

// The odd part spreads the tops of the stacks over the sets of the cache.
constexpr std::size_t stack_bytes = (std::size_t{128} << 10) + 4096 + 320;

}  // namespace

Stacks fibre_stacks() {
  static const Stacks stacks = [] {
    constexpr std::size_t bytes = max_fibres * stack_bytes;
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) fail<OutOfMemory>("the Metal emulator cannot map its stacks");
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    return Stacks{static_cast<std::byte*>(memory), bytes};
  }();
  return stacks;
}

Context fresh_context(std::size_t index, void (*body)()) {
  auto* top = reinterpret_cast<void (**)()>(fibre_stacks().begin + (index + 1) * stack_bytes);
  auto* frame = top - frame_words;
  frame[return_word] = body;
  return static_cast<void*>(frame);
}

FlushSubnormals::FlushSubnormals() : saved_(float_mode()) { set_float_mode(saved_ | flush_bits); }
FlushSubnormals::~FlushSubnormals() { set_float_mode(saved_); }

}  // namespace tanglewood::emulator
