#include "boost/data/sample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "boost/constants.kernel.h"
#include "boost/data/sample.kernel.h"
#include "boost/data/scratch.h"
#include "boost/parameters.h"
#include "boost/random.h"
#include "runtime/launch.h"

namespace tanglewood::boost {
namespace {

using Body = std::function<void(const SampledColumn&, unsigned)>;

template <class T>
bool is_zero(T value) {
  return std::abs(value) <= T(zero_threshold().value);
}

template <class T>
SampledColumn column_of(u32 feature, const u32* positions, const T* values, std::size_t count) {
  SampledColumn column{feature, count, [=] { return std::span(positions, count); }};
  if constexpr (std::is_same_v<T, f32>) {
    column.floats = {values, count};
  } else {
    column.doubles = {values, count};
  }
  return column;
}

/// How many columns make a task: up to `most`, if they share cache lines.
u32 task_width(const ThreadPool& thread_pool, const MatrixShape& shape, u32 most) {
  const bool by_row = std::abs(shape.column_stride) < std::abs(shape.row_stride);
  return by_row ? std::clamp(divide_up(shape.columns, 2 * thread_pool.size()), 1U, most) : 1;
}

/// Calls `body(position, first_cell)` for each of the rows of some neighbouring columns.
template <class T>
void for_each_row(const MatrixChunk& matrix, std::span<const u32> rows, u32 first_column,
                  u32 columns, const auto& body) {
  constexpr std::size_t rows_ahead = 16;
  const MatrixShape shape = matrix.shape;
  const T* block = host_address(matrix.values.as<T>()) + dense_position(shape, 0, first_column);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const T* ahead = block + rows[std::min(i + rows_ahead, rows.size() - 1)] * shape.row_stride;
    __builtin_prefetch(ahead);
    __builtin_prefetch(ahead + (columns - 1) * shape.column_stride);
    body(i, block + rows[i] * shape.row_stride);
  }
}

/// Bytes are counted where they lie.
template <class T>
  requires(sizeof(T) == 1)
void visit_dense(const ThreadPool& thread_pool, const MatrixChunk& matrix,
                 std::span<const u32> rows, u32 first_feature, const Body& body) {
  constexpr u32 most = 64;
  constexpr i32 least = std::is_signed_v<T> ? -128 : 0;
  const i64 step = matrix.shape.column_stride;
  const u32 width = task_width(thread_pool, matrix.shape, most);
  struct Counted {
    // The padding keeps the counts of one value out of one cache set.
    std::vector<std::array<u32, 256 + 16>> counts;
    Scratch<u64> masks;  // of the columns that are not zero, in each row
    Scratch<u32> positions;
  };
  std::vector<Counted> counted(thread_pool.size());
  thread_pool.run(divide_up(matrix.shape.columns, width), [&](std::size_t task, unsigned thread) {
    Counted& own = counted[thread];
    const u32 first = task * width;
    const u32 columns = std::min(width, matrix.shape.columns - first);
    own.counts.assign(columns, {});
    own.masks.clear();
    for_each_row<T>(matrix, rows, first, columns,
                    [=, counts = own.counts.data()](std::size_t, const T* row) {
#pragma GCC unroll 8
                      for (i64 j = 0; j < columns; ++j) ++counts[j][row[j * step] - least];
                    });
    const auto find_masks = [&] {
      own.masks.resize(rows.size());
      for_each_row<T>(matrix, rows, first, columns, [&](std::size_t i, const T* row) {
        u64 mask = 0;
#pragma GCC unroll 8
        for (i64 j = i64{columns} - 1; j >= 0; --j) mask = 2 * mask + u64(row[j * step] != 0);
        own.masks[i] = mask;
      });
    };
    for (u32 j = 0; j < columns; ++j) {
      const auto positions = [&] {
        if (own.masks.empty()) find_masks();
        own.positions.resize(rows.size());
        u32* to = own.positions.data();
        for (u32 i = 0; const u64 mask : own.masks) {
          *to = i++;
          to += mask >> j & 1;
        }
        return std::span<const u32>(own.positions.data(), to);
      };
      const u32 zeros = std::exchange(own.counts[j][-least], 0);
      body({.feature = first_feature + first + j,
            .size = rows.size() - zeros,
            .positions = positions,
            .counts = std::span(own.counts[j]).first(256),
            .least = least},
           thread);
    }
  });
}

/// A task gathers neighbouring columns, which share cache lines in a row-major matrix.
template <class Stored>
  requires(sizeof(Stored) > 1)
void visit_dense(const ThreadPool& thread_pool, const MatrixChunk& matrix,
                 std::span<const u32> rows, u32 first_feature, const Body& body) {
  using T = std::common_type_t<Stored, f32>;
  const MatrixShape& shape = matrix.shape;
  const u32 width = task_width(thread_pool, shape, 64 / sizeof(T));
  const std::size_t count = rows.size();
  const std::size_t pitch = count | 16;  // keeps the columns' ends out of one cache set

  struct Gathered {
    Scratch<T> values;
    Scratch<u32> positions;
  };
  std::vector<Gathered> gathered(thread_pool.size());
  thread_pool.run(divide_up(shape.columns, width), [&](std::size_t task, unsigned thread_index) {
    auto& [values, positions] = gathered[thread_index];
    values.resize(width * pitch);
    positions.resize(count);
    const u32 first = task * width;
    const u32 columns = std::min(width, shape.columns - first);
    for_each_row<Stored>(
        matrix, rows, first, columns,
        [=, to = values.data(), step = shape.column_stride](std::size_t i, const Stored* row) {
          for (u32 j = 0; j < columns; ++j) to[j * pitch + i] = row[j * step];
        });
    for (u32 j = 0; j < columns; ++j) {
      T* column = values.data() + j * pitch;
      std::size_t kept = 0;
      for (std::size_t i = 0; i < count; ++i) {
        const T value = column[i];
        column[kept] = value;
        positions[kept] = i;
        kept += !is_zero(value);
      }
      body(column_of(first_feature + first + j, positions.data(), column, kept), thread_index);
    }
  });
}

template <class T>
void visit_sparse(const ThreadPool& thread_pool, const MatrixChunk& matrix,
                  std::span<const u32> rows, const Body& body) {
  const T* stored = host_address(matrix.values.as<T>());
  const i64* offsets = host_address(matrix.offsets);
  const u32* indices = host_address(matrix.indices);
  const u32 columns = matrix.shape.columns;
  const auto for_each_cell = [&](const auto& visit) {
    for (u32 position = 0; position < rows.size(); ++position) {
      for (i64 i = offsets[rows[position]]; i < offsets[rows[position] + 1]; ++i) {
        if (!is_zero(stored[i])) visit(position, indices[i], stored[i]);
      }
    }
  };

  // Filling moves each column's start one place down, to where it is read.
  std::vector<u64> starts(std::size_t{columns} + 2);
  for_each_cell([&](u32, u32 column, T) { ++starts[column + 2]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Scratch<T> values(starts.back());
  Scratch<u32> positions(starts.back());
  for_each_cell([&](u32 position, u32 column, T value) {
    const u64 at = starts[column + 1]++;
    values[at] = value;
    positions[at] = position;
  });

  const u32 width = divide_up(columns, 64 * thread_pool.size());
  thread_pool.run(divide_up(columns, width), [&](std::size_t task, unsigned thread_index) {
    for (u32 j = task * width; j < std::min<u64>(columns, (task + 1) * width); ++j) {
      body(column_of(j, positions.data() + starts[j], values.data() + starts[j],
                     starts[j + 1] - starts[j]),
           thread_index);
    }
  });
}

template <class T>
void visit_on_device(Queue& queue, const Matrix& matrix, std::span<const u32> rows,
                     const Body& body) {
  constexpr std::size_t slab_bytes = std::size_t{64} << 20;
  const u32 width = std::max<std::size_t>(slab_bytes / sizeof(T) / rows.size(), 1);
  const Array<u32> chosen = queue.upload(rows);
  std::vector<u32> all(rows.size());
  std::iota(all.begin(), all.end(), 0U);
  for (u32 first = 0; first < matrix.columns(); first += width) {
    const u32 columns = std::min(width, matrix.columns() - first);
    const std::vector<u8> cells = download_cells(queue, matrix.whole(), chosen, first, columns);
    const Matrix slab = Matrix::dense({cells.data(), ValueType(matrix.whole().shape.type)},
                                      rows.size(), columns, 1, std::ssize(rows));
    visit_dense<T>(queue.thread_pool(), slab.whole(), all, first, body);
  }
}

template <class T>
void visit(Queue& queue, const Matrix& matrix, std::span<const u32> rows, const Body& body) {
  if (!matrix.device().empty()) return visit_on_device<T>(queue, matrix, rows, body);
  if constexpr (std::is_floating_point_v<T>) {
    if (matrix.is_sparse()) return visit_sparse<T>(queue.thread_pool(), matrix.whole(), rows, body);
  }
  visit_dense<T>(queue.thread_pool(), matrix.whole(), rows, 0, body);
}

void visit_own(Queue& queue, const Matrix& matrix, std::span<const u32> rows, const Body& body) {
  with_value_type(matrix.whole().shape.type,
                  [&]<class T>(T) { visit<T>(queue, matrix, rows, body); });
}

/// Workers exchange their cells for as many features at a time as make a few million.
void visit_shared(Queue& queue, const Matrix& matrix, const RowSample& sample, const Body& body) {
  constexpr i64 batch_cells = 1 << 22;
  struct Cell {
    u32 feature;
    u32 position;
    f64 value;
  };
  std::vector<std::vector<Cell>> own(matrix.columns());
  std::vector<i64> counts(matrix.columns());
  if (!sample.own.empty()) {
    visit_own(queue, matrix, sample.own, [&](const SampledColumn& column, unsigned) {
      std::vector<f64> values(column.doubles.begin(), column.doubles.end());
      values.insert(values.end(), column.floats.begin(), column.floats.end());
      // Bins do not depend on which position has which value.
      for (i32 value = column.least; const u32 count : column.counts) {
        values.insert(values.end(), count, value++);
      }
      counts[column.feature] = std::ssize(values);
      for (std::size_t i = 0; const u32 position : column.positions()) {
        own[column.feature].push_back({column.feature, sample.first + position, values[i++]});
      }
    });
  }
  all_reduce_on_host(sample.collective, counts);

  for (u32 first = 0, end = 0; first < own.size(); first = end) {
    std::vector<Cell> batch;
    for (i64 cells = 0; end < own.size() && cells < batch_cells; cells += counts[end++]) {
      batch.insert(batch.end(), own[end].begin(), own[end].end());
      own[end].clear();
      own[end].shrink_to_fit();
    }
    std::vector<std::vector<u32>> positions(end - first);
    std::vector<std::vector<f64>> values(end - first);
    for (const Cell& cell : all_gather_values(sample.collective, std::move(batch))) {
      positions.at(cell.feature - first).push_back(cell.position);
      values[cell.feature - first].push_back(cell.value);
    }
    queue.thread_pool().run(end - first, [&](std::size_t i, unsigned thread_index) {
      body(column_of(first + i, positions[i].data(), values[i].data(), values[i].size()),
           thread_index);
    });
  }
}

}  // namespace

RowSample::RowSample(u32 rows, const Shard& shard, const Parameters& parameters)
    : whole_rows(rows + shard.rows_elsewhere), collective(shard.collective.get()) {
  own = Random(parameters.data_random_seed).choose(parameters.bin_construct_sample_cnt, whole_rows);
  size = own.size();
  first = std::erase_if(own, [&](u32 row) { return row < shard.first_row; });
  for (u32& row : own) row -= shard.first_row;
  own.erase(std::ranges::lower_bound(own, rows), own.end());
}

void for_each_sampled_column(Queue& queue, const Matrix& matrix, const RowSample& sample,
                             const Body& body) {
  if (sample.collective != nullptr) return visit_shared(queue, matrix, sample, body);
  visit_own(queue, matrix, sample.own, body);
}

std::vector<u8> download_cells(Queue& queue, const MatrixChunk& chunk, Span<const u32> rows,
                               u32 first_column, u32 columns) {
  const u64 count = rows.size() * columns;
  const Array<u8> cells = queue.allocate<u8>(count * value_bytes(chunk.shape.type));
  launch<GatherCells>(queue, {count, chunk.shape, u32(rows.size()), first_column},
                      chunk.values.as<u8>(), rows, cells);
  return queue.download(cells);
}

}  // namespace tanglewood::boost
