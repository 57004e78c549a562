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
                       const u32* indices, const BinRule* rules, const Real* bounds,
                       const u32* bins, u8* codes) {
  constexpr u32 block = 256;
  constexpr u32 lanes = 8;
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
    for (const BinRule rule : std::span(rules, p.count / shape.rows)) {
      if (shape.is_sparse == 0) {
        for (u32 i = 0; i < rows; ++i)
          cells[i] = dense_value(shape, values, first + i, rule.feature);
      } else {
        for (u32 i = 0; i < rows; ++i) {
          const i64 end = shape.origin + offsets[first + i + 1];
          i64& at = cursors[i];
          while (at < end && indices[at] < rule.feature) ++at;
          const bool stored = at < end && indices[at] == rule.feature;
          cells[i] = stored ? stored_value(shape, values, at) : real(0);
        }
      }

      const Real* own = bounds + rule.first_bound;
      std::array<u8, block> found;
      for (u32 i = 0; i < rows; i += lanes) {
        std::array<std::size_t, lanes> below{};
        for (std::size_t left = rule.bounds; left > 1; left -= left / 2) {
          const Real* probes = own + left / 2 - 1;
          for (u32 j = 0; j < lanes; ++j) {
            below[j] += -std::size_t{probes[below[j]] < cells[i + j]} & left / 2;
          }
        }
        for (u32 j = 0; j < lanes; ++j) {
          found[i + j] = bin_of_interval(rule, bins, cells[i + j], below[j]);
        }
      }
      std::copy_n(found.begin(), rows,
                  codes + u64{rule.column} * p.table_rows + p.first_row + first);
    }
  });
}

namespace {

/// A layout as the kernels read it.
struct Rules {
  std::vector<BinRule> alone;   // for BinColumns
  std::vector<BinRule> shared;  // for BinRows
  std::vector<Real> bounds;
  std::vector<u32> bins;

  explicit Rules(const Layout& layout) {
    for (const auto [feature, column, first_slot] : layout.places) {
      const FeatureBins& own = layout.features[feature];
      BinRule rule{feature,      u32(bounds.size()), 0,      no_index,  own.zero_bin,
                   own.zero_bin, own.usual_bin,      column, first_slot};
      if (own.categorical) {
        rule.first_bin = bins.size();
        rule.nan_bin = 0;
        add_categories(own.categories);
      } else {
        if (own.missing == missing_nan) rule.nan_bin = own.count - 1;
        for (const double bound : own.bounds) bounds.push_back(real(bound));
      }
      rule.bounds = bounds.size() - rule.first_bound;
      if (column != Layout::no_column) rule.base -= layout.column_slots[column];
      (column != Layout::no_column && rule.base == 0 ? alone : shared).push_back(rule);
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

/// Each cell is a binary search, and may have a line of memory to itself.
Cost cost_of_binning(u64 cells) {
  return {.operations = 300 * double(cells), .bytes = 32 * double(cells)};
}

/// Bins a matrix by one layout.
class Binner {
 public:
  Binner(Queue& queue, const Matrix& matrix, std::shared_ptr<const Layout> layout)
      : queue_(queue), matrix_(matrix), rules_(*layout) {
    table_.layout = std::move(layout);
    table_.rows = matrix.rows();
    bounds_ = queue.upload(rules_.bounds);
    bins_ = queue.upload(rules_.bins);
    if (rules_.shared.empty()) return;

    std::vector<u32> rule_of_feature(matrix.columns(), no_index);
    std::vector<u32> listed;
    for (u32 index = 0; const BinRule& rule : rules_.shared) {
      rule_of_feature[rule.feature] = index++;
      if (!matrix.is_sparse() || rule.zero_bin != rule.usual_bin) listed.push_back(rule.feature);
    }
    shared_ = queue.upload(rules_.shared);
    rule_of_feature_ = queue.upload(rule_of_feature);
    listed_ = queue.upload(listed);
    clashes_ = zeros<u32>(queue, rules_.shared.size());
    counts_ = queue.allocate<u32>(matrix.rows());
  }

  /// Returns the features that found their cell taken. Without them, no bundle has a clash.
  std::vector<u32> write_codes() {
    const u64 rows = table_.rows;
    table_.codes = queue_.allocate<u8>(rows * table_.layout->columns());
    for (const BinRule& rule : rules_.shared) {
      if (rule.column != no_index && rule.base == 1) {
        fill_zero(queue_, table_.codes.subspan(rule.column * rows, rows));
      }
    }
    const Array<BinRule> alone = queue_.upload(rules_.alone);
    matrix_.for_each_chunk(queue_, [&](const MatrixChunk& chunk) {
      const u64 cells = alone.size() * chunk.shape.rows;
      launch<BinColumns>(queue_, cost_of_binning(cells),
                         {cells, chunk.shape, chunk.first_row, table_.rows}, chunk.values,
                         chunk.offsets, chunk.indices, alone, bounds_, bins_, table_.codes);
      if (!shared_.empty()) walk_rows(chunk, false);
    });

    std::vector<u32> clashing;
    for (u32 index = 0; const u32 clash : queue_.download(clashes_)) {
      if (clash != 0) clashing.push_back(rules_.shared[index].feature);
      ++index;
    }
    return clashing;
  }

  BinnedTable with_entries() {
    if (table_.layout->slots == table_.layout->column_slots.back()) return table_;
    std::vector<u64> offsets(u64{table_.rows} + 1);
    const std::vector<u32> counts = queue_.download(counts_);
    std::inclusive_scan(counts.begin(), counts.end(), offsets.begin() + 1, std::plus{}, u64{0});
    table_.entry_offsets = queue_.upload(offsets);
    table_.entries = queue_.allocate<u32>(offsets.back());
    matrix_.for_each_chunk(queue_, [&](const MatrixChunk& chunk) { walk_rows(chunk, true); });
    return table_;
  }

 private:
  void walk_rows(const MatrixChunk& chunk, bool second_pass) {
    launch<BinRows>(queue_,
                    cost_of_binning(listed_.size() * chunk.shape.rows + chunk.indices.size()),
                    {chunk.shape.rows, chunk.shape, chunk.first_row, table_.rows,
                     u32(listed_.size()), u32(second_pass)},
                    chunk.values, chunk.offsets, chunk.indices, shared_, bounds_, bins_,
                    rule_of_feature_, listed_, table_.entry_offsets, table_.codes,
                    clashes_.as<Atomic>(), counts_, table_.entries);
  }

  Queue& queue_;
  const Matrix& matrix_;
  Rules rules_;
  BinnedTable table_;
  Array<Real> bounds_;
  Array<BinRule> shared_;
  Array<u32> bins_, rule_of_feature_, listed_, clashes_, counts_;
};

}  // namespace

BinnedTable bin_rows(Queue& queue, const Matrix& matrix, std::shared_ptr<const Layout> layout,
                     Collective* collective) {
  while (true) {
    Binner binner(queue, matrix, layout);
    std::vector<u32> clashing = gather_all(collective, binner.write_codes());
    if (clashing.empty()) return binner.with_entries();
    std::ranges::sort(clashing);
    clashing.erase(std::ranges::unique(clashing).begin(), clashing.end());
    layout = std::make_shared<Layout>(unbundled(*layout, clashing));
  }
}

}  // namespace tanglewood::boost
