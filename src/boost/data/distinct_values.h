#pragma once

#include <span>

#include "boost/data/scratch.h"
#include "kernel/dialect.kernel.h"

namespace tanglewood::boost {

/// The distinct values of a sample in ascending order, and how often each occurs. Neighbouring
/// doubles count as the larger one. It keeps its memory from one sample to the next.
class DistinctValues {
 public:
  void count(std::span<const f32> sample);
  void count(std::span<const f64> sample);
  /// Takes how often each whole number occurs, from `least` up.
  void assign(std::span<const u32> counts, i32 least);

  [[nodiscard]] std::span<const double> values() const { return {values_.data(), size_}; }
  [[nodiscard]] std::span<const u32> counts() const { return {counts_.data(), size_}; }
  /// These are not among the values.
  [[nodiscard]] u32 nans() const { return nans_; }

 private:
  template <class Key, class T>
  void count_by_key(std::span<const T> sample, Scratch<Key>& keys);

  Scratch<double> values_;
  Scratch<u32> counts_;
  std::size_t size_ = 0;
  u32 nans_ = 0;
  Scratch<u32> narrow_keys_;
  Scratch<u64> wide_keys_;
};

}  // namespace tanglewood::boost
