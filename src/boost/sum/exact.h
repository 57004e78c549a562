// Sums that are rounded once, at the end: the same for any order, device and number of workers.
#pragma once

#include <array>
#include <mutex>
#include <utility>
#include <vector>

#include "boost/collective.h"
#include "boost/sum/exact.kernel.h"

namespace tanglewood::boost {

/// A total of fewer than 2^31 terms.
struct ExactSum {
  std::array<i64, exact_words> words{};

  void add(Window window) {
    words[window.first] += window.low;
    words[window.first + 1] += window.middle;
    words[window.first + 2] += window.high;
  }

  void operator+=(const ExactSum& other) {
    for (u32 i = 0; i < exact_words; ++i) words[i] += other.words[i];
  }

  /// Adds `term(i)` for each i below `count`.
  template <class Term>
  void add(const ThreadPool& thread_pool, u64 count, const Term& term) {
    std::mutex mutex;
    thread_pool.ranges(count, 1 << 14, [&](u64 begin, u64 end) {
      ExactSum part;
      Window sum{};
      for (u64 i = begin; i < end; ++i) {
        const Window next = window_of(real(double(term(i))));
        if (!try_add(sum, next)) part.add(std::exchange(sum, next));
      }
      part.add(sum);
      const std::lock_guard lock(mutex);
      *this += part;
    });
  }
};

/// The double nearest to each total over all workers.
std::vector<double> rounded(Collective* collective, std::vector<ExactSum> sums);

/// The sum of `term(i)` for i below `count` on every worker's host.
template <class Term>
double exact_sum(const ThreadPool& thread_pool, Collective* collective, u64 count,
                 const Term& term) {
  std::vector<ExactSum> sums(1);
  sums[0].add(thread_pool, count, term);
  return rounded(collective, std::move(sums))[0];
}

/// Queues the addition of `terms` to `totals`, which divide them into equal ranges.
void add_exactly(Queue& queue, Span<const Real> terms, Span<ExactSum> totals);

}  // namespace tanglewood::boost
