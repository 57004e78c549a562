#include "boost/data/raw_values.h"

#include <algorithm>
#include <cmath>

namespace tanglewood::boost {
namespace {

template <class T, class Item>
Span<const T> view_of(const std::vector<Item>& items) {
  return Span<const T>({const_cast<Item*>(items.data()), 0, items.size() * sizeof(Item)});
}

/// Calls `body(column, value)` for each value that a row on the host stores.
void for_each_value(const MatrixChunk& chunk, u64 row, const auto& body) {
  const MatrixShape& shape = chunk.shape;
  const u32* stored = host_address(chunk.values);
  if (shape.is_sparse == 0) {
    for (u32 j = 0; j < shape.columns; ++j) {
      body(j, to_f32(dense_value(shape, stored, u32(row), j)));
    }
    return;
  }
  const i64* ends = host_address(chunk.offsets) + row;
  for (i64 i = shape.origin + ends[0]; i < shape.origin + ends[1]; ++i) {
    body(host_address(chunk.indices)[i], to_f32(stored_value(shape, stored, i)));
  }
}

/// Adds the values of a row to the last, unfinished row of a sparse table.
void add_entries(const MatrixChunk& from, u64 row, u32 first_column, RawValues& to) {
  for_each_value(from, row, [&](u32 column, f32 value) {
    if (value == 0) return;
    to.indices.push_back(first_column + column);
    to.values.push_back(value);
  });
}

void add_dense_rows(const ThreadPool& thread_pool, const MatrixChunk& from, RawValues& to) {
  const u64 first = to.values.size();
  to.values.resize(first + u64{from.shape.rows} * to.columns);
  thread_pool.ranges(from.shape.rows, 65536 / to.columns + 1, [&](u64 begin, u64 end) {
    for (u64 row = begin; row < end; ++row) {
      f32* cells = &to.values[first + row * to.columns];
      for_each_value(from, row, [&](u32 column, f32 value) { cells[column] = value; });
    }
  });
}

}  // namespace

u64 RawValues::rows() const {
  return offsets.empty() ? values.size() / std::max(columns, 1U) : offsets.size() - 1;
}

u64 RawValues::bytes() const { return 4 * (values.size() + indices.size()) + 8 * offsets.size(); }

void RawValues::check(u64 table_rows, u64 table_columns) const {
  const u64 count = offsets.empty() ? table_rows * columns : indices.size();
  if (columns != table_columns || rows() != table_rows || values.size() != count) {
    fail("its raw values are not those of ", table_rows, " rows and ", table_columns, " columns");
  }
  if (!offsets.empty()) (void)Matrix::sparse({values.data(), value_f32}, offsets, indices, columns);
}

MatrixChunk RawValues::chunk() const {
  const MatrixShape shape{0, columns, 1, u32(rows()), columns, value_f32, u32(!offsets.empty())};
  return {0, shape, view_of<u32>(values), view_of<i64>(offsets), view_of<u32>(indices)};
}

std::vector<bool> RawValues::columns_with_nan() const {
  std::vector<bool> found(columns);
  for (u64 i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i])) found[offsets.empty() ? i % columns : indices[i]] = true;
  }
  return found;
}

void RawValues::append(const ThreadPool& thread_pool, const MatrixChunk& batch) {
  columns = batch.shape.columns;
  if (rows() == 0 && batch.shape.is_sparse != 0) offsets = {0};
  if (offsets.empty()) return add_dense_rows(thread_pool, batch, *this);
  for (u32 row = 0; row < batch.shape.rows; ++row) {
    add_entries(batch, row, 0, *this);
    offsets.push_back(std::ssize(values));
  }
}

void RawValues::append_columns(const RawValues& other) {
  RawValues joint{.columns = columns + other.columns, .offsets = {0}};
  const MatrixChunk left = chunk();
  const MatrixChunk right = other.chunk();
  for (u32 row = 0; row < left.shape.rows; ++row) {
    add_entries(left, row, 0, joint);
    add_entries(right, row, columns, joint);
    joint.offsets.push_back(std::ssize(joint.values));
  }
  *this = std::move(joint);
  compact();
}

void RawValues::compact() {
  if (offsets.empty() || bytes() < sizeof(f32) * rows() * columns) return;
  RawValues dense{columns};
  add_dense_rows(ThreadPool(1), chunk(), dense);
  *this = std::move(dense);
}

RawValues RawValues::take(std::span<const u32> chosen) const {
  RawValues part{columns};
  if (offsets.empty()) {
    part.values.reserve(chosen.size() * columns);
    for (const u32 row : chosen) {
      const f32* first = values.data() + u64{row} * columns;
      part.values.insert(part.values.end(), first, first + columns);
    }
    return part;
  }
  part.offsets = {0};
  const MatrixChunk whole = chunk();
  for (const u32 row : chosen) {
    add_entries(whole, row, 0, part);
    part.offsets.push_back(std::ssize(part.values));
  }
  return part;
}

DeviceRawValues::DeviceRawValues(Queue& queue, const RawValues& raw)
    : rows(raw.chunk()), has_nan(raw.columns_with_nan()) {
  if (queue.capabilities().runs_cpu_loops) return;
  const auto uploaded = [&](const auto& items) {
    auto array = queue.upload(items);
    owners.push_back(array.owner());
    return array;
  };
  rows.values = uploaded(raw.values).as<u32>();
  rows.offsets = uploaded(raw.offsets);
  rows.indices = uploaded(raw.indices);
}

}  // namespace tanglewood::boost
