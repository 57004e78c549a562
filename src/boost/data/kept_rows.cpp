#include "boost/data/kept_rows.h"

#include <algorithm>
#include <numeric>

namespace tanglewood::boost {

KeptRows::KeptRows(const Batches& batches, std::span<const u32> rows, const ThreadPool& thread_pool)
    : thread_pool_(thread_pool), all_rows_(rows.size()), columns_(batches.columns) {
  if (batches.read_rows) {
    std::vector<u32> all(rows.size());
    std::iota(all.begin(), all.end(), 0U);
    const Batches chosen{rows.size(), batches.columns,
                         [&](const Batches::Take& take) { batches.read_rows(rows, take); }};
    chosen.for_each([&](const Matrix& batch, u32 /*first_row*/) {
      add(batch, std::span(all).first(batch.rows()), 0);
    });
    return;
  }
  batches.for_each([&](const Matrix& batch, u32 first_row) {
    const std::size_t end = std::ranges::lower_bound(rows, first_row + batch.rows()) - rows.begin();
    add(batch, rows.subspan(kept_, end - kept_), first_row);
  });
}

Matrix KeptRows::matrix() const {
  if (offsets_.empty()) {
    return Matrix::dense({values_.data(), type_.value_or(value_f64)}, kept_, columns_,
                         i64(columns_), 1);
  }
  return Matrix::sparse({values_.data(), value_f64}, offsets_, indices_, columns_);
}

void KeptRows::add(const Matrix& batch, std::span<const u32> rows, u32 first_row) {
  if (!batch.device().empty()) fail("batches must be on the host, but one is on ", batch.device());
  const MatrixShape& shape = batch.whole().shape;
  if (!type_) {
    type_ = ValueType(shape.type);
    if (batch.is_sparse()) {
      offsets_.push_back(0);
    } else {
      values_.resize(divide_up<std::size_t>(all_rows_ * columns_ * value_bytes(shape.type), 8));
    }
  }
  if (batch.is_sparse() == offsets_.empty()) fail("batches must be all dense or all sparse");
  if (batch.is_sparse()) {
    for (const u32 row : rows) add_sparse(batch.whole(), row - first_row);
    return;
  }
  if (type_ != shape.type && type_ != value_f64) widen();
  const auto copy = [&]<class From, class To>(const From* from, To* to) {
    thread_pool_.ranges(rows.size(), 65536 / columns_ + 1, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) {
        const From* source = from + dense_position(shape, rows[i] - first_row, 0);
        To* row = to + (kept_ + i) * columns_;
        const i64 step = shape.column_stride;
        for (i64 j = 0, count = i64(columns_); j < count; ++j) row[j] = source[j * step];
      }
    });
  };
  with_value_type(shape.type, [&]<class T>(T) {
    const T* from = host_address(batch.whole().values.as<T>());
    type_ == shape.type ? copy(from, reinterpret_cast<T*>(values_.data()))
                        : copy(from, values_.data());
  });
  kept_ += rows.size();
}

void KeptRows::add_sparse(const MatrixChunk& batch, u32 row) {
  const i64* offsets = host_address(batch.offsets);
  for (i64 i = offsets[row]; i < offsets[row + 1]; ++i) {
    values_.push_back(stored_value(batch.shape, host_address(batch.values), i).value);
    indices_.push_back(host_address(batch.indices)[i]);
  }
  offsets_.push_back(std::ssize(indices_));
  ++kept_;
}

void KeptRows::widen() {
  Scratch<f64> wide(all_rows_ * columns_);
  with_value_type(type_.value_or(value_f64), [&]<class T>(T) {
    std::copy_n(reinterpret_cast<const T*>(values_.data()), kept_ * columns_, wide.data());
  });
  values_ = std::move(wide);
  type_ = value_f64;
}

}  // namespace tanglewood::boost
