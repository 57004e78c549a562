#include "boost/learner/histogram.h"

#include <algorithm>

#include "boost/learner/histogram_cpu.h"

namespace tanglewood::boost {
namespace {

using WideSum = SumColumns<32, 1024>;
using PortableSum = SumColumns<8, 256>;

bool sums_wide(const Queue& queue, const Tiles& tiles) {
  return tiles.shape().words > 1 && can_run<WideSum>(queue);
}

/// Parts are long enough to repay clearing and merging their bins, and many enough to keep the
/// device busy to the end.
u32 part_rows(const Queue& queue, const Tiles& tiles, u64 rows) {
  const u32 words = std::max(tiles.shape().words, 1U);
  if (queue.capabilities().runs_cpu_loops) {
    const u32 threads = queue.workers().size();
    const u32 parts = threads == 1 ? 1 : divide_up(3 * threads, divide_up(words, 4U));
    return u32(std::clamp<u64>(2 * rows / (2 * parts - 1) + 1, 4096, 1U << 31));
  }
  const bool wide = sums_wide(queue, tiles);
  const u64 groups = u64{queue.capabilities().compute_units} * (wide ? 1 : 6);
  const u64 even_share = rows * (wide ? divide_up(words, 4U) : words) / groups;
  // One round of groups for small work, and up to four for large.
  const u64 length = std::max(even_share / 4, std::min<u64>(even_share + even_share / 8, 4096));
  return u32(std::clamp<u64>(length, 1024, WideSum::most_rows));
}

}  // namespace

HistogramPlan plan_histograms(const Queue& queue, const Tiles& tiles, std::span<Job> jobs,
                              bool sharded) {
  u64 likely_rows = 0;
  for (const Job& job : jobs) {
    if (job.work == work_root) likely_rows += job.rows;
    if (job.work == work_expand) likely_rows += job.rows / 3;
  }
  HistogramPlan plan{part_rows(queue, tiles, likely_rows), 0, false};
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
  const auto sum_columns = [&]<class Kernel>(Kernel) {
    const auto slabs = divide_up<u64>(summing.shape.words, Kernel::row_lanes);
    launch<Kernel>(queue, slabs * plan.parts, summing, wave.jobs, wave.own_tallies, wave.tallies,
                   inputs.tiles.columns(), inputs.tiles.words(), inputs.order, inputs.pairs,
                   pool.as<Atomic>());
  };
  sums_wide(queue, inputs.tiles) ? sum_columns(WideSum{}) : sum_columns(PortableSum{});
  if (has_entries) {
    launch<SumEntries>(queue, u64{SumEntries::groups_to_part} * plan.parts, summing, wave.jobs,
                       wave.own_tallies, wave.tallies, inputs.table.entry_offsets,
                       inputs.table.entries, inputs.order, inputs.pairs, pool.as<Atomic>());
  }
}

}  // namespace tanglewood::boost
