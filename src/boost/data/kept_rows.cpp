#include "boost/data/kept_rows.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <mutex>
#include <numeric>
#include <utility>

namespace tanglewood::boost {
namespace {

/// A type that holds the values of both.
ValueType common_type(ValueType a, ValueType b) {
  if (a == b) return a;
  return a == value_f64 || b == value_f64 ? value_f64 : value_f32;
}

/// A file's values come as floats or doubles, though they may well be bytes.
template <class T>
ValueType narrowest_type(const T* first, i64 step, i64 count) {
  ValueType type = value_i8;
  for (i64 j = 0; j < count; ++j) {
    const T x = first[j * step];
    if (type == value_i8 && !(x >= -128 && x <= 127 && T(i32(x)) == x)) type = value_f32;
    if (std::isfinite(x) && (std::abs(x) > std::numeric_limits<f32>::max() || T(f32(x)) != x)) {
      return value_f64;
    }
  }
  return type;
}

}  // namespace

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
    return Matrix::dense({values_.data(), type_}, kept_, columns_, i64(columns_), 1);
  }
  return Matrix::sparse({values_.data(), value_f64}, offsets_, indices_, columns_);
}

void KeptRows::add(const Matrix& batch, std::span<const u32> rows, u32 first_row) {
  if (!batch.device().empty()) fail("batches must be on the host, but one is on ", batch.device());
  const MatrixShape& shape = batch.whole().shape;
  if (!std::exchange(has_batch_, true) && batch.is_sparse()) offsets_.push_back(0);
  if (batch.is_sparse() == offsets_.empty()) fail("batches must be all dense or all sparse");
  if (batch.is_sparse()) {
    for (const u32 row : rows) add_sparse(batch.whole(), row - first_row);
    return;
  }
  if (rows.empty()) return;
  const std::size_t grain = 65536 / columns_ + 1;
  const i64 step = shape.column_stride;
  const i64 count = shape.columns;
  with_value_type(shape.type, [&]<class From>(From) {
    const auto row_at = [&](std::size_t i) {
      return host_address(batch.whole().values.as<From>()) +
             dense_position(shape, rows[i] - first_row, 0);
    };
    auto needed = ValueType(shape.type);
    if constexpr (std::is_floating_point_v<From>) {
      if (kept_ == 0 || common_type(type_, needed) != type_) {
        needed = value_i8;
        std::mutex mutex;
        thread_pool_.ranges(rows.size(), grain, [&](std::size_t begin, std::size_t end) {
          ValueType own = value_i8;
          for (std::size_t i = begin; i < end && own != shape.type; ++i) {
            own = common_type(own, narrowest_type(row_at(i), step, count));
          }
          const std::lock_guard lock(mutex);
          needed = common_type(needed, own);
        });
      }
    }
    if (kept_ > 0) needed = common_type(type_, needed);
    if (kept_ == 0 || needed != type_) convert_to(needed);
    with_value_type(type_, [&]<class To>(To) {
      thread_pool_.ranges(rows.size(), grain, [&](std::size_t begin, std::size_t end) {
        for (std::size_t i = begin; i < end; ++i) {
          const From* from = row_at(i);
          To* to = reinterpret_cast<To*>(values_.data()) + (kept_ + i) * columns_;
          // NOLINTNEXTLINE(bugprone-signed-char-misuse): these are numbers
          for (i64 j = 0; j < count; ++j) to[j] = To(from[j * step]);
        }
      });
    });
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

void KeptRows::convert_to(ValueType type) {
  Scratch<f64> converted(divide_up<std::size_t>(all_rows_ * columns_ * value_bytes(type), 8));
  with_value_type(type_, [&]<class From>(From) {
    const auto* from = reinterpret_cast<const From*>(values_.data());
    if (type == value_f32)
      std::copy_n(from, kept_ * columns_, reinterpret_cast<f32*>(converted.data()));
    if (type == value_f64) std::copy_n(from, kept_ * columns_, converted.data());
  });
  values_ = std::move(converted);
  type_ = type;
}

}  // namespace tanglewood::boost
