// Every variant of the histogram kernel that the device can run, against plain sums, and the pages
// that it reads.
#include <bit>
#include <numeric>

#include "boost/learner/histogram/histogram.h"
#include "boost/learner/histogram/pages.h"
#include "conformance/table.h"
#include "kernel/fill.h"
#include "kernel/random.kernel.h"

namespace tanglewood::boost {
namespace {

constexpr u32 rows = 1100;
constexpr u32 columns = 37;

struct Sample {
  std::shared_ptr<Layout> layout = std::make_shared<Layout>();
  std::vector<u8> codes;
  std::vector<GradientPair> pairs;

  i64 step = 1;

  explicit Sample(i32 constant_hessian, u32 levels = 0) {
    u64 draws = 0;
    const auto draw = [&] { return u32(random_bits(11, draws++)); };
    for (u32 column = 0; column < columns; ++column) {
      const u32 bins = 256 - 7 * column;
      layout->column_bin_offsets.push_back(layout->total_bins += bins);
      for (u32 row = 0; row < rows; ++row) codes.push_back(u8(draw() % bins));
    }
    for (u32 row = 0; row < rows; ++row) {
      pairs.push_back({i32(draw()), constant_hessian != 0 ? constant_hessian : i32(draw() / 2)});
    }
    if (levels == 0) return;
    step = 12'345'678;
    for (GradientPair& pair : pairs) {
      pair = {i32(draw() % (levels + 1) - levels / 2), i32(draw() % (levels + 1))};
    }
  }

  /// The gradient and then the hessian of each global bin.
  [[nodiscard]] std::vector<i64> sums(u32 summed) const {
    std::vector<i64> sums(std::size_t{2} * layout->total_bins);
    for (u32 cell = 0; cell < codes.size(); ++cell) {
      if (cell % rows >= summed) continue;
      const std::size_t global_bin = layout->column_bin_offsets[cell / rows] + codes[cell];
      sums[2 * global_bin] += pairs[cell % rows].gradient;
      sums[2 * global_bin + 1] += pairs[cell % rows].hessian * step;
    }
    return sums;
  }
};

/// Over the first `summed` rows. A GPU cuts all of them into slices, and a fifth not at all.
void check(Queue& queue, HistogramMethod method, i32 constant_hessian, u32 summed, u32 levels = 0) {
  const Sample sample(constant_hessian, levels);
  const BinnedTable table{sample.layout, rows, queue.upload(sample.codes), {}, {}};
  PackedBins packed_bins(queue, table);
  packed_bins.select_features({}, summed == rows, levels != 0);
  std::vector<u32> row_index(rows);
  std::iota(row_index.begin(), row_index.end(), 0U);
  std::array<Job, 1> root{};
  root[0].kind = job_root;
  const auto counts = queue.upload(std::array{ChildCounts{{summed, 0}}});
  const auto jobs = queue.upload(root);
  const auto sizes = queue.upload(std::array{WaveSize{1, 1, 0, 0}});
  std::array<TreeScale, 1> scale{};
  scale[0].constant_hessian = constant_hessian;
  scale[0].hessian_step = levels != 0 ? u32(sample.step) : 0;
  const auto scales = queue.upload(scale);
  const auto pool = queue.allocate<HistogramBin>(sample.layout->total_bins);
  fill(queue, pool.as<u64>(), ~u64{0});
  HistogramBuilder(queue, 1).run(
      {table, packed_bins.view(), queue.upload(row_index), 1, method, true, levels},
      {1, 1, 1, rows, false, true, sizes, scales, jobs, counts, counts, {}, {}, {}},
      terms_low_words, queue.upload(sample.pairs), pool);
  expect_equal(concat("sums of variant ", int(method.variant)), queue.download(pool.as<i64>()),
               sample.sums(summed));
}

const Conformance histograms("boost/histograms", [](Queue& queue) {
  using enum HistogramVariant;
  for (const HistogramVariant variant : {columns_32, columns_16, columns_8, portable}) {
    if (!can_run(queue, variant)) continue;
    const bool has_teams = !queue.capabilities().runs_cpu_loops;
    check(queue, {variant}, 0, rows / 5);
    check(queue, {variant, has_teams}, 1 << 30, rows);
    check(queue, {variant, has_teams}, 0, rows, 62);
  }
});

/// Panels in the device's own memory, which stands in for mapped memory on any backend.
HostPanels mapped_panels(Queue& queue, const Sample& sample, u32 panel_words) {
  const std::vector<u32> sources = columns_to_pack(*sample.layout, {});
  const u32 words = divide_up<u32>(columns, word_columns);
  const auto panels = queue.allocate<u64>(u64{divide_up(words, panel_words)} * panel_words * rows);
  pack_bins(queue, {rows, words, panel_words, 0},
            queue.upload(packed_columns(*sample.layout, sources)), queue.upload(sample.codes),
            panels);
  return {panels, queue.device().backend, panel_words, sources};
}

/// A window of 1000 bytes ends within a panel, and within a row of it. Each run finds the panels of
/// the one before, unless it is given mapped ones.
const Conformance pages("boost/pages", [](Queue& queue) {
  Sample sample(0);
  const Span<u8> codes({sample.codes.data(), 0, sample.codes.size()});
  const auto spare = std::make_shared<SparePanels>();
  const BinnedTable table{sample.layout, rows, {}, {}, {}, {nullptr, codes}, 1000, spare};
  std::vector<u32> listed;
  for (u32 row = rows - 1; row < rows; row -= 1 + row % 11) listed.push_back(row);
  const Array<u32> row_index = queue.upload(listed);
  std::array<Job, 1> root{};
  root[0].kind = job_root;
  const auto counts = queue.upload(std::array{ChildCounts{{u32(listed.size()), 0}}});
  const auto jobs = queue.upload(root);
  const auto sizes = queue.upload(std::array{WaveSize{1, 1, 0, 0}});
  const Wave wave{1, 1, 1, rows, false, true, sizes, {}, jobs, counts, counts, {}, {}, {}};
  constexpr std::array<std::pair<u32, bool>, 7> runs{
      {{1, false}, {2, false}, {3, false}, {4, false}, {1, true}, {3, true}, {4, true}}};
  for (const auto& [row_words, is_mapped] : runs) {
    if (is_mapped) spare->keep(mapped_panels(queue, sample, std::bit_floor(row_words)));
    Pages paged(queue, table, row_words);
    paged.select_features({});
    paged.select_rows(wave, row_index, 1);
    std::vector<u8> found;
    paged.for_each([&](const PackedView& page) {
      const std::vector<u64> words = queue.download(page.words);
      for (u32 column = 0; column < page.shape.words * word_columns; ++column) {
        const u64* first = &words[word_start(page.shape, column / word_columns)];
        for (const u64 row : listed) {
          found.push_back(u8(first[row * page.shape.panel_words] >> column % word_columns * 8));
        }
      }
    });
    std::vector<u8> expected;
    for (u32 column = 0; column < divide_up<u32>(columns, word_columns) * word_columns; ++column) {
      for (const u32 row : listed)
        expected.push_back(column < columns ? sample.codes[column * rows + row] : 0);
    }
    expect_equal(concat("codes in ", row_words, is_mapped ? " mapped words" : " words"), found,
                 expected);
  }
});

}  // namespace
}  // namespace tanglewood::boost
