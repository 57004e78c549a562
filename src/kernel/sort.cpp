#include "kernel/sort.h"

#include <algorithm>
#include <array>
#include <bit>

#include "kernel/scan.h"
#include "kernel/sort.kernel.h"
#include "runtime/launch.h"

namespace tanglewood {
namespace {

// A core's L1 cache holds a write position for this many digits.
constexpr u32 cpu_digit_bits = 12;
using DigitTable = std::array<u32, 1U << cpu_digit_bits>;

u32 tile_end(SortPass p, u64 tile) { return u32(std::min<u64>(p.count, (tile + 1) * p.tile)); }

}  // namespace

static void run_on_cpu(CpuLaunch<CountDigits> launch, const u32* keys, u32* counts) {
  launch.thread_pool.run(launch.groups, [&](u64 tile, unsigned) {
    const SortPass p = launch.params;
    DigitTable seen;
    std::fill_n(seen.begin(), p.digits, 0);
    for (u64 i = tile * p.tile, end = tile_end(p, tile); i < end; ++i) ++seen[digit_of(keys[i], p)];
    for (u64 digit = 0; digit < p.digits; ++digit) counts[digit * p.tiles + tile] = seen[digit];
  });
}

static void run_on_cpu(CpuLaunch<ScatterByDigit> launch, const u32* keys, const u32* values,
                       const u32* offsets, u32* sorted_keys, u32* sorted_values) {
  launch.thread_pool.run(launch.groups, [=, p = launch.params](u64 tile, unsigned) {
    DigitTable next;
    for (u64 digit = 0; digit < p.digits; ++digit) next[digit] = offsets[digit * p.tiles + tile];
    for (u64 i = tile * p.tile, end = tile_end(p, tile); i < end; ++i) {
      const u32 key = keys[i];
      const u32 to = next[digit_of(key, p)]++;
      sorted_keys[to] = key;
      sorted_values[to] = p.has_values != 0 ? values[i] : u32(i);
    }
  });
}

SortedPairs sort_pairs(Queue& queue, Span<const u32> keys, Span<const u32> values, u64 key_bound) {
  if (keys.size() >> 31 != 0) fail("cannot sort ", keys.size(), " keys: the limit is 2^31 - 1");
  if (keys.empty()) return {};
  const auto count = u32(keys.size());
  const bool on_cpu = queue.capabilities().runs_cpu_loops;
  const u32 bits = std::bit_width(std::max<u64>(key_bound, 2) - 1);
  const u32 passes =
      divide_up<u32>(bits, on_cpu ? cpu_digit_bits : std::bit_width(sort_digits - 1));
  const u32 digit_bits = divide_up(bits, passes);
  const u32 tile = on_cpu ? std::max(1U << 15, divide_up(count, queue.thread_pool().size()))
                          : sort_keys_per_thread * ScatterByDigit::group_size;

  SortPass pass{count, tile, divide_up(count, tile), 0, 1U << digit_bits, !values.empty()};
  const auto counts = queue.allocate<u32>(u64{pass.digits} * pass.tiles);
  SortedPairs sorted;
  SortedPairs spare;
  for (; pass.shift < bits; pass.shift += digit_bits) {
    if (spare.keys.empty()) spare = {queue.allocate<u32>(count), queue.allocate<u32>(count)};
    launch<CountDigits>(queue, pass.tiles, pass, keys, counts);
    launch<ScatterByDigit>(queue, pass.tiles, pass, keys, values, exclusive_sums(queue, counts),
                           spare.keys, spare.values);
    std::swap(sorted, spare);
    keys = sorted.keys;
    values = sorted.values;
    pass.has_values = 1;
  }
  return sorted;
}

}  // namespace tanglewood
