#pragma once

#include <span>

#include "runtime/buffer.h"

namespace tanglewood::graph {

/// The memory of a device that `runs_cpu_loops`, where it lies.
template <class T>
std::span<T> on_host(Span<T> span) {
  if (span.empty()) return {};
  const Buffer memory = span.buffer();
  return {reinterpret_cast<T*>(static_cast<std::byte*>(memory.handle) + memory.offset),
          span.size()};
}

}  // namespace tanglewood::graph
