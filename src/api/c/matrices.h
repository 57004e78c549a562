// The caller's dense and sparse matrices.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "api/c/call.h"
#include "tanglewood/boost/matrix.h"

namespace tanglewood::c_api {

/// About how many values a batch has, where a table must be copied to be read.
inline constexpr std::size_t batch_values = 1 << 20;

inline gbdt::Matrix::Values values_at(const void* data, int data_type, std::size_t count) {
  if (data_type == C_API_DTYPE_FLOAT32) {
    return array_at(static_cast<const float*>(data), count, "data");
  }
  if (data_type != C_API_DTYPE_FLOAT64) {
    fail("data_type must be C_API_DTYPE_FLOAT32 or C_API_DTYPE_FLOAT64, but is ", data_type);
  }
  return array_at(static_cast<const double*>(data), count, "data");
}

inline std::int64_t offset_at(const void* offsets, int type, std::size_t i) {
  not_null(offsets, "the array of offsets");
  if (type == C_API_DTYPE_INT32) return static_cast<const std::int32_t*>(offsets)[i];
  if (type != C_API_DTYPE_INT64) {
    fail("the type of the offsets must be C_API_DTYPE_INT32 or C_API_DTYPE_INT64, but is ", type);
  }
  return static_cast<const std::int64_t*>(offsets)[i];
}

inline void check_index(std::int32_t index, std::size_t length) {
  if (std::size_t(index) < length) return;
  fail("a sparse matrix has the index ", index, ", which must lie in [0, ", length, ")");
}

gbdt::Matrix dense_matrix(const void* data, int data_type, std::int64_t nrow, std::int64_t ncol,
                          bool is_row_major);

/// The arrays of CSR or CSC. A *line* is a row of the one, or a column of the other.
struct SparseArrays {
  std::vector<std::int64_t> offsets{0};
  std::vector<std::int32_t> indices;
  std::vector<double> values;

  void add(std::int32_t index, double value) {
    indices.push_back(index);
    values.push_back(value);
  }
  void end_line() { offsets.push_back(std::ssize(indices)); }
};

/// Checked lines, whose indices rise. It views the caller's values unless it had to sort them.
class SparseMatrix {
 public:
  /// `length` is that of a line.
  SparseMatrix(const void* offsets, int offset_type, const std::int32_t* indices, const void* data,
               int data_type, std::int64_t offset_count, std::int64_t value_count,
               std::int64_t length);
  SparseMatrix(SparseArrays arrays, std::size_t length);
  SparseMatrix(const SparseMatrix&) = delete;
  SparseMatrix& operator=(const SparseMatrix&) = delete;

  [[nodiscard]] std::size_t lines() const { return own_.offsets.size() - 1; }
  [[nodiscard]] gbdt::Matrix as_rows() const { return as_rows(0, lines()); }
  [[nodiscard]] gbdt::Matrix as_rows(std::size_t first, std::size_t count) const;
  [[nodiscard]] gbdt::Matrix as_columns() const;
  [[nodiscard]] SparseArrays transposed() const;

 private:
  void check_and_sort();
  void sort();

  SparseArrays own_;  // the offsets, and the rest if it is a copy
  std::span<const std::int32_t> indices_;
  gbdt::Matrix::Values values_;
  std::size_t length_;
};

}  // namespace tanglewood::c_api
