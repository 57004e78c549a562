// Stacks to switch between, at a fraction of the cost of `swapcontext`.
#pragma once

#include <cstddef>

namespace tanglewood::emulator {

/// Where a suspended fibre goes on.
using Context = void*;

constexpr std::size_t max_fibres = 1024;

/// The memory that holds every fibre's stack.
struct Stacks {
  std::byte* begin;
  std::size_t bytes;
};
Stacks fibre_stacks();

/// A context that calls `body`, which must not return, on stack number `index`.
Context fresh_context(std::size_t index, void (*body)());

extern "C" __attribute__((visibility("hidden"))) void switch_context(Context* save, Context resume);

/// While it lives, float32 subnormals are flushed to zero, as Apple's GPUs do.
class FlushSubnormals {
 public:
  FlushSubnormals();
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
  ~FlushSubnormals();

 private:
  unsigned long saved_;
};

}  // namespace tanglewood::emulator
