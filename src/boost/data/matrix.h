#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>

#include "boost/data/matrix.kernel.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

/// Consecutive rows of a matrix, on a queue's device: the arguments of `value_at`.
struct MatrixChunk {
  u32 first_row = 0;  // in the whole matrix; the shape counts rows from here
  MatrixShape shape{};
  Span<const u32> values{};  // the last word may be a part of one
  Span<const i64> offsets{};
  Span<const u32> indices{};
};

/// Returns `body(T())`, with the type that a `ValueType` names.
decltype(auto) with_value_type(u32 type, const auto& body) {
  switch (type) {
    case value_f32:
      return body(f32());
    case value_f64:
      return body(f64());
    case value_i8:
      return body(i8());
    case value_u8:
      return body(u8());
    case value_i16:
      return body(i16());
    default:
      return body(u16());
  }
}

/// A view of the user's feature values. It owns nothing.
class Matrix {
 public:
  static constexpr u64 max_rows = (u64{1} << 31) - 1;
  static constexpr u64 max_columns = (u64{1} << 31) - 1;

  struct Values {
    const void* address;  // of the first value
    ValueType type;
  };

  /// Strides count values, and may be zero or negative. `device` is empty for host memory, or a
  /// name such as "cuda:0" whose handles are addresses.
  static Matrix dense(Values values, u64 rows, u64 columns, i64 row_stride, i64 column_stride,
                      std::string device = {});

  /// CSR in host memory, with a float or double for each index. Throws unless the offsets lie
  /// among the indices and each row's indices increase and lie below `columns`.
  static Matrix sparse(Values values, std::span<const i64> offsets, std::span<const u32> indices,
                       u64 columns);

  [[nodiscard]] u32 rows() const { return whole_.shape.rows; }
  [[nodiscard]] u32 columns() const { return whole_.shape.columns; }
  [[nodiscard]] bool is_sparse() const { return whole_.shape.is_sparse != 0; }
  [[nodiscard]] const std::string& device() const { return device_; }

  /// All rows, where they are. On the host, each span's handle is its address.
  [[nodiscard]] const MatrixChunk& whole() const { return whole_; }

  /// Calls `body` on chunks that cover the rows in order. Values that the queue can reach where
  /// they are make one chunk. Others are copied a few megabytes at a time, so a chunk is valid only
  /// for the work that `body` queues.
  void for_each_chunk(Queue& queue, const std::function<void(const MatrixChunk&)>& body) const;

 private:
  Matrix() = default;

  MatrixChunk whole_;
  std::string device_;
};

/// The address of memory on the host, or on a device that runs CPU loops.
template <class T>
T* host_address(Span<T> span) {
  return reinterpret_cast<T*>(static_cast<std::byte*>(span.buffer().handle) + span.buffer().offset);
}

}  // namespace tanglewood::boost
