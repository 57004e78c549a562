#pragma once

#include <vector>

#include "boost/learner/records.kernel.h"
#include "runtime/buffer.h"

namespace tanglewood::boost {

/// Jobs that run together, as the host plans them.
struct Wave {
  std::vector<Job> jobs;
  std::vector<Tally> own_tallies;  // zero for a job that partitions
  std::vector<u32> words;          // the sets of bins and of features that the jobs point into
  std::vector<ChildBounds> slot_bounds;

  void clear() {
    jobs.clear();
    own_tallies.clear();
    words.clear();
    slot_bounds.clear();
  }
};

/// A wave on the device.
struct WaveBuffers {
  Span<const Job> jobs;
  Span<Tally> own_tallies;
  Span<Tally> tallies;  // over all workers: the same buffer if there is one
  Span<const u32> words;
  Span<const ChildBounds> slot_bounds;
  Span<f32> bars;  // for each node, a score that its best split surely attains; 0 at first
};

}  // namespace tanglewood::boost
