#pragma once

#include <span>
#include <vector>

#include "boost/data/batches.h"
#include "boost/data/scratch.h"

namespace tanglewood::boost {

/// A copy of some rows of a table that comes in batches. It is sparse if the batches are.
class KeptRows {
 public:
  /// The rows' numbers ascend.
  KeptRows(const Batches& batches, std::span<const u32> rows, const ThreadPool& thread_pool);

  [[nodiscard]] Matrix matrix() const;

 private:
  /// `rows` count from `first_row`.
  void add(const Matrix& batch, std::span<const u32> rows, u32 first_row);
  void add_sparse(const MatrixChunk& batch, u32 row);
  void convert_to(ValueType type);

  const ThreadPool& thread_pool_;
  std::size_t all_rows_;
  std::size_t columns_;
  std::size_t kept_ = 0;
  bool has_batch_ = false;
  /// A narrow type that holds all dense values so far exactly.
  ValueType type_ = value_f64;
  Scratch<f64> values_;       // as bytes
  std::vector<i64> offsets_;  // empty if the rows are dense
  Scratch<u32> indices_;
};

}  // namespace tanglewood::boost
