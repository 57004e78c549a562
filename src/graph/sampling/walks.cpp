#include "graph/sampling/walks.h"

#include <algorithm>

#include "graph/error.h"
#include "graph/sampling/walks.kernel.h"
#include "kernel/fill.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

void take_walks(Queue& queue, Span<const i64> offsets, Span<const i64> neighbors,
                Span<const i64> starts, const WalkOptions& options, Span<i64> nodes,
                Span<i64> edges) {
  if (offsets.empty()) fail<GraphError>("the row offsets cannot be empty");
  if (!(options.p > 0 && options.q > 0)) {
    fail<GraphError>("p and q must be positive, not ", options.p, " and ", options.q);
  }
  // Beyond this a ratio changes no draw, and its square is still a normal float32.
  const auto weight_of = [](double x) { return std::clamp(1 / x, 1e-18, 1e18); };
  const double back = weight_of(options.p);
  const double away = weight_of(options.q);
  const double most = std::max({back, 1.0, away});
  const bool is_biased = back != 1 || away != 1;
  const auto count = i64(offsets.size() - 1);
  const auto faults = zeros<u32>(queue, 1);
  const Cost cost{.bytes = double(nodes.size()) * (is_biased ? 2048 : 128)};
  launch<TakeWalks>(
      queue, cost,
      {starts.size(), options.seed, count, i64(neighbors.size()), options.steps,
       options.rows_are_sorted, is_biased, f32(back / most), f32(1 / most), f32(away / most)},
      offsets, neighbors, starts, nodes, edges, faults.as<Atomic>());
  const u32 found = queue.download(faults)[0];
  if ((found & TakeWalks::bad_node) != 0) {
    fail<GraphError>("a walk met an invalid node id: it must be at least 0 and less than ", count);
  }
  if (found != 0) {
    fail<GraphError>("the row offsets must be sorted, and lie between 0 and ", neighbors.size());
  }
}

}  // namespace tanglewood::graph
