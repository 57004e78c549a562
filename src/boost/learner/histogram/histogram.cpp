#include "boost/learner/histogram/histogram.h"

#include <algorithm>

#include "boost/learner/histogram/histogram.cpu.h"

namespace tanglewood::boost {
namespace {

/// Returns `body(Kernel{})`.
auto with_kernel(HistogramVariant variant, const auto& body) {
  if (variant == HistogramVariant::columns_32) return body(BuildDenseHistograms<32, 1024>{});
  if (variant == HistogramVariant::columns_16) return body(BuildDenseHistograms<16, 1024>{});
  if (variant == HistogramVariant::columns_8) return body(BuildDenseHistograms<8, 1024>{});
  return body(BuildDenseHistograms<8, 256>{});
}

constexpr u32 min_part_rows = 1024;

/// How many groups run at once.
template <class Kernel>
u32 resident_groups(const Capabilities& device) {
  // Registers limit a compute unit to 1,536 resident threads.
  return device.compute_units *
         u32(std::clamp<u64>(device.unit_local_bytes / sizeof(typename Kernel::Shared), 1,
                             1536 / Kernel::group_size));
}

}  // namespace

bool can_run(const Queue& queue, HistogramVariant variant) {
  return with_kernel(variant,
                     [&]<class Kernel>(Kernel) { return tanglewood::can_run<Kernel>(queue); });
}

HistogramVariant variant_for(const Queue& queue, PackedShape shape) {
  using enum HistogramVariant;
  if (shape.words > 2 && can_run(queue, columns_32)) return columns_32;
  if (shape.words > 1 && can_run(queue, columns_16)) return columns_16;
  return can_run(queue, columns_8) ? columns_8 : portable;
}

PartSizing part_sizing(const Queue& queue, PackedShape shape, u32 trees, bool sharded) {
  const u32 words = std::max(shape.words, 1U);
  if (queue.capabilities().runs_cpu_loops) {
    const u32 threads = queue.thread_pool().size();
    const u32 parts = threads == 1 ? 1 : divide_up(3 * threads, divide_up(words, 4U));
    return {16, 9 * (2 * parts - 1), 4096, 1U << 31, 1U << 31, sharded};
  }
  return with_kernel(variant_for(queue, shape), [&]<class Kernel>(Kernel) {
    return PartSizing{trees * divide_up<u32>(words, Kernel::row_lanes),
                      resident_groups<Kernel>(queue.capabilities()),
                      min_part_rows,
                      4096,
                      Kernel::max_rows,
                      sharded};
  });
}

void build_histograms(Queue& queue, const HistogramInputs& inputs, const Wave& wave,
                      HistogramTerms terms, Span<const GradientPair> pairs,
                      Span<HistogramBin> pool) {
  const Layout& layout = *inputs.table.layout;
  const u64 units = queue.capabilities().compute_units;
  HistogramParams p{.grid = wave.grid(u64{wave.job_bound} * divide_up(layout.total_bins, 1024U),
                                      std::max(8 * units, u64{wave.trees} * wave.job_bound)),
                    .shape = inputs.packed_bins.shape(),
                    .total_bins = layout.total_bins,
                    .sparse_bin_offset = layout.column_bin_offsets.back(),
                    .min_data_in_leaf = inputs.min_data_in_leaf,
                    .terms = terms};
  if (terms != terms_high_words) {
    launch<ClearHistograms>(queue, groups_of(p.grid), p, wave.sizes, wave.jobs, wave.worker_counts,
                            wave.total_counts, pool);
  }
  const u64 parts = wave.row_bound / min_part_rows + wave.job_bound;
  const double rows = double(wave.trees) * wave.row_bound / (wave.job_bound == 1 ? 1 : 2);
  // A long launch is cut between groups, so none of them may have much more than one long part.
  const u64 long_parts = u64{wave.trees} * (wave.row_bound >> 16);
  with_kernel(inputs.variant, [&]<class Kernel>(Kernel) {
    // Four atomic additions, each a few times the cost of a plain one.
    constexpr double operations_per_cell = 24;
    const Cost cost{.operations = operations_per_cell * rows * (p.shape.words * word_columns)};
    const auto column_blocks = divide_up<u64>(p.shape.words, Kernel::row_lanes);
    p.grid = wave.grid(column_blocks * parts,
                       std::max<u64>(8 * resident_groups<Kernel>(queue.capabilities()),
                                     column_blocks * long_parts));
    launch<Kernel>(queue, cost, groups_of(p.grid), p, wave.sizes, wave.scales, wave.jobs,
                   wave.worker_counts, wave.total_counts, inputs.packed_bins.columns(),
                   inputs.packed_bins.words(), inputs.row_index, pairs, pool.as<Atomic>());
  });
  if (p.sparse_bin_offset == p.total_bins) return;
  constexpr u64 tasks_per_part = BuildSparseHistograms::tasks_per_part;
  const double row_entries = double(inputs.table.entries.size()) / inputs.table.rows;
  p.grid = wave.grid(tasks_per_part * parts, std::max(32 * units, tasks_per_part * long_parts));
  launch<BuildSparseHistograms>(queue, Cost{.bytes = 64 * row_entries * rows}, groups_of(p.grid), p,
                                wave.sizes, wave.scales, wave.jobs, wave.worker_counts,
                                wave.total_counts, inputs.table.entry_offsets, inputs.table.entries,
                                inputs.row_index, pairs, pool.as<Atomic>());
}

}  // namespace tanglewood::boost
