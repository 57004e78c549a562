#pragma once

#include <functional>
#include <span>

#include "boost/data/matrix.h"

namespace tanglewood::boost {

/// A table that comes a few rows at a time, and the same each time that it is read.
struct Batches {
  using Take = std::function<void(const Matrix& batch)>;

  /// One batch. The matrix must outlive the result.
  static Batches of(const Matrix& matrix);

  /// Calls `body(batch, first_row)` for each that has rows. Throws unless they make up the table.
  void for_each(const std::function<void(const Matrix&, u32)>& body) const;

  u64 rows;
  u64 columns;
  std::function<void(const Take&)> read;
  /// Optional: gives only some rows, whose numbers ascend.
  std::function<void(std::span<const u32>, const Take&)> read_rows{};
};

}  // namespace tanglewood::boost
