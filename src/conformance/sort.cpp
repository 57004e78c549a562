#include <algorithm>
#include <numeric>
#include <random>

#include "conformance/table.h"
#include "kernel/scan.h"
#include "kernel/sort.h"

namespace tanglewood {
namespace {

std::vector<u32> random_keys(std::size_t count, u64 bound) {
  std::mt19937_64 random(count);
  std::vector<u32> keys(count);
  std::ranges::generate(keys, [&] { return u32(random() % bound); });
  return keys;
}

const Conformance scan("kernel/scan", [](Queue& queue) {
  // The last total passes 2^32.
  for (const std::size_t count : {0, 1, 2049, 140'000}) {
    const auto values = random_keys(count, 70'000);
    std::vector<u32> expected{0};
    u64 sum = 0;
    for (const u32 value : values) expected.push_back(u32(std::min<u64>(sum += value, ~0U)));
    expect_equal("sums", queue.download(exclusive_sums(queue, queue.upload(values))), expected);
  }
});

void check_sort(Queue& queue, std::size_t count, u64 bound, bool with_values) {
  const auto keys = random_keys(count, bound);
  const auto values = random_keys(with_values ? count : 0, 1000);
  std::vector<u32> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](u32 i) { return keys[i]; });
  std::vector<u32> expected_keys;
  std::vector<u32> expected_values;
  for (const u32 i : order) {
    expected_keys.push_back(keys[i]);
    expected_values.push_back(with_values ? values[i] : i);
  }
  const auto sorted = sort_pairs(queue, queue.upload(keys), queue.upload(values), bound);
  expect_equal("keys", queue.download(sorted.keys), expected_keys);
  expect_equal("values", queue.download(sorted.values), expected_values);
}

const Conformance sort("kernel/sort", [](Queue& queue) {
  check_sort(queue, 0, 5, false);
  check_sort(queue, 70, 1, false);
  check_sort(queue, 1001, u64{1} << 32, true);
  check_sort(queue, 34'000, 300, false);
});

}  // namespace
}  // namespace tanglewood
