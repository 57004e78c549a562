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

/// The widest that the device can run and the table can fill more than half of.
HistogramVariant variant_for(const Queue& queue, u32 words) {
  using enum HistogramVariant;
  if (words > 2 && can_run(queue, columns_32)) return columns_32;
  if (words > 1 && can_run(queue, columns_16)) return columns_16;
  return can_run(queue, columns_8) ? columns_8 : portable;
}

/// Parts are long enough to amortise clearing and merging their bins, and numerous enough to keep
/// the device busy to the end.
u32 part_rows(const Queue& queue, HistogramVariant variant, u32 words, u64 rows) {
  if (queue.capabilities().runs_cpu_loops) {
    const u32 threads = queue.thread_pool().size();
    const u32 parts = threads == 1 ? 1 : divide_up(3 * threads, divide_up(words, 4U));
    return u32(std::clamp<u64>(2 * rows / (2 * parts - 1) + 1, 4096, 1U << 31));
  }
  return with_kernel(variant, [&]<class Kernel>(Kernel) {
    const Capabilities& device = queue.capabilities();
    // Registers limit a compute unit to 1,536 resident threads.
    const u64 resident = std::clamp<u64>(device.unit_local_bytes / sizeof(typename Kernel::Shared),
                                         1, 1536 / Kernel::group_size);
    const u64 even_share =
        rows * divide_up<u32>(words, Kernel::row_lanes) / (device.compute_units * resident);
    // One round of groups for small work, and up to four for large.
    const u64 length = std::max(even_share / 4, std::min<u64>(even_share + even_share / 8, 4096));
    return u32(std::clamp<u64>(length, 1024, Kernel::max_rows));
  });
}

}  // namespace

bool can_run(const Queue& queue, HistogramVariant variant) {
  return with_kernel(variant,
                     [&]<class Kernel>(Kernel) { return tanglewood::can_run<Kernel>(queue); });
}

HistogramPlan plan_histograms(const Queue& queue, const PackedBins& packed_bins,
                              std::span<Job> jobs, bool sharded) {
  u64 expected_rows = 0;
  for (const Job& job : jobs) {
    if (job.kind == job_root) expected_rows += job.rows;
    if (job.kind == job_expand) expected_rows += job.rows / 3;
  }
  const u32 words = std::max(packed_bins.shape().words, 1U);
  const HistogramVariant variant = variant_for(queue, words);
  HistogramPlan plan{variant, part_rows(queue, variant, words, expected_rows), 0, false,
                     expected_rows};
  for (Job& job : jobs) {
    job.first_part = plan.parts;
    if (job.kind != job_root && job.kind != job_expand) continue;
    const u32 max_rows = job.kind == job_root || sharded ? job.rows : job.rows / 2;
    plan.parts += std::max(divide_up(max_rows, plan.part_rows), 1U);
    plan.has_multipart_jobs |= max_rows > plan.part_rows;
  }
  return plan;
}

void build_histograms(Queue& queue, const HistogramInputs& inputs, const WaveBuffers& wave,
                      const HistogramPlan& plan, Span<HistogramBin> pool) {
  if (plan.parts == 0) return;
  const Layout& layout = *inputs.table.layout;
  const HistogramParams params{.shape = inputs.packed_bins.shape(),
                               .jobs = u32(wave.jobs.size()),
                               .total_bins = layout.total_bins,
                               .sparse_bin_offset = layout.column_bin_offsets.back(),
                               .part_rows = plan.part_rows,
                               .min_data_in_leaf = inputs.min_data_in_leaf,
                               .constant_hessian = inputs.constant_hessian,
                               .shift = inputs.shift};
  const bool has_entries = params.sparse_bin_offset < params.total_bins;
  if (inputs.shift == 0 && (plan.has_multipart_jobs || has_entries)) {
    const auto blocks = divide_up<u64>(params.total_bins, ClearHistograms::block);
    launch<ClearHistograms>(queue, blocks * params.jobs, params, wave.jobs, wave.worker_counts,
                            wave.total_counts, pool);
  }
  // Four atomic additions, each a few times the cost of a plain one.
  constexpr double operations_per_cell = 24;
  const double cells = double(plan.expected_rows * params.shape.words * word_columns);
  with_kernel(plan.variant, [&]<class Kernel>(Kernel) {
    const auto column_blocks = divide_up<u64>(params.shape.words, Kernel::row_lanes);
    const Cost cost{.operations = operations_per_cell * cells};
    launch<Kernel>(queue, cost, column_blocks * plan.parts, params, wave.jobs, wave.worker_counts,
                   wave.total_counts, inputs.packed_bins.columns(), inputs.packed_bins.words(),
                   inputs.row_index, inputs.pairs, pool.as<Atomic>());
  });
  if (has_entries) {
    const double row_entries = double(inputs.table.entries.size()) / inputs.table.rows;
    launch<BuildSparseHistograms>(
        queue, Cost{.bytes = 64 * row_entries * double(plan.expected_rows)},
        u64{BuildSparseHistograms::groups_per_part} * plan.parts, params, wave.jobs,
        wave.worker_counts, wave.total_counts, inputs.table.entry_offsets, inputs.table.entries,
        inputs.row_index, inputs.pairs, pool.as<Atomic>());
  }
}

}  // namespace tanglewood::boost
