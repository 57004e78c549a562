#pragma once

#include <algorithm>
#include <mutex>
#include <span>

#include "runtime/thread_pool.h"

namespace tanglewood::boost {

/// The index of the first value that passes a test, or the size. It suits a test that seldom
/// passes: ranges are checked without a branch, and only then searched.
template <class T, class Test>
std::size_t first_where(const ThreadPool& thread_pool, std::span<const T> values,
                        const Test& test) {
  std::size_t first = values.size();
  std::mutex mutex;
  thread_pool.ranges(values.size(), 1 << 16, [&](std::size_t begin, std::size_t end) {
    unsigned any = 0;
    for (std::size_t i = begin; i < end; ++i) any |= unsigned(test(values[i]));
    if (any == 0) return;
    while (!test(values[begin])) ++begin;
    const std::lock_guard lock(mutex);
    first = std::min(first, begin);
  });
  return first;
}

}  // namespace tanglewood::boost
