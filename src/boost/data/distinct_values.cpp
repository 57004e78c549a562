#include "boost/data/distinct_values.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

namespace tanglewood::boost {
namespace {

template <class Key>
constexpr int key_bits = 8 * sizeof(Key);

/// An order-preserving key.
template <class Key, class T>
Key key_of(T value) {
  const auto bits = std::bit_cast<Key>(value);
  return bits ^ (-(bits >> (key_bits<Key> - 1)) | Key{1} << (key_bits<Key> - 1));
}

template <class T, class Key>
T value_of(Key key) {
  return std::bit_cast<T>(key ^
                          (((key >> (key_bits<Key> - 1)) - 1) | Key{1} << (key_bits<Key> - 1)));
}

/// A radix sort by the top 33 bits, which leave few distinct doubles together. Returns whichever of
/// the two spans holds the result.
template <class Key>
std::span<Key> sorted(std::span<Key> keys, std::span<Key> spare) {
  constexpr int digit_bits = 11;
  constexpr int passes = 3;
  constexpr int low_bits = std::max(key_bits<Key> - passes * digit_bits, 0);
  if (keys.size() < 256) {
    std::sort(keys.begin(), keys.end());
    return keys;
  }
  const auto digit = [](Key key, int pass) {
    return key >> (low_bits + pass * digit_bits) & ((1 << digit_bits) - 1);
  };
  std::array<std::array<u32, 1 << digit_bits>, passes> starts{};
  for (const Key key : keys) {
    for (int pass = 0; pass < passes; ++pass) ++starts[pass][digit(key, pass)];
  }
  for (int pass = 0; pass < passes; ++pass) {
    auto& next = starts[pass];
    if (next[digit(keys[0], pass)] == keys.size()) continue;
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
    for (const Key key : keys) spare[next[digit(key, pass)]++] = key;
    std::swap(keys, spare);
  }
  if constexpr (low_bits > 0) {
    for (auto at = keys.begin(); (at = std::is_sorted_until(at, keys.end())) != keys.end();) {
      const auto alike = [top = *at >> low_bits](Key key) { return key >> low_bits == top; };
      const auto first = std::find_if_not(std::reverse_iterator(at), keys.rend(), alike).base();
      at = std::find_if_not(at, keys.end(), alike);
      std::sort(first, at);
    }
  }
  return keys;
}

}  // namespace

template <class Key, class T>
void DistinctValues::count_by_key(std::span<const T> sample, Scratch<Key>& keys) {
  // Emptied first, so that growing copies nothing.
  keys.clear();
  values_.clear();
  counts_.clear();
  keys.resize(2 * sample.size());
  values_.resize(sample.size());
  counts_.resize(sample.size());
  std::size_t numbers = 0;
  for (const T value : sample) {
    keys[numbers] = key_of<Key>(value);
    numbers += !std::isnan(value);
  }
  nans_ = sample.size() - numbers;

  constexpr Key alike = sizeof(T) == 8 ? 1 : 0;
  const auto order = sorted<Key>({keys.data(), numbers}, {keys.data() + numbers, numbers});
  double* values = values_.data();
  u32* ends = counts_.data();
  std::size_t last = 0;
  for (std::size_t i = 0; i < numbers; ++i) {
    last += i > 0 && order[i] - order[i - 1] > alike;
    values[last] = value_of<T>(order[i]);
    ends[last] = i + 1;
  }
  size_ = numbers == 0 ? 0 : last + 1;
  std::adjacent_difference(ends, ends + size_, ends);
}

void DistinctValues::count(std::span<const f32> sample) { count_by_key(sample, narrow_keys_); }
void DistinctValues::count(std::span<const f64> sample) { count_by_key(sample, wide_keys_); }

void DistinctValues::assign(std::span<const u32> counts, i32 least) {
  values_.resize(counts.size());
  counts_.resize(counts.size());
  size_ = nans_ = 0;
  for (i32 value = least; const u32 count : counts) {
    values_[size_] = value++;
    counts_[size_] = count;
    size_ += count != 0 ? 1 : 0;
  }
}

}  // namespace tanglewood::boost
