#include "boost/learner/partition/paged.h"

#include <algorithm>
#include <bit>

#include "boost/data/matrix.h"
#include "boost/learner/partition/partition.h"
#include "runtime/launch.h"

namespace tanglewood::boost {
namespace {

/// Gives each predicate on a column that column's place in the result.
std::vector<u32> renumber_columns(std::span<BinPredicate* const> predicates) {
  std::vector<u32> columns;
  for (const BinPredicate* predicate : predicates) {
    if (predicate->column != absent) columns.push_back(predicate->column);
  }
  std::ranges::sort(columns);
  columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
  for (BinPredicate* predicate : predicates) {
    if (predicate->column == absent) continue;
    predicate->column = u32(std::ranges::lower_bound(columns, predicate->column) - columns.begin());
  }
  return columns;
}

const u8* host_column(const BinnedTable& table, u32 column) {
  return host_address(table.host_codes) + u64{column} * table.rows;
}

}  // namespace

bool partition_paged(Queue& queue, const BinnedTable& table, const Wave& wave, Span<u32> row_index,
                     Span<u8> scratch) {
  PlannedJobs planned(queue, wave);
  std::vector<WaveSize>& sizes = planned.sizes;
  std::vector<Job>& jobs = planned.jobs;
  std::vector<BinPredicate*> predicates;
  bool may_build = false;
  for_each_job(wave.grid(0), sizes.data(), [&](u32, u32 job) {
    may_build = may_build || jobs[job].built_histogram != absent;
    if (partitions(jobs[job].kind)) predicates.push_back(&jobs[job].predicate);
  });
  if (predicates.empty() || table.rows == 0) return may_build;
  const std::vector<u32> columns = renumber_columns(predicates);

  const BinnedTable sent{table.layout, table.rows, Array<u8>(nullptr, scratch), table.entry_offsets,
                         table.entries};
  const auto room = u32(scratch.size() / table.rows);
  for (u32 first = 0; first == 0 || first < columns.size(); first += room) {
    for (u32 i = first; i < std::min<u64>(first + room, columns.size()); ++i) {
      queue.write(scratch.subspan(u64{i - first} * table.rows, table.rows),
                  host_column(table, columns[i]));
    }
    // The jobs on other columns get no blocks. Those on sparse features go with the first columns.
    std::vector<Job> turn = jobs;
    for (WaveSize& size : sizes) size.blocks = 0;
    for_each_job(wave.grid(0), sizes.data(), [&](u32 tree, u32 number) {
      Job& job = turn[number];
      u32& column = job.predicate.column;
      job.first_block = sizes[tree].blocks;
      if (column == absent ? first != 0 : column - first >= room) return;
      if (column != absent) column -= first;
      sizes[tree].blocks += blocks_of(job.kind, job.rows);
    });
    const Array<WaveSize> turn_sizes = queue.upload(sizes);
    const Array<Job> turn_jobs = queue.upload(turn);
    Wave part = wave;
    part.sizes = turn_sizes;
    part.jobs = turn_jobs;
    partition(queue, sent, part, row_index);
  }
  return may_build;
}

void assign_paged_leaves(Queue& queue, const BinnedTable& table, std::vector<BinnedSplit> splits,
                         Span<const u32> bitsets, Span<u32> leaves) {
  std::vector<BinPredicate*> predicates;
  predicates.reserve(splits.size());
  for (BinnedSplit& split : splits) predicates.push_back(&split.predicate);
  const std::vector<u32> columns = renumber_columns(predicates);
  const Array<BinnedSplit> device_splits = queue.upload(splits);

  // Of one size for all trees, so that an allocator can use it again.
  const auto window = queue.allocate<u8>(std::max<u64>(table.window_bytes, columns.size()));
  const u64 step = std::min<u64>(window.size() / std::max<u64>(columns.size(), 1), table.rows);
  std::vector<u8> codes(step * columns.size());
  for (u64 first = 0; first < table.rows; first += step) {
    const u64 rows = std::min(step, table.rows - first);
    queue.thread_pool().ranges(columns.size(), 1 + 65536 / rows, [&](u64 begin, u64 end) {
      for (u64 i = begin; i < end; ++i) {
        std::copy_n(host_column(table, columns[i]) + first, rows, codes.data() + i * rows);
      }
    });
    queue.write(window.subspan(0, rows * columns.size()), codes.data());
    const Span<u64> offsets =
        table.entry_offsets.empty() ? Span<u64>() : table.entry_offsets.subspan(first, rows + 1);
    const Cost cost{.bytes = 64 * double(rows * std::bit_width(splits.size() + 1))};
    launch<AssignRowLeaves>(queue, cost, {rows, u32(rows), 0}, Span<const u32>(), device_splits,
                            bitsets, window, offsets, table.entries, leaves.subspan(first, rows));
  }
}

}  // namespace tanglewood::boost
