// How training shares out a GPU's memory. The plan affects speed and never the model.
#pragma once

#include "boost/data/binned_table.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

struct Parameters;

/// As it starts, it holds nothing back.
struct MemoryPlan {
  u32 max_trees = ~0U;  // that share waves
  u32 max_jobs = ~0U;   // of one tree in a wave
  /// The histograms of one tree, allocated at once. With 0 the pool grows on demand.
  u32 histograms = 0;
  /// How many words of each row the packed copy may take, or 0 for all of them.
  u32 packed_words = 0;
  // The `window_bytes` of the tables, or 0 for those whose codes are on the device.
  u64 training_window = 0;
  u64 validation_window = 0;

  bool operator==(const MemoryPlan&) const = default;
};

/// What a plan must find room for.
struct MemoryDemand {
  const Layout& layout;
  u64 rows;
  u64 rows_elsewhere;
  u32 outputs;
  bool is_sharded;
  u64 validation_rows;
  /// All that is neither the learner's nor a table's codes.
  u64 other_bytes;
};

/// The bytes that trees may take in order to share waves: so few that many fits at once leave most
/// of the device to their tables.
u64 room_for_sharing(const Queue& queue);

/// How many of these trees share their waves. Sharing saves launches and fills a GPU, but each tree
/// needs its own gradients and histograms, and sums the features that any of the others has
/// sampled.
u32 trees_that_share(const Queue& queue, const Parameters& parameters, const Layout& layout,
                     u32 rows, u32 trees);

/// The fastest plan within `memory_budget`. Throws OutOfMemory, with the need, if there is none.
MemoryPlan plan_memory(const Queue& queue, const Parameters& parameters,
                       const MemoryDemand& demand);

}  // namespace tanglewood::boost
