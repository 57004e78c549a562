#pragma once

#include <vector>

#include "boost/learner/records.kernel.h"
#include "runtime/buffer.h"

namespace tanglewood::boost {

/// A batch of tree nodes that the device processes together, with a job for each.
struct Wave {
  std::vector<Job> jobs;
  std::vector<ChildCounts> worker_counts;  // zero for a job that partitions
  std::vector<u32> bitsets;                // of bins and of features; jobs hold offsets into it
  std::vector<ChildBounds> threshold_bounds;

  void clear() {
    jobs.clear();
    worker_counts.clear();
    bitsets.clear();
    threshold_bounds.clear();
  }
};

/// A wave on the device.
struct WaveBuffers {
  Span<const Job> jobs;
  Span<ChildCounts> worker_counts;
  Span<ChildCounts> total_counts;  // over all workers: the same buffer if there is only one
  Span<const u32> bitsets;
  Span<const ChildBounds> threshold_bounds;
  Span<f32> gain_lower_bounds;  // on the score of each node's best split; 0 at first
};

}  // namespace tanglewood::boost
