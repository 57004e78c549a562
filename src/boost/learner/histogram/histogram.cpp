#include "boost/learner/histogram/histogram.h"

#include <algorithm>

#include "boost/learner/histogram/histogram.cpu.h"

namespace tanglewood::boost {
namespace {

/// Returns `body(Kernel{})`.
auto with_kernel(HistogramVariant variant, const auto& body) {
  if (variant == HistogramVariant::columns_32) return body(SumColumns<32, 1024>{});
  if (variant == HistogramVariant::columns_16) return body(SumColumns<16, 1024>{});
  if (variant == HistogramVariant::columns_8) return body(SumColumns<8, 1024>{});
  return body(SumColumns<8, 256>{});
}

/// The widest that the device can run and the table can fill more than half of.
HistogramVariant variant_for(const Queue& queue, u32 words) {
  using enum HistogramVariant;
  if (words > 2 && can_run(queue, columns_32)) return columns_32;
  if (words > 1 && can_run(queue, columns_16)) return columns_16;
  return can_run(queue, columns_8) ? columns_8 : portable;
}

/// Parts are long enough to repay clearing and merging their bins, and many enough to keep the
/// device busy to the end.
u32 part_rows(const Queue& queue, HistogramVariant variant, u32 words, u64 rows) {
  if (queue.capabilities().runs_cpu_loops) {
    const u32 threads = queue.thread_pool().size();
    const u32 parts = threads == 1 ? 1 : divide_up(3 * threads, divide_up(words, 4U));
    return u32(std::clamp<u64>(2 * rows / (2 * parts - 1) + 1, 4096, 1U << 31));
  }
  return with_kernel(variant, [&]<class Kernel>(Kernel) {
    const Capabilities& device = queue.capabilities();
    // No more than 1,536 threads of a unit are counted on: their registers allow no more.
    const u64 resident = std::clamp<u64>(device.unit_local_bytes / sizeof(typename Kernel::Shared),
                                         1, 1536 / Kernel::group_size);
    const u64 even_share =
        rows * divide_up<u32>(words, Kernel::row_lanes) / (device.compute_units * resident);
    // One round of groups for small work, and up to four for large.
    const u64 length = std::max(even_share / 4, std::min<u64>(even_share + even_share / 8, 4096));
    return u32(std::clamp<u64>(length, 1024, Kernel::most_rows));
  });
}

}  // namespace

bool can_run(const Queue& queue, HistogramVariant variant) {
  return with_kernel(variant,
                     [&]<class Kernel>(Kernel) { return tanglewood::can_run<Kernel>(queue); });
}

HistogramPlan plan_histograms(const Queue& queue, const Tiles& tiles, std::span<Job> jobs,
                              bool sharded) {
  u64 likely_rows = 0;
  for (const Job& job : jobs) {
    if (job.work == work_root) likely_rows += job.rows;
    if (job.work == work_expand) likely_rows += job.rows / 3;
  }
  const u32 words = std::max(tiles.shape().words, 1U);
  const HistogramVariant variant = variant_for(queue, words);
  HistogramPlan plan{variant, part_rows(queue, variant, words, likely_rows), 0, false, likely_rows};
  for (Job& job : jobs) {
    job.first_part = plan.parts;
    if (job.work != work_root && job.work != work_expand) continue;
    const u32 most_rows = job.work == work_root || sharded ? job.rows : job.rows / 2;
    plan.parts += std::max(divide_up(most_rows, plan.part_rows), 1U);
    plan.has_shared_jobs |= most_rows > plan.part_rows;
  }
  return plan;
}

void sum_histograms(Queue& queue, const HistogramInputs& inputs, const WaveBuffers& wave,
                    const HistogramPlan& plan, Span<Bin> pool) {
  if (plan.parts == 0) return;
  const Layout& layout = *inputs.table.layout;
  const Summing summing{.shape = inputs.tiles.shape(),
                        .jobs = u32(wave.jobs.size()),
                        .slots = layout.slots,
                        .first_entry_slot = layout.column_slots.back(),
                        .part_rows = plan.part_rows,
                        .least_in_leaf = inputs.least_in_leaf,
                        .constant_hessian = inputs.constant_hessian};
  const bool has_entries = summing.first_entry_slot < summing.slots;
  if (plan.has_shared_jobs || has_entries) {
    const auto blocks = divide_up<u64>(summing.slots, ClearHistograms::block);
    launch<ClearHistograms>(queue, blocks * summing.jobs, summing, wave.jobs, wave.own_tallies,
                            wave.tallies, pool);
  }
  // Four atomic additions, each a few times the cost of a plain one.
  constexpr double operations_per_cell = 24;
  const double cells = double(plan.likely_rows * summing.shape.words * word_columns);
  with_kernel(plan.variant, [&]<class Kernel>(Kernel) {
    const auto slabs = divide_up<u64>(summing.shape.words, Kernel::row_lanes);
    const Cost cost{.operations = operations_per_cell * cells};
    launch<Kernel>(queue, cost, slabs * plan.parts, summing, wave.jobs, wave.own_tallies,
                   wave.tallies, inputs.tiles.columns(), inputs.tiles.words(), inputs.order,
                   inputs.pairs, pool.as<Atomic>());
  });
  if (has_entries) {
    const double row_entries = double(inputs.table.entries.size()) / inputs.table.rows;
    launch<SumEntries>(queue, Cost{.bytes = 64 * row_entries * double(plan.likely_rows)},
                       u64{SumEntries::groups_to_part} * plan.parts, summing, wave.jobs,
                       wave.own_tallies, wave.tallies, inputs.table.entry_offsets,
                       inputs.table.entries, inputs.order, inputs.pairs, pool.as<Atomic>());
  }
}

}  // namespace tanglewood::boost
