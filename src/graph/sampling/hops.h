// Samples the subgraph within some hops of seed nodes, on the host, from CSR arrays that the caller
// keeps. The work is in proportion to the sample, so those arrays are neither copied nor scanned:
// each value is checked as it is read. A seed gives the same sample on any number of threads.
#pragma once

#include <optional>
#include <vector>

#include "kernel/dialect.kernel.h"
#include "runtime/thread_pool.h"

namespace tanglewood::graph {

/// Borrowed numbers of one of two widths.
template <class Narrow, class Wide>
struct HostVector {
  const void* data = nullptr;
  std::size_t size = 0;
  bool wide = true;

  Wide operator[](std::size_t i) const {
    return wide ? static_cast<const Wide*>(data)[i] : static_cast<const Narrow*>(data)[i];
  }
  void prefetch(std::size_t i) const {
    __builtin_prefetch(static_cast<const char*>(data) + i * (wide ? sizeof(Wide) : sizeof(Narrow)));
  }
};

using HostIntegers = HostVector<i32, i64>;
using HostWeights = HostVector<f32, f64>;

/// The edges of one type. An edge's id is its position in `neighbors`.
struct HopEdges {
  u32 row_type = 0;
  u32 neighbor_type = 0;
  HostIntegers offsets;
  HostIntegers neighbors;
  /// For each hop. A negative one takes every edge.
  std::vector<i64> fanouts;
  /// A time for each edge, or for each node of `neighbor_type`; each row must ascend by it. An edge
  /// that is later than its seed is never drawn.
  std::optional<HostIntegers> edge_times;
  std::optional<HostIntegers> neighbor_times;
  /// Edges of weight 0 are drawn only without replacement, once the others have run out.
  std::optional<HostWeights> weights;
};

struct HopSeeds {
  u32 type = 0;
  HostIntegers nodes;
  std::optional<HostIntegers> times;
};

struct HopOptions {
  u64 seed = 0;
  bool replace = false;
  /// Each seed has a subgraph of its own, which shares no nodes. Times need this.
  bool disjoint = false;
  /// Where there are times, only the latest edges may be drawn, as many as the fan-out.
  bool latest = false;
};

/// In the order in which they were reached, so the seeds come first.
struct SampledNodes {
  std::vector<i64> ids;
  /// If disjoint, the position of each one's seed among all seeds.
  std::vector<i64> seeds;
  /// The number of seeds, and then of the nodes that each hop added.
  std::vector<i64> counts;
};

/// The ends are positions in `SampledNodes`, and `rows` ascends.
struct SampledEdges {
  std::vector<i64> rows;
  std::vector<i64> neighbors;
  std::vector<i64> ids;
  std::vector<i64> counts;  // for each hop
};

/// For each type.
struct HopSample {
  std::vector<SampledNodes> nodes;
  std::vector<SampledEdges> edges;
};

/// Each hop draws edges from the rows of the nodes that the hop before it added.
HopSample sample_hops(const ThreadPool& threads, u32 num_node_types,
                      const std::vector<HopEdges>& edges, const std::vector<HopSeeds>& seeds,
                      const HopOptions& options);

}  // namespace tanglewood::graph
