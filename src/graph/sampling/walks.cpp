#include "graph/sampling/walks.h"

#include <algorithm>

#include "graph/error.h"
#include "graph/sampling/walks.kernel.h"
#include "kernel/fill.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

WalkBias::WalkBias(double p, double q) {
  if (!(p > 0 && q > 0)) fail<GraphError>("p and q must be positive, not ", p, " and ", q);
  // Beyond this a ratio changes no draw, and its square is still a normal float32.
  const auto weight_of = [](double x) { return std::clamp(1 / x, 1e-18, 1e18); };
  const double back = weight_of(p);
  const double away = weight_of(q);
  const double most = std::max({back, 1.0, away});
  of_back = f32(back / most);
  of_near = f32(1 / most);
  of_away = f32(away / most);
  is_biased = back != 1 || away != 1;
}

void take_walks(Queue& queue, Span<const i64> offsets, Span<const i64> neighbors,
                Span<const i64> starts, const WalkOptions& options, Span<i64> nodes,
                Span<i64> edges) {
  if (offsets.empty()) fail<GraphError>("the row offsets cannot be empty");
  const WalkBias bias(options.p, options.q);
  const auto count = i64(offsets.size() - 1);
  const auto faults = zeros<u32>(queue, 1);
  const Cost cost{.bytes = double(nodes.size()) * (bias.is_biased ? 2048 : 128)};
  launch<TakeWalks>(
      queue, cost,
      {starts.size(), options.seed, count, i64(neighbors.size()), options.steps,
       options.rows_are_sorted, bias.is_biased, bias.of_back, bias.of_near, bias.of_away},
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
