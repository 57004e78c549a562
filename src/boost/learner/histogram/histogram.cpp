#include "boost/learner/histogram/histogram.h"

#include <algorithm>

#include "boost/learner/histogram/histogram.cpu.h"

namespace tanglewood::boost {
namespace {

/// Returns `body(Kernel{})`.
auto with_kernel(HistogramVariant variant, const auto& body) {
  if (variant == HistogramVariant::columns_32) return body(BuildDenseHistograms<32, 1024>{});
  if (variant == HistogramVariant::columns_16) return body(BuildDenseHistograms<16, 512>{});
  if (variant == HistogramVariant::columns_8) return body(BuildDenseHistograms<8, 1024>{});
  return body(BuildDenseHistograms<8, 256>{});
}

/// A shorter slice would spend most of its time adding its bins to the histogram.
constexpr u32 min_slice_cost = 768;
/// A long launch can be cut only between groups, so more rounds of them share longer work.
constexpr u64 max_slice_cost = 1 << 18;
constexpr u32 max_slices = 1 << 14;

/// How many groups run at once.
template <class Kernel>
u32 resident_groups(const Capabilities& device) {
  return device.compute_units *
         u32(std::clamp<u64>(device.unit_local_bytes / sizeof(typename Kernel::Shared), 1,
                             Kernel::resident_groups));
}

}  // namespace

bool can_run(const Queue& queue, HistogramVariant variant) {
  return with_kernel(variant,
                     [&]<class Kernel>(Kernel) { return tanglewood::can_run<Kernel>(queue); });
}

HistogramMethod method_for(const Queue& queue, PackedShape shape, const Wave& wave) {
  using enum HistogramVariant;
  // Wide blocks gather rows faster, but have more bins to add up at every cut.
  constexpr u64 short_wave_words = 24'000;
  const u64 rows = u64{wave.trees} * wave.row_bound;
  const bool is_long = rows * shape.words >= short_wave_words * queue.capabilities().compute_units;
  const bool has_teams = is_long && !queue.capabilities().runs_cpu_loops;
  if (is_long && shape.words > 2 && can_run(queue, columns_32)) return {columns_32, has_teams};
  if (is_long && shape.words > 1 && can_run(queue, columns_16)) return {columns_16, has_teams};
  return {can_run(queue, columns_8) ? columns_8 : portable, has_teams};
}

HistogramBuilder::HistogramBuilder(Queue& queue, u32 max_jobs)
    : queue_(&queue),
      children_(queue.allocate<BuiltChild>(max_jobs)),
      cuts_(queue.allocate<Cut>(max_slices + 1)) {}

void HistogramBuilder::run(const HistogramInputs& inputs, const Wave& wave, HistogramTerms terms,
                           Span<const GradientPair> pairs, Span<HistogramBin> pool) {
  Queue& queue = *queue_;
  const Layout& layout = *inputs.table.layout;
  HistogramParams p{.shape = inputs.packed.shape,
                    .slices = 0,
                    .threads = 0,
                    .total_bins = layout.total_bins,
                    .sparse_bin_offset = layout.column_bin_offsets.back(),
                    .terms = terms,
                    .team = 1,
                    .levels = terms == terms_low_words ? inputs.levels : 0};
  const u32 columns = p.shape.words * word_columns;
  const u64 rows = u64{wave.trees} * wave.row_bound / (wave.may_partition ? 2 : 1);
  const u32 segment_cost = packs_levels(p) ? 4608 : 1536;  // packed rows are cheaper
  with_kernel(inputs.method.variant, [&]<class Kernel>(Kernel) {
    if (inputs.method.has_teams) p.team = std::max(p.shape.panel_words / Kernel::row_lanes, 1U);
    const u32 block_columns = p.team * Kernel::row_lanes * word_columns;
    const u64 blocks = divide_up(columns, block_columns);
    const u64 segments_cost = u64{wave.trees} * wave.job_bound * segment_cost;
    const u64 resident = divide_up(resident_groups<Kernel>(queue.capabilities()), p.team);
    p.slices = u32(std::min({resident * (1 + blocks * rows / (resident * max_slice_cost)),
                             divide_up<u64>(blocks * (rows + segments_cost), min_slice_cost),
                             u64{max_slices}}));
    if (terms != terms_high_words) {
      launch<SliceHistograms>(
          queue, p.slices + 1,
          {wave.trees, wave.max_jobs, wave.job_bound, inputs.min_data_in_leaf, p.slices,
           min_slice_cost, block_columns, columns, p.total_bins, segment_cost},
          wave.sizes, wave.jobs, wave.worker_counts, wave.total_counts, inputs.packed.columns,
          children_, cuts_, pool);
    }
    // Up to four atomic additions, each a few times the cost of a plain one.
    constexpr double operations_per_cell = 24;
    launch<Kernel>(queue, Cost{.operations = operations_per_cell * double(rows * columns)},
                   p.slices * p.team, p, wave.scales, children_, cuts_, inputs.packed.columns,
                   inputs.packed.words, inputs.row_index, pairs, pool.as<Atomic>());
  });
  if (p.sparse_bin_offset == p.total_bins || !inputs.sums_entries) return;

  const u64 units = queue.capabilities().compute_units;
  if (terms != terms_high_words) {
    const u64 bins = u64{wave.trees} * wave.job_bound * (p.total_bins - p.sparse_bin_offset);
    const u64 groups = std::min(divide_up<u64>(bins, ClearSparseBins::group_size), 8 * units);
    p.threads = u32(groups) * ClearSparseBins::group_size;
    launch<ClearSparseBins>(queue, groups, p, children_, cuts_, pool);
  }
  constexpr u64 group_rows = BuildSparseHistograms::group_size / BuildSparseHistograms::row_lanes;
  const u64 groups = std::min(rows / group_rows + 1, std::max(16 * units, rows >> 12));
  p.threads = u32(groups) * BuildSparseHistograms::group_size;
  const double row_entries = double(inputs.table.entries.size()) / std::max(inputs.table.rows, 1U);
  launch<BuildSparseHistograms>(queue, Cost{.bytes = 64 * row_entries * double(rows)}, groups, p,
                                wave.scales, children_, cuts_, inputs.table.entry_offsets,
                                inputs.table.entries, inputs.row_index, pairs, pool.as<Atomic>());
}

}  // namespace tanglewood::boost
