#pragma once

#include <span>
#include <vector>

#include "boost/data/matrix.h"

namespace tanglewood::boost {

/// A table's values as float32, which linear trees need besides its bins: dense by row, or CSR.
struct RawValues {
  u32 columns = 0;  // 0 if none are kept
  std::vector<f32> values{};
  std::vector<i64> offsets{};  // rows + 1; empty if the rows are dense
  std::vector<u32> indices{};

  [[nodiscard]] bool are_kept() const { return columns != 0; }
  [[nodiscard]] u64 rows() const;
  [[nodiscard]] u64 bytes() const;
  /// Throws unless they are those of a table of this size.
  void check(u64 table_rows, u64 table_columns) const;
  /// A view, on the host.
  [[nodiscard]] MatrixChunk chunk() const;
  [[nodiscard]] std::vector<bool> columns_with_nan() const;

  /// Adds rows that are on the host. The first ones decide whether all are dense.
  void append(const ThreadPool& thread_pool, const MatrixChunk& batch);
  /// Puts the columns of the same rows of another table after these.
  void append_columns(const RawValues& other);
  /// Makes them dense, if that takes less memory.
  void compact();
  /// Each row must exist.
  [[nodiscard]] RawValues take(std::span<const u32> chosen) const;
};

/// Raw values on a queue's device. On a CPU it is a view of them.
struct DeviceRawValues {
  DeviceRawValues(Queue& queue, const RawValues& raw);

  MatrixChunk rows;
  std::vector<bool> has_nan;  // by feature
  std::vector<Allocation> owners;
};

}  // namespace tanglewood::boost
