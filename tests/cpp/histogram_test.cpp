// The CPU's histograms against plain sums, on tables too long for the conformance table.
#include "boost/learner/histogram/histogram.h"

#include <gtest/gtest.h>

#include <array>
#include <limits>
#include <memory>
#include <random>
#include <vector>

#include "runtime/backend.h"

namespace tanglewood::boost {
namespace {

struct Case {
  std::vector<u32> codes;  // of each column
  u32 rows;
  i32 constant_hessian = 0;
  i32 constant_gradient = 0;  // if so, all rows share their bins too
  u32 levels = 0;
};

void check(const Case& own, unsigned threads, bool has_large_nodes) {
  std::mt19937 random(own.rows);
  std::vector<u32> row_index;
  std::vector<GradientPair> pairs;
  const bool is_alike = own.constant_gradient != 0;
  for (u32 row = 0; row < own.rows; ++row) {
    if (row % 7 != 3) row_index.push_back(row);
    pairs.push_back({is_alike ? own.constant_gradient : i32(random()),
                     own.constant_hessian != 0 ? own.constant_hessian : i32(random() / 2)});
    if (own.levels == 0 || is_alike) continue;
    pairs.back() = {i32(random() % (own.levels + 1) - own.levels / 2),
                    i32(random() % (own.levels + 1))};
  }
  const u32 step = own.levels != 0 ? 1 << 24 : 0;
  const auto layout = std::make_shared<Layout>();
  std::vector<u8> codes;
  std::vector<i64> expected;
  for (const u32 count : own.codes) {
    const std::size_t first = codes.size();
    for (u32 row = 0; row < own.rows; ++row)
      codes.push_back(is_alike ? count - 1 : random() % count);
    expected.resize(std::size_t{2} * (layout->total_bins + count));
    for (const u32 row : row_index) {
      const std::size_t bin = layout->total_bins + codes[first + row];
      expected[2 * bin] += pairs[row].gradient;
      expected[2 * bin + 1] += i64{pairs[row].hessian} * std::max(step, 1U);
    }
    layout->column_bin_offsets.push_back(layout->total_bins += count);
  }

  const auto queue = open_queue("cpu", {.thread_pool = ThreadPool(threads)});
  const BinnedTable table{layout, own.rows, queue->upload(codes), {}, {}};
  PackedBins packed_bins(*queue, table);
  packed_bins.select_features({}, has_large_nodes);
  std::array<Job, 1> root{};
  root[0].kind = job_root;
  std::array<TreeScale, 1> scale{};
  scale[0].constant_hessian = own.levels == 0 ? own.constant_hessian : 0;
  scale[0].hessian_step = step;
  const auto counts = queue->upload(std::array{ChildCounts{{u32(row_index.size()), 0}}});
  const auto pool = queue->upload(std::vector<HistogramBin>(layout->total_bins, {-1, -1}));
  HistogramBuilder(*queue, 1).run({table,
                                   packed_bins.view(),
                                   queue->upload(row_index),
                                   1,
                                   {HistogramVariant::portable},
                                   true,
                                   own.levels},
                                  {1,
                                   1,
                                   1,
                                   own.rows,
                                   false,
                                   true,
                                   queue->upload(std::array{WaveSize{1, 1, 0, 0}}),
                                   queue->upload(scale),
                                   queue->upload(root),
                                   counts,
                                   counts,
                                   {},
                                   {},
                                   {}},
                                  terms_low_words, queue->upload(pairs), pool);
  EXPECT_TRUE(queue->download(pool.as<i64>()) == expected)
      << own.codes.size() << " columns, " << own.rows << " rows, " << threads << " threads"
      << (has_large_nodes ? ", with shared bytes" : "");
}

void check(const Case& own) {
  for (const unsigned threads : {1, 3}) {
    for (const bool has_large_nodes : {false, true}) check(own, threads, has_large_nodes);
  }
}

TEST(CpuHistograms, SumRowsOfEveryWidth) {
  constexpr std::array<u32, 9> counts{256, 2, 3, 255, 16, 129, 16, 128, 5};
  for (const u32 columns : {1, 2, 3, 7, 8, 9, 12, 15, 28, 31, 64, 65, 140}) {
    std::vector<u32> codes(columns);
    for (u32 i = 0; i < columns; ++i) codes[i] = counts[i % counts.size()];
    check({codes, 1027});
    check({codes, 6000, columns % 2 == 0 ? 1 << 30 : 0});
    check({codes, 1600, 0, 0, columns % 2 == 0 ? 4U : 200U});
  }
}

TEST(CpuHistograms, SeparateEightColumnsInAByte) { check({std::vector<u32>(19, 2), 6000}); }

TEST(CpuHistograms, CountRowsWithoutOverflowUnderAConstantHessian) {
  constexpr i32 most = std::numeric_limits<i32>::max();
  for (const i32 gradient : {most, -most}) check({{2, 3, 256}, 160'000, most, gradient});
}

TEST(CpuHistograms, SumLevelsWithoutOverflow) {
  for (const i32 levels : {4, 127, 256}) {
    for (const i32 gradient : {levels / 2, -levels / 2}) {
      check({std::vector<u32>(20, 200), 40'000, levels, gradient, u32(levels)});
    }
  }
}

}  // namespace
}  // namespace tanglewood::boost
