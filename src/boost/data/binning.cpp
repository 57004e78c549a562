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
        with_value_type(shape.type, [&]<class T>(T) {
          const T* from =
              reinterpret_cast<const T*>(values) + dense_position(shape, first, mapper.feature);
          for (u32 i = 0; i < rows; ++i) cells[i] = real(f64(from[i * shape.row_stride]));
        });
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

static void run_on_cpu(CpuLaunch<BinBytes> launch, const u8* values, const BinMapper* mappers,
                       const u8* lookup, u8* codes) {
  constexpr u32 block = 256;
  const BinBytes::Params p = launch.params;
  launch.thread_pool.ranges(divide_up(p.shape.rows, block), 1, [=](u64 begin, u64 end) {
    const i64 step = p.shape.row_stride;
    for (u32 first = begin * block; first < end * block; first += block) {
      const i64 rows = std::min(block, p.shape.rows - first);
      for (u64 j = 0; j < p.mappers; ++j) {
        const u8* from = values + dense_position(p.shape, first, mappers[j].feature);
        const u8* bins = lookup + j * 256;
        u8* to = codes + u64{mappers[j].column} * p.table_rows + p.first_row + first;
#pragma GCC unroll 8
        for (i64 i = 0; i < rows; ++i) to[i] = bins[from[i * step]];
      }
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

  /// [alone][byte]: the bin of each value of an 8-bit type.
  [[nodiscard]] std::vector<u8> lookup(bool is_signed) const {
    std::vector<u8> table;
    table.reserve(alone.size() * 256);
    for (const BinMapper& mapper : alone) {
      for (i32 byte = 0; byte < 256; ++byte) {
        const Real value = real(is_signed && byte >= 128 ? byte - 256 : byte);
        table.push_back(u8(bin_of(mapper, bounds.data(), bins.data(), value)));
      }
    }
    return table;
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

/// Bins a table by one layout, a batch at a time.
class Binner {
 public:
  Binner(Queue& queue, u32 rows, std::shared_ptr<const Layout> layout)
      : queue_(queue), mappers_(*layout) {
    table_.layout = std::move(layout);
    table_.rows = rows;
    table_.codes = queue.allocate<u8>(u64{rows} * table_.layout->columns());
    bounds_ = queue.upload(mappers_.bounds);
    bins_ = queue.upload(mappers_.bins);
    alone_ = queue.upload(mappers_.alone);
    if (mappers_.shared.empty()) return;

    std::vector<u32> mapper_of_feature(table_.layout->features.size(), no_index);
    std::vector<u32> all, nonzero;
    for (u32 index = 0; const BinMapper& mapper : mappers_.shared) {
      mapper_of_feature[mapper.feature] = index++;
      all.push_back(mapper.feature);
      if (mapper.zero_bin != mapper.most_freq_bin) nonzero.push_back(mapper.feature);
      if (mapper.column != no_index && mapper.base == 1) {
        fill_zero(queue, table_.codes.subspan(u64{mapper.column} * rows, rows));
      }
    }
    shared_ = queue.upload(mappers_.shared);
    mapper_of_feature_ = queue.upload(mapper_of_feature);
    listed_if_dense_ = queue.upload(all);
    listed_if_sparse_ = queue.upload(nonzero);
    conflicts_ = zeros<u32>(queue, mappers_.shared.size());
    counts_ = queue.allocate<u32>(rows);
    if (table_.layout->total_bins > table_.layout->column_bin_offsets.back()) {
      table_.entry_offsets = queue.allocate<u64>(u64{rows} + 1);
      offsets_.resize(u64{rows} + 1);
    }
  }

  void add(const Matrix& batch, u32 first_row) {
    batch.for_each_chunk(queue_, [&](const MatrixChunk& chunk) {
      bin_alone(chunk, first_row + chunk.first_row);
      if (!shared_.empty()) bin_shared(chunk, first_row + chunk.first_row, {});
    });
    if (!offsets_.empty()) add_entries(batch, first_row);
    if (!batch.device().empty()) queue_.wait();  // its values may go after this call
  }

  /// The features that conflict with another of their bundle. Without them, none does.
  std::vector<u32> conflicting() {
    std::vector<u32> features;
    for (u32 index = 0; const u32 conflict : queue_.download(conflicts_)) {
      if (conflict != 0) features.push_back(mappers_.shared[index].feature);
      ++index;
    }
    return features;
  }

  BinnedTable finish() {
    if (offsets_.empty()) return table_;
    queue_.write(table_.entry_offsets, offsets_.data());
    if (entries_.size() == 1) {
      table_.entries = entries_.front();
      return table_;
    }
    table_.entries = queue_.allocate<u32>(offsets_.back());
    for (u64 first = 0; Array<u32>& part : entries_) {
      copy<u32>(queue_, part, table_.entries.subspan(first, part.size()));
      first += std::exchange(part, {}).size();
    }
    return table_;
  }

 private:
  void bin_alone(const MatrixChunk& chunk, u32 first_row) {
    const MatrixShape& shape = chunk.shape;
    const u64 cells = alone_.size() * shape.rows;
    // With fewer rows, the lookup table would take more searches than it saves.
    if (value_bytes(shape.type) > 1 || table_.rows < 256) {
      return launch<BinColumns>(queue_, cost_of_binning(cells),
                                {cells, shape, first_row, table_.rows}, chunk.values, chunk.offsets,
                                chunk.indices, alone_, bounds_, bins_, table_.codes);
    }
    Array<u8>& lookup = lookups_[shape.type == value_i8 ? 1 : 0];
    if (lookup.empty()) lookup = queue_.upload(mappers_.lookup(shape.type == value_i8));
    const u64 tiles = divide_up<u64>(alone_.size(), BinBytes::tile_features) *
                      divide_up<u64>(shape.rows, BinBytes::tile_rows);
    const bool by_row = std::abs(shape.column_stride) <= std::abs(shape.row_stride);
    launch<BinBytes>(queue_, {.operations = 30 * double(cells), .bytes = 2 * double(cells)}, tiles,
                     {shape, first_row, table_.rows, u32(alone_.size()), u32(by_row)},
                     chunk.values.as<u8>(), alone_, lookup, table_.codes);
  }

  /// With room for `entries`, this is the second pass.
  void bin_shared(const MatrixChunk& chunk, u32 first_row, Span<u32> entries) {
    const Array<u32>& listed = chunk.shape.is_sparse != 0 ? listed_if_sparse_ : listed_if_dense_;
    launch<BinRows>(
        queue_, cost_of_binning(listed.size() * chunk.shape.rows + chunk.indices.size()),
        {chunk.shape.rows, chunk.shape, first_row, table_.rows, u32(listed.size()),
         u32(!entries.empty())},
        chunk.values, chunk.offsets, chunk.indices, shared_, bounds_, bins_, mapper_of_feature_,
        listed, table_.entry_offsets, table_.codes, conflicts_.as<Atomic>(), counts_, entries);
  }

  /// Each batch's entries get an array of their own, since their total is not yet known.
  void add_entries(const Matrix& batch, u32 first_row) {
    const std::vector<u32> counts = queue_.download(counts_.subspan(first_row, batch.rows()));
    u64* offsets = offsets_.data() + first_row;
    const u64 before = std::exchange(offsets[0], 0);
    std::inclusive_scan(counts.begin(), counts.end(), offsets + 1, std::plus{}, u64{0});
    if (offsets[counts.size()] > 0) {
      queue_.write(table_.entry_offsets.subspan(first_row, counts.size()), offsets);
      entries_.push_back(queue_.allocate<u32>(offsets[counts.size()]));
      batch.for_each_chunk(queue_, [&](const MatrixChunk& chunk) {
        bin_shared(chunk, first_row + chunk.first_row, entries_.back());
      });
    }
    for (u64& offset : std::span(offsets, counts.size() + 1)) offset += before;
  }

  Queue& queue_;
  BinMappers mappers_;
  BinnedTable table_;
  Array<Real> bounds_;
  Array<BinMapper> alone_, shared_;
  std::array<Array<u8>, 2> lookups_;  // for unsigned and signed bytes
  Array<u32> bins_, mapper_of_feature_, listed_if_dense_, listed_if_sparse_, conflicts_, counts_;
  std::vector<u64> offsets_;  // empty unless there are entries
  std::vector<Array<u32>> entries_;
};

}  // namespace

BinnedTable bin_rows(Queue& queue, const Batches& batches, std::shared_ptr<const Layout> layout,
                     Collective* collective) {
  while (true) {
    Binner binner(queue, batches.rows, layout);
    batches.for_each([&](const Matrix& batch, u32 first_row) { binner.add(batch, first_row); });
    std::vector<u32> conflicting = all_gather_values(collective, binner.conflicting());
    if (conflicting.empty()) return binner.finish();
    std::ranges::sort(conflicting);
    conflicting.erase(std::ranges::unique(conflicting).begin(), conflicting.end());
    layout = std::make_shared<Layout>(unbundled(*layout, conflicting));
  }
}

}  // namespace tanglewood::boost
