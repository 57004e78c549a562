#include "boost/data/binning.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "boost/data/binning.kernel.h"
#include "boost/data/layout.h"
#include "kernel/fill.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

/// A task takes a block of rows through all features, so that its part of the matrix stays in
/// cache. Searches run side by side and without branches, to hide the latency of their loads.
static void run_on_cpu(CpuLaunch<BinColumns> launch, const u32* values, const i64* offsets,
                       const u32* indices, const BinMapper* mappers, const Real* bounds,
                       const u32* bins, u8* codes) {
  constexpr u32 block = 256;
  constexpr u32 batch = 8;
  const BinColumns::Params p = launch.params;
  const MatrixShape shape = p.shape;
  launch.thread_pool.run(divide_up(shape.rows, block), [=](std::size_t task, unsigned) {
    const u32 first = task * block;
    const u32 rows = std::min(block, shape.rows - first);
    std::array<Real, block> cells{};
    std::array<i64, block> cursors{};
    if (shape.is_sparse != 0) {
      for (u32 i = 0; i < rows; ++i) cursors[i] = shape.origin + offsets[first + i];
    }
    for (const BinMapper mapper : std::span(mappers, p.count / shape.rows)) {
      if (shape.is_sparse == 0) {
        for (u32 i = 0; i < rows; ++i)
          cells[i] = dense_value(shape, values, first + i, mapper.feature);
      } else {
        for (u32 i = 0; i < rows; ++i) {
          const i64 end = shape.origin + offsets[first + i + 1];
          i64& at = cursors[i];
          while (at < end && indices[at] < mapper.feature) ++at;
          const bool stored = at < end && indices[at] == mapper.feature;
          cells[i] = stored ? stored_value(shape, values, at) : real(0);
        }
      }

      const Real* own = bounds + mapper.first_bound;
      std::array<u8, block> found;
      for (u32 i = 0; i < rows; i += batch) {
        std::array<std::size_t, batch> below{};
        for (std::size_t left = mapper.bounds; left > 1; left -= left / 2) {
          const Real* pivots = own + left / 2 - 1;
          for (u32 j = 0; j < batch; ++j) {
            below[j] += -std::size_t{pivots[below[j]] < cells[i + j]} & left / 2;
          }
        }
        for (u32 j = 0; j < batch; ++j) {
          found[i + j] = bin_of_interval(mapper, bins, cells[i + j], below[j]);
        }
      }
      std::copy_n(found.begin(), rows,
                  codes + u64{mapper.column} * p.table_rows + p.first_row + first);
    }
  });
}

namespace {

/// A layout as the kernels read it.
struct BinMappers {
  std::vector<BinMapper> alone;   // for BinColumns
  std::vector<BinMapper> shared;  // for BinRows
  std::vector<Real> bounds;
  std::vector<u32> bins;

  explicit BinMappers(const Layout& layout) {
    for (const auto [feature, column, bin_offset] : layout.used_features) {
      const FeatureBins& own = layout.features[feature];
      BinMapper mapper{feature,      u32(bounds.size()), 0,      no_index,  own.zero_bin,
                       own.zero_bin, own.most_freq_bin,  column, bin_offset};
      if (own.categorical) {
        mapper.first_bin = bins.size();
        mapper.nan_bin = 0;
        add_categories(own.categories);
      } else {
        if (own.missing == missing_nan) mapper.nan_bin = own.count - 1;
        for (const double bound : own.bounds) bounds.push_back(real(bound));
      }
      mapper.bounds = bounds.size() - mapper.first_bound;
      if (column != Layout::no_column) mapper.base -= layout.column_bin_offsets[column];
      (column != Layout::no_column && mapper.base == 0 ? alone : shared).push_back(mapper);
    }
  }

  void add_interval(double bound, u32 bin) {
    bounds.push_back(real(bound));
    bins.push_back(bin);
  }

  /// Values are truncated, so category c takes [c, c + 1), and 0 takes (-1, 1).
  void add_categories(const std::vector<i32>& categories) {
    std::vector<u32> order(categories.size() - 1);
    std::iota(order.begin(), order.end(), 1U);
    std::ranges::sort(order, {}, [&](u32 bin) { return categories[bin]; });
    double next = -1;
    for (const u32 bin : order) {
      const double category = categories[bin];
      if (category != next) add_interval(category == 0 ? -1 : std::nextafter(category, 0.0), 0);
      next = category + 1;
      add_interval(std::nextafter(next, 0.0), bin);
    }
    add_interval(std::numeric_limits<double>::infinity(), 0);
  }
};

/// Each cell is a binary search, and may touch a cache line of its own.
Cost cost_of_binning(u64 cells) {
  return {.operations = 300 * double(cells), .bytes = 32 * double(cells)};
}

/// Bins a matrix by one layout.
class Binner {
 public:
  Binner(Queue& queue, const Matrix& matrix, std::shared_ptr<const Layout> layout)
      : queue_(queue), matrix_(matrix), mappers_(*layout) {
    table_.layout = std::move(layout);
    table_.rows = matrix.rows();
    bounds_ = queue.upload(mappers_.bounds);
    bins_ = queue.upload(mappers_.bins);
    if (mappers_.shared.empty()) return;

    std::vector<u32> mapper_of_feature(matrix.columns(), no_index);
    std::vector<u32> listed;
    for (u32 index = 0; const BinMapper& mapper : mappers_.shared) {
      mapper_of_feature[mapper.feature] = index++;
      if (!matrix.is_sparse() || mapper.zero_bin != mapper.most_freq_bin)
        listed.push_back(mapper.feature);
    }
    shared_ = queue.upload(mappers_.shared);
    mapper_of_feature_ = queue.upload(mapper_of_feature);
    listed_ = queue.upload(listed);
    conflicts_ = zeros<u32>(queue, mappers_.shared.size());
    counts_ = queue.allocate<u32>(matrix.rows());
  }

  /// Returns the features that conflict with another of their bundle. Without them, none does.
  std::vector<u32> write_codes() {
    const u64 rows = table_.rows;
    table_.codes = queue_.allocate<u8>(rows * table_.layout->columns());
    for (const BinMapper& mapper : mappers_.shared) {
      if (mapper.column != no_index && mapper.base == 1) {
        fill_zero(queue_, table_.codes.subspan(mapper.column * rows, rows));
      }
    }
    const Array<BinMapper> alone = queue_.upload(mappers_.alone);
    matrix_.for_each_chunk(queue_, [&](const MatrixChunk& chunk) {
      const u64 cells = alone.size() * chunk.shape.rows;
      launch<BinColumns>(queue_, cost_of_binning(cells),
                         {cells, chunk.shape, chunk.first_row, table_.rows}, chunk.values,
                         chunk.offsets, chunk.indices, alone, bounds_, bins_, table_.codes);
      if (!shared_.empty()) bin_shared(chunk, false);
    });

    std::vector<u32> conflicting;
    for (u32 index = 0; const u32 conflict : queue_.download(conflicts_)) {
      if (conflict != 0) conflicting.push_back(mappers_.shared[index].feature);
      ++index;
    }
    return conflicting;
  }

  BinnedTable with_entries() {
    if (table_.layout->total_bins == table_.layout->column_bin_offsets.back()) return table_;
    std::vector<u64> offsets(u64{table_.rows} + 1);
    const std::vector<u32> counts = queue_.download(counts_);
    std::inclusive_scan(counts.begin(), counts.end(), offsets.begin() + 1, std::plus{}, u64{0});
    table_.entry_offsets = queue_.upload(offsets);
    table_.entries = queue_.allocate<u32>(offsets.back());
    matrix_.for_each_chunk(queue_, [&](const MatrixChunk& chunk) { bin_shared(chunk, true); });
    return table_;
  }

 private:
  void bin_shared(const MatrixChunk& chunk, bool second_pass) {
    launch<BinRows>(queue_,
                    cost_of_binning(listed_.size() * chunk.shape.rows + chunk.indices.size()),
                    {chunk.shape.rows, chunk.shape, chunk.first_row, table_.rows,
                     u32(listed_.size()), u32(second_pass)},
                    chunk.values, chunk.offsets, chunk.indices, shared_, bounds_, bins_,
                    mapper_of_feature_, listed_, table_.entry_offsets, table_.codes,
                    conflicts_.as<Atomic>(), counts_, table_.entries);
  }

  Queue& queue_;
  const Matrix& matrix_;
  BinMappers mappers_;
  BinnedTable table_;
  Array<Real> bounds_;
  Array<BinMapper> shared_;
  Array<u32> bins_, mapper_of_feature_, listed_, conflicts_, counts_;
};

}  // namespace

BinnedTable bin_rows(Queue& queue, const Matrix& matrix, std::shared_ptr<const Layout> layout,
                     Collective* collective) {
  while (true) {
    Binner binner(queue, matrix, layout);
    std::vector<u32> conflicting = all_gather_values(collective, binner.write_codes());
    if (conflicting.empty()) return binner.with_entries();
    std::ranges::sort(conflicting);
    conflicting.erase(std::ranges::unique(conflicting).begin(), conflicting.end());
    layout = std::make_shared<Layout>(unbundled(*layout, conflicting));
  }
}

}  // namespace tanglewood::boost
