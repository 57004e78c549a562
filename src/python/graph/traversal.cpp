// Searches and walks over relations. Ids come back with the type of the ids passed in.
#include <nanobind/stl/vector.h>

#include "graph/sampling/relation_walks.h"
#include "graph/structure/renumber.h"
#include "graph/traversal/breadth_first.h"
#include "graph/traversal/depth_first.h"
#include "python/graph/relation.h"

namespace tanglewood::python {
namespace {

using graph::End;
using Self = const TorchRelation&;
using Sizes = std::vector<u32>;

Array<u32> nodes_of(TorchQueue& queue, Self self, nb::handle ids) {
  return checked_ids(queue, ids, self.relation.num_nodes(End::src), "node");
}

/// The nodes after the sources, the edge that found each, and the sizes of their levels.
Tuple<TensorResult, TensorResult, Sizes> search_breadth_first(Self self, TensorArg sources) {
  TorchQueue queue(*self.device);
  const Scalar type = scalar_of(sources.attr("dtype"));
  Array<u32> first = nodes_of(queue, self, sources);
  if (first.size() > 1) {
    first = graph::renumber(queue, first, self.relation.num_nodes(End::src)).distinct;
  }
  auto [nodes, edges, sizes] = graph::breadth_first(queue, self.relation, first);
  if (!sizes.empty()) sizes.erase(sizes.begin());
  return nb::make_tuple(ids_tensor(queue, nodes.subspan(first.size(), edges.size()), type),
                        ids_tensor(queue, edges, type), sizes);
}

Tuple<TensorResult, Sizes> topological_order(Self self, DtypeArg dtype) {
  TorchQueue queue(*self.device);
  const graph::Levels found = graph::topological(queue, self.relation);
  return nb::make_tuple(ids_tensor(queue, found.nodes, scalar_of(dtype)), found.sizes);
}

/// The edges, their labels, and the sizes of the steps.
Tuple<TensorResult, TensorResult, Sizes> search_depth_first(Self self, TensorArg sources,
                                                            bool back_edges, bool nontree_edges) {
  TorchQueue queue(*self.device);
  const Scalar type = scalar_of(sources.attr("dtype"));
  const auto [edges, labels, sizes] = graph::depth_first(
      queue, self.relation, nodes_of(queue, self, sources), {back_edges, nontree_edges});
  return nb::make_tuple(ids_tensor(queue, queue->upload(edges), type),
                        ids_tensor(queue, queue->upload(labels), type), sizes);
}

/// The distances, and the paths if they are wanted.
Tuple<TensorResult, TensorResult> shortest_paths(Self self, TensorArg roots, bool with_paths) {
  TorchQueue queue(*self.device);
  const auto from = nodes_of(queue, self, roots);
  const std::size_t nodes = self.relation.num_nodes(End::src);
  const Tensor distances = queue.empty({from.size(), nodes}, Scalar::int64);
  const u32 longest = graph::shortest_paths(queue, self.relation, from, distances.span<i64>());
  const Tensor paths = queue.empty({from.size(), nodes, with_paths ? longest : 0}, Scalar::int64);
  // Searching again costs less than writing the paths, and keeps no queue of the first time.
  if (!paths.empty()) {
    graph::shortest_paths(queue, self.relation, from, distances.span<i64>(), paths.span<i64>());
  }
  return nb::make_tuple(distances.object, paths.object);
}

/// Fills `traces`, whose first column holds valid nodes, and `edges` unless that is None. Each step
/// of `path` is a position in `relations` and in `weights`.
void walk(const nb::typed<nb::list, TorchRelation>& relations, const nb::list& weights,
          const Sizes& path, TensorArg traces, TensorArg edges, TensorArg restarts, double p,
          double q, u64 seed) {
  TorchQueue queue(device_of(traces));
  std::vector<Tensor> views;
  for (const nb::handle own : weights) views.push_back(queue.view(own));
  std::vector<graph::WalkStep> steps;
  for (const u32 i : path) steps.push_back({&nb::cast<Self>(relations[i]).relation, views.at(i)});
  const Tensor chances = queue.view(restarts);
  graph::walk_relations(queue, steps, {seed, chances.span<const f32>(), p, q}, queue.view(traces),
                        queue.view(edges));
}

void define(nb::module_& module) {
  using namespace nb::literals;
  module.def("search_breadth_first", &search_breadth_first, "relation"_a, "sources"_a);
  module.def("topological_order", &topological_order, "relation"_a, "dtype"_a);
  module.def("search_depth_first", &search_depth_first, "relation"_a, "sources"_a, "back_edges"_a,
             "nontree_edges"_a);
  module.def("shortest_paths", &shortest_paths, "relation"_a, "roots"_a, "with_paths"_a);
  module.def("walk", &walk, "relations"_a, "weights"_a, "path"_a, "traces"_a, "edges"_a.none(),
             "restarts"_a.none(), "p"_a, "q"_a, "seed"_a);
}

const Bindings bindings("graph", &define);

}  // namespace
}  // namespace tanglewood::python
