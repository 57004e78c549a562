#pragma once

#include <algorithm>
#include <vector>

#include "boost/learner/records.kernel.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

/// A batch of tree nodes that the device processes together, with a job for each.
struct Wave {
  u32 trees;
  u32 max_jobs;   // the room for each tree in the buffers
  u32 job_bound;  // on the jobs of one tree in this wave
  u32 row_bound;  // on the rows of those jobs
  bool may_partition;
  bool may_build;  // histograms
  Span<const WaveSize> sizes;
  Span<const TreeScale> scales;
  Span<const Job> jobs;
  Span<ChildCounts> worker_counts;  // zero for a job that partitions
  Span<ChildCounts> total_counts;   // over all workers: the same buffer if there is only one
  Span<const u32> bitsets;          // of bins and of features; jobs hold offsets into it
  Span<const ChildBounds> threshold_bounds;
  Span<f32> gain_lower_bounds;  // on the score of each node's best split; 0 at first

  /// How far into `jobs` and the counts this wave can reach.
  [[nodiscard]] u32 job_extent() const { return (trees - 1) * max_jobs + job_bound; }

  /// A group for each task of each tree, but no more than about `limit` in all.
  [[nodiscard]] Grid grid(u64 tasks, u64 limit = ~0U) const {
    return {trees, max_jobs, u32(std::min(tasks, divide_up<u64>(limit, trees))), 0};
  }
};

/// What the device has planned for a wave, on the host.
struct PlannedJobs {
  /// It waits, and makes the copies `also` in the same wait.
  PlannedJobs(Queue& queue, const Wave& wave, std::vector<Readback> also = {})
      : sizes(wave.trees), jobs(wave.job_extent()) {
    also.emplace_back(wave.sizes.subspan(0, sizes.size()), sizes.data());
    also.emplace_back(wave.jobs.subspan(0, jobs.size()), jobs.data());
    queue.read_all(also);
  }

  std::vector<WaveSize> sizes;
  std::vector<Job> jobs;
};

inline u64 groups_of(Grid grid) { return u64{grid.trees} * grid.groups; }

/// For CPU loops: calls `use(tree, job)` with the index of each job of a wave.
void for_each_job(Grid grid, const WaveSize* sizes, const auto& use) {
  for (u32 tree = 0; tree < grid.trees; ++tree) {
    for (u32 job = 0; job < sizes[tree].jobs; ++job) use(tree, tree * grid.max_jobs + job);
  }
}

inline std::vector<u32> jobs_of(Grid grid, const WaveSize* sizes) {
  std::vector<u32> jobs;
  for_each_job(grid, sizes, [&](u32, u32 job) { jobs.push_back(job); });
  return jobs;
}

}  // namespace tanglewood::boost
