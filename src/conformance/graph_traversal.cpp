// Searches, shortest paths, and walks over relations.
#include <algorithm>

#include "conformance/table.h"
#include "graph/sampling/relation_walks.h"
#include "graph/traversal/breadth_first.h"
#include "graph/traversal/breadth_first.kernel.h"
#include "graph/traversal/depth_first.h"
#include "kernel/fill.h"
#include "kernel/random.kernel.h"
#include "kernel/scan.h"
#include "runtime/launch.h"

namespace tanglewood::graph {
namespace {

using Ids = std::vector<u32>;

// Acyclic, with a path, then a hub that has too many edges for one group, and random edges.
const Conformance levels("graph/levels", [](Queue& queue) {
  constexpr u32 size = 700;
  Ids src, dst;
  for (u32 i = 0; i < 9500; ++i) {
    src.push_back(i < 5 ? i : i < 8500 ? 5 : 6 + random_below(random_bits(1, i), size - 7));
    const u32 later = size - 1 - src.back();
    dst.push_back(src.back() + 1 + (i < 5 ? 0 : random_below(random_bits(2, i), later)));
  }
  const Relation graph(size, size, queue.upload(src), queue.upload(dst));
  for (const bool is_topological : {false, true}) {
    Ids missing(size), depths(size), nodes{0}, edges, sizes{1};
    for (const u32 node : dst) missing[node] = is_topological ? missing[node] + 1 : 1;
    for (std::size_t head = 0; head < nodes.size(); ++head) {
      for (u32 edge = 0; edge < src.size(); ++edge) {
        if (src[edge] != nodes[head] || --missing[dst[edge]] != 0) continue;
        nodes.push_back(dst[edge]);
        edges.push_back(edge);
        depths[dst[edge]] = depths[src[edge]] + 1;
        sizes.resize(depths[dst[edge]] + 1);
        ++sizes.back();
      }
    }
    const Levels found = is_topological ? topological(queue, graph)
                                        : breadth_first(queue, graph, queue.upload(Ids{0}));
    expect_equal("nodes", queue.download(found.nodes), nodes);
    expect_equal("edges", queue.download(found.edges), edges);
    expect_equal("sizes", found.sizes, sizes);
  }
});

// A CPU's searches never come to this step. Nodes 0 and 1 are the frontier, and are claimed.
const Conformance frontier("graph/wide frontier", [](Queue& queue) {
  const auto reached = queue.upload(Ids{3, 1, 2, 3});
  const auto claims = queue.upload(Ids{~0U, ~0U, 0, 0});
  const auto won = queue.allocate<u32>(4);
  for (const u32 pass : {0U, 1U}) {
    launch<ClaimFrontier>(queue, {4, 0, 0, pass}, reached, claims.as<Atomic>(), Span<Atomic>(),
                          won);
  }
  const auto progress = queue.allocate<SearchProgress>(1);
  const auto nodes = zeros<u32>(queue, 4), vias = zeros<u32>(queue, 4);
  const auto parents = zeros<u32>(queue, 4), depths = zeros<u32>(queue, 4);
  launch<AppendFrontier>(queue, {5, {0, 2, 0, 1}}, queue.upload(Ids{0, 0, 1, 1}), reached,
                         queue.upload(Ids{5, 6, 7, 8}), exclusive_sums(queue, won), progress, nodes,
                         vias, parents, depths);
  expect_equal("progress", queue.download(progress.as<u32>()), Ids{2, 4, 4, 0});
  expect_equal("nodes", queue.download(nodes), Ids{0, 0, 3, 2});
  expect_equal("edges", queue.download(vias), Ids{0, 0, 5, 7});
  expect_equal("parents", queue.download(parents), Ids{0, 0, 0, 1});
});

/// 0 and 1 lead to each other, both lead to 2, and that to 3. Node 4 is alone.
Relation small_graph(Queue& queue) {
  return {5, 5, queue.upload(Ids{0, 1, 1, 0, 2}), queue.upload(Ids{1, 0, 2, 2, 3})};
}

const Conformance paths("graph/shortest paths", [](Queue& queue) {
  const auto distances = queue.allocate<i64>(10);
  const auto edges = queue.allocate<i64>(20);
  const u32 longest =
      shortest_paths(queue, small_graph(queue), queue.upload(Ids{1, 2}), distances, edges);
  expect_equal("longest", Ids{longest}, Ids{2});
  expect_equal("distances", queue.download(distances),
               std::vector<i64>{1, 0, 1, 2, -1, -1, -1, 0, 1, -1});
  std::vector<i64> expected(20, -1);
  expected[0] = 1;
  expected[4] = expected[6] = 2;
  expected[7] = expected[16] = 4;
  expect_equal("paths", queue.download(edges), expected);
});

const Conformance depth("graph/depth first", [](Queue& queue) {
  const Steps steps = depth_first(queue, small_graph(queue), queue.upload(Ids{0, 2}), {true, true});
  expect_equal("edges", steps.edges, Ids{0, 4, 1, 4, 2, 4, 4, 2, 0, 3});
  expect_equal("labels", steps.labels, Ids{0, 0, 2, 1, 0, 0, 1, 1, 1, 2});
  expect_equal("sizes", steps.sizes, Ids{2, 2, 1, 1, 1, 1, 1, 1});
});

const Conformance relation_walks("graph/relation walks", [](Queue& queue) {
  const Relation graph = small_graph(queue);
  const auto check = [&]<class Id>(Values weights, const RelationWalkOptions& options,
                                   const std::vector<Id>& expected) {
    const Scalar type = sizeof(Id) == 4 ? Scalar::int32 : Scalar::int64;
    std::vector<Id> starts(expected.size());
    for (std::size_t i = 0; i < starts.size(); i += 5) starts[i] = expected[i];
    const auto traces = queue.upload(starts);
    walk_relations(queue, std::vector<WalkStep>(4, {&graph, weights}), options,
                   {traces.buffer(), type}, {});
    expect_equal("traces", queue.download(traces), expected);
  };
  const auto weights = queue.upload(std::vector<f64>{1e-300, 0, 1e300, -1, 2});
  check({weights.buffer(), Scalar::float64}, {},
        std::vector<i32>{0, 1, 2, 3, -1, 4, -1, -1, -1, -1});
  const auto mask = queue.upload(std::vector<u8>{1, 1, 1, 0, 1});
  const auto restarts = queue.upload(std::vector<f32>{0, 0, 0, 1});
  check({mask.buffer(), Scalar::boolean}, {3, restarts, 1e-12}, std::vector<i64>{0, 1, 0, 1, -1});
  check({}, {}, std::vector<i32>{2, 3, -1, -1, -1});
  // The CPU's walks: the point is that every device draws the same.
  check({}, {3, {}, 0.25, 2}, std::vector<i64>{0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 2, 3, -1, -1});
});

}  // namespace
}  // namespace tanglewood::graph
