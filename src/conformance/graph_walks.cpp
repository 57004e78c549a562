// Random walks and greedy matching.
#include <algorithm>

#include "conformance/table.h"
#include "graph/sampling/matching.h"
#include "graph/sampling/walks.h"

namespace tanglewood::graph {
namespace {

using Ids = std::vector<i64>;

// The triangle 0, 1, 2, with the tail 2, 3, 4. Node 5 has a loop alone, and 6 has no edges.
const Ids offsets{0, 2, 4, 7, 9, 10, 11, 11};
const Ids neighbors{1, 2, 0, 2, 0, 1, 3, 2, 4, 3, 5};

const Conformance matching("graph/matching", [](Queue& queue) {
  const auto rows = queue.upload(offsets);
  const auto columns = queue.upload(neighbors);
  const auto check = [&](const auto& weights, Scalar type) {
    for (u64 seed = 0; seed < 3; ++seed) {
      const auto clusters =
          match_greedily(queue, {rows.buffer(), Scalar::int64}, {columns.buffer(), Scalar::int64},
                         {weights.buffer(), type}, seed);
      expect_equal("clusters", queue.download(clusters), Ids{0, 1, 0, 3, 3, 5, 6});
    }
  };
  // Whatever the order, 0 and 2 prefer each other, as do 3 and 4.
  const std::vector<f32> weights{1, 5, -1, -1, 5, 1, 2, 2, 3, 3, 9};
  check(queue.upload(weights), Scalar::float32);
  if (queue.capabilities().has_f64) {
    check(queue.upload(std::vector<f64>(weights.begin(), weights.end())), Scalar::float64);
  }
});

const Conformance walks("graph/walks", [](Queue& queue) {
  const auto check = [&](const Ids& starts, const WalkOptions& options, const Ids& expected) {
    const auto nodes = queue.allocate<i64>(expected.size());
    const auto edges = queue.allocate<i64>(starts.size() * options.steps);
    take_walks(queue, queue.upload(offsets), queue.upload(neighbors), queue.upload(starts), options,
               nodes, edges);
    expect_equal("nodes", queue.download(nodes), expected);
    Ids taken;
    for (u64 at = 0; at < expected.size(); ++at) {
      if (at % (options.steps + 1) == 0) continue;
      const auto end = neighbors.begin() + offsets[expected[at - 1] + 1];
      const auto edge = std::find(neighbors.begin() + offsets[expected[at - 1]], end, expected[at]);
      taken.push_back(edge == end ? -1 : edge - neighbors.begin());
    }
    expect_equal("edges", queue.download(edges), taken);
  };
  check({4, 5, 6}, {.steps = 3, .p = 1e-12}, {4, 3, 4, 3, 5, 5, 5, 5, 6, 6, 6, 6});
  check({4}, {.steps = 2, .p = 1e15, .q = 1e6}, {4, 3, 2});
  // The CPU's walks: the point is that every device draws the same.
  for (const bool sorted : {false, true}) {
    check({0, 3}, {6, 2, 0.5, sorted, 7}, {0, 2, 1, 0, 2, 1, 2, 3, 4, 3, 2, 1, 2, 3});
  }
});

}  // namespace
}  // namespace tanglewood::graph
