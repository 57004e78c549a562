#include "boost/sum/exact.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/launch.h"

namespace tanglewood::boost {
namespace {

/// Leaves every digit but the last between 0 and 2^32.
void carry(ExactSum& sum) {
  for (u32 i = 0; i + 1 < exact_digits; ++i) {
    sum.words[i + 1] += sum.words[i] >> 32;
    sum.words[i] &= 0xffffffff;
  }
}

double nearest(ExactSum sum) {
  using Limits = std::numeric_limits<double>;
  const bool above = sum.words[exact_digits] != 0;
  const bool below = sum.words[exact_digits + 1] != 0;
  if (sum.words[exact_digits + 2] != 0 || (above && below)) return Limits::quiet_NaN();
  if (above || below) return above ? Limits::infinity() : -Limits::infinity();

  carry(sum);
  const bool negative = sum.words[exact_digits - 1] < 0;
  if (negative) {
    for (i64& word : sum.words) word = -word;
    carry(sum);
  }
  int lowest = exact_digits - 3;
  while (lowest > 0 && sum.words[lowest + 2] == 0) --lowest;
  __uint128_t top = 0;
  for (int i = lowest + 2; i >= lowest; --i) top = top << 32 | u64(sum.words[i]);
  // More than 64 bits are kept, so the last can be a sticky bit for all below it.
  for (int i = 0; i < lowest; ++i) top |= sum.words[i] != 0 ? 1 : 0;
  const double size = std::ldexp(double(top), 32 * lowest - int(exact_shift) - 1075);
  return negative ? -size : size;
}

}  // namespace

static void run_on_cpu(CpuLaunch<SumExactly> launch, const Real* terms, Atomic* totals) {
  const u64 length = launch.params.length;
  for (u64 series = 0; series < launch.groups / launch.params.groups_each; ++series) {
    reinterpret_cast<ExactSum*>(totals)[series].add(
        launch.thread_pool, length,
        [first = terms + series * length](u64 i) { return first[i].value; });
  }
}

std::vector<double> rounded(Collective* collective, std::vector<ExactSum> sums) {
  if (sums.empty()) return {};
  std::ranges::for_each(sums, carry);
  all_reduce_on_host(collective, {reinterpret_cast<i64*>(sums.data()), sums.size() * exact_words});
  std::vector<double> values(sums.size());
  std::ranges::transform(sums, values.begin(), nearest);
  return values;
}

void add_exactly(Queue& queue, Span<const Real> terms, Span<ExactSum> totals) {
  const u64 series = totals.size();
  const auto length = u32(terms.size() / series);
  const u32 groups_each = std::min(divide_up<u32>(length, 8 * SumExactly::group_size),
                                   8 * queue.capabilities().compute_units);
  launch<SumExactly>(queue, series * groups_each, {length, groups_each}, terms,
                     totals.as<Atomic>());
}

}  // namespace tanglewood::boost
