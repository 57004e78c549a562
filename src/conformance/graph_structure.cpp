// Queries, joins, renumbering and sampling.
#include <algorithm>
#include <numeric>

#include "conformance/table.h"
#include "graph/sampling/sampling.h"
#include "graph/structure/join.h"
#include "graph/structure/renumber.h"
#include "graph/structure/unique.h"
#include "kernel/random.kernel.h"

namespace tanglewood::graph {
namespace {

using Ids = std::vector<u32>;

Relation small_graph(Queue& queue) {
  return {6, 6, queue.upload(Ids{3, 0, 2, 0, 1, 0, 4}), queue.upload(Ids{1, 1, 2, 3, 0, 1, 0})};
}

const Conformance queries("graph/queries", [](Queue& queue) {
  const Relation graph = small_graph(queue);
  const auto [found, edges] = edges_at(queue, graph, End::dst, queue.upload(Ids{1, 5, 0}));
  expect_equal("edges", queue.download(edges), Ids{0, 1, 5, 4, 6});
  expect_equal("sources", queue.download(found.ids(End::src)), Ids{3, 0, 0, 1, 4});
  expect_equal("positions", queue.download(found.ids(End::dst)), Ids{0, 0, 0, 2, 2});
  const auto first = first_edges(queue, graph, queue.upload(Ids{0, 5}), queue.upload(Ids{1, 0}));
  expect_equal("first edges", queue.download(first), Ids{1, no_id});
});

const Conformance joins("graph/batch", [](Queue& queue) {
  const Relation graph = small_graph(queue);
  const Relation lone(1, 1, {}, {});
  std::vector<const Relation*> parts;
  Ids expected;
  u32 nodes = 0;
  for (u32 part = 0; part < 70; ++part) {
    parts.push_back(part % 3 == 0 ? &lone : &graph);
    for (const u32 id : queue.download(parts.back()->ids(End::dst))) expected.push_back(nodes + id);
    nodes += parts.back()->num_nodes(End::dst);
  }
  expect_equal("destinations", queue.download(batch(queue, parts).ids(End::dst)), expected);
});

const Conformance renumbering("graph/renumber", [](Queue& queue) {
  Ids ids(900);
  Ids distinct;
  Ids new_ids;
  for (u32 i = 0; i < ids.size(); ++i) {
    ids[i] = random_below(random_bits(1, i), 400);
    new_ids.push_back(u32(std::ranges::find(distinct, ids[i]) - distinct.begin()));
    if (new_ids.back() == distinct.size()) distinct.push_back(ids[i]);
  }
  const Renumbered found = renumber(queue, queue.upload(ids), 400);
  expect_equal("distinct", queue.download(found.distinct), distinct);
  expect_equal("new ids", queue.download(found.new_ids), new_ids);
});

const Conformance grouping("graph/distinct", [](Queue& queue) {
  constexpr u32 last = max_count - 1;
  const auto src = queue.upload(Ids{last, 5, last, last - 1, 5, last});
  const auto dst = queue.upload(Ids{last, 1, 0, last, 1, last});
  const Unique ids = unique_ids(queue, src, max_count);
  expect_equal("first ids", queue.download(ids.firsts), Ids{1, 3, 0});
  expect_equal("groups of ids", queue.download(ids.inverse), Ids{2, 0, 2, 1, 0, 2});
  const Unique edges = unique_edges(queue, {max_count, max_count, src, dst});
  expect_equal("first edges", queue.download(edges.firsts), Ids{1, 3, 2, 0});
  expect_equal("groups of edges", queue.download(edges.inverse), Ids{3, 0, 2, 1, 0, 3});
  const auto ones = nonzero(queue, queue.upload(Ids{0, 1, 1, 0, 0, 1}));
  expect_equal("ones", queue.download(ones), Ids{1, 2, 5});
});

// The expected edges are the CPU's: the point is that every device draws the same.
const Conformance sampling("graph/sampling", [](Queue& queue) {
  Ids ids(40);
  std::iota(ids.begin(), ids.end(), 0);
  const Relation star(40, 2, queue.upload(ids), queue.upload(Ids(40, 1)));
  const auto nodes = queue.upload(Ids{1, 0, 1});
  const auto weights = queue.upload(std::vector<f32>(ids.begin(), ids.end()));
  const auto excluded = queue.upload(Ids{39, 7, 38});
  const auto check = [&](const char* what, const SampleOptions& options, const Ids& expected) {
    const FoundEdges found = sample_edges(queue, star, End::dst, nodes, options);
    expect_equal(what, queue.download(found.edges), expected);
    expect_equal(what, queue.download(found.relation.ids(End::src)), expected);
  };
  check("uniform", {3, false, 7}, {27, 36, 21, 21, 4, 39});
  check("with replacement", {3, true, 7}, {29, 37, 21, 22, 4, 21});
  check("with exclusions", {3, false, 7, {}, excluded}, {10, 27, 34, 5, 9, 18});
  check("by weight", {3, false, 7, weights, excluded}, {27, 32, 36, 12, 27, 28});

  for (u32 i = 0; i < ids.size(); ++i) ids[i] = random_below(random_bits(scramble(7), i), 1000);
  expect_equal("ids", queue.download(random_ids(queue, 40, 1000, 7)), ids);
});

}  // namespace
}  // namespace tanglewood::graph
