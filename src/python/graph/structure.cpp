// Queries, joins, renumbering and sampling. Ids come back with the type of the ids passed in.
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <numeric>

#include "graph/sampling/sampling.h"
#include "graph/structure/join.h"
#include "graph/structure/renumber.h"
#include "python/graph/relation.h"

namespace tanglewood::python {
namespace {

using graph::checked_count;
using graph::End;
using graph::GraphError;
using graph::Relation;
using Self = const TorchRelation&;

/// One call's queue, with conversions of ids both ways.
struct Call : TorchQueue {
  Call(const TorchDevice& device, nb::handle model)
      : TorchQueue(device), type(scalar_of(model.attr("dtype"))) {}

  Array<u32> nodes(nb::handle tensor, Self self, End end) {
    return checked_ids(*this, tensor, self.relation.num_nodes(end), "node");
  }
  nb::object tensor(Span<const u32> ids) { return ids_tensor(*this, ids, type); }
  TorchRelation wrap(const Relation& relation) { return {relation, &device()}; }

  Scalar type;
};

/// The relations of a list, which keeps them alive.
std::vector<const Relation*> unwrap(const nb::list& list, const TorchDevice& device) {
  std::vector<const Relation*> relations;
  for (const nb::handle item : list) {
    Self part = nb::cast<Self>(item);
    if (part.device != &device) fail<GraphError>("the graphs are on different devices");
    relations.push_back(&part.relation);
  }
  return relations;
}

TorchRelation batch(const nb::list& parts) {
  TorchQueue queue(*nb::cast<Self>(parts[0]).device);
  return {graph::batch(queue, unwrap(parts, queue.device())), &queue.device()};
}

TorchRelation join(const nb::list& parts, const std::vector<u32>& first_src,
                   const std::vector<u32>& first_dst, i64 num_src, i64 num_dst) {
  TorchQueue queue(*nb::cast<Self>(parts[0]).device);
  std::vector<graph::ShiftedRelation> placed;
  for (const Relation* part : unwrap(parts, queue.device())) {
    placed.push_back({part, first_src.at(placed.size()), first_dst.at(placed.size())});
  }
  return {
      graph::join(queue, placed, checked_count(num_src, "nodes"), checked_count(num_dst, "nodes")),
      &queue.device()};
}

/// The lengths are known on the host, so nothing is read back. Their upload is only queued.
TorchRelation segments(const std::vector<u32>& lengths, nb::handle device) {
  TorchQueue queue(torch_device(device));
  const u32 total = checked_count(std::accumulate(lengths.begin(), lengths.end(), i64{0}), "rows");
  const Relation made = Relation::of_segments(queue, queue->upload(lengths), total);
  if (!lengths.empty()) {
    const auto [least, most] = std::ranges::minmax(lengths);
    made.set_degree_range(End::dst, {least, most});
  }
  return {made, &queue.device()};
}

TorchRelation with_self_loops(Self self) {
  return {graph::with_self_loops(TorchQueue(*self.device), self.relation), self.device};
}

TorchRelation select_edges(Self self, nb::handle edges) {
  TorchQueue queue(*self.device);
  const auto ids = checked_ids(queue, edges, self.relation.num_edges(), "edge");
  return {graph::select_edges(queue, self.relation, ids), self.device};
}

nb::object degrees_at(Self self, std::string_view end_name, nb::handle nodes) {
  Call call(*self.device, nodes);
  const End end = end_named(end_name);
  return call.tensor(graph::degrees_at(call, self.relation, end, call.nodes(nodes, self, end)));
}

template <auto search>
nb::object between(Self self, nb::handle src, nb::handle dst) {
  Call call(*self.device, src);
  return call.tensor(search(call, self.relation, call.nodes(src, self, End::src),
                            call.nodes(dst, self, End::dst)));
}

nb::tuple sample_edges(Self self, std::string_view end_name, nb::handle nodes, i64 fanout,
                       bool replace, u64 seed, nb::handle weights, nb::handle excluded) {
  Call call(*self.device, nodes);
  const End end = end_named(end_name);
  const Tensor chances = call.view(weights);
  if (chances.type != Scalar::float32) fail<GraphError>("sampling weights must be float32");
  Array<u32> barred;
  if (!excluded.is_none()) barred = checked_ids(call, excluded, self.relation.num_edges(), "edge");
  const u32 limit = fanout == -1 ? graph::no_id : checked_count(fanout, "neighbours to sample");
  const auto found = graph::sample_edges(call, self.relation, end, call.nodes(nodes, self, end),
                                         {limit, replace, seed, chances.span<const f32>(), barred});
  return nb::make_tuple(call.wrap(found.relation), call.tensor(found.edges));
}

nb::tuple renumber(nb::handle ids, i64 bound) {
  Call call(device_of(ids), ids);
  const u32 nodes = checked_count(bound, "nodes");
  const auto found = graph::renumber(call, checked_ids(call, ids, nodes, "node"), nodes);
  return nb::make_tuple(call.tensor(found.distinct), call.tensor(found.new_ids));
}

nb::tuple compact_sources(const nb::list& relations, nb::handle first, i64 bound) {
  Call call(device_of(first), first);
  const u32 nodes = checked_count(bound, "nodes");
  const auto found = graph::compact_sources(call, unwrap(relations, call.device()),
                                            checked_ids(call, first, nodes, "node"), nodes);
  nb::list compact;
  for (const Relation& relation : found.relations) compact.append(call.wrap(relation));
  return nb::make_tuple(compact, call.tensor(found.nodes));
}

/// Read through the queue, so that `counters()` shows a search that works on the host.
nb::tuple adjacency_lists(Self self, std::string_view end) {
  TorchQueue queue(*self.device);
  const auto& [offsets, neighbors, edges] = self.relation.adjacency(queue, end_named(end));
  return nb::make_tuple(queue->download(offsets), queue->download(neighbors),
                        queue->download(edges));
}

nb::object random_ids(i64 count, i64 bound, u64 seed, nb::handle model) {
  Call call(device_of(model), model);
  return call.tensor(
      graph::random_ids(call, checked_count(count, "draws"), checked_count(bound, "nodes"), seed));
}

void define(nb::module_& module) {
  module.def("batch", &batch);
  module.def("join", &join);
  module.def("segments", &segments);
  module.def("with_self_loops", &with_self_loops);
  module.def("select_edges", &select_edges);
  module.def("degrees_at", &degrees_at);
  module.def("first_edges", &between<graph::first_edges>);
  module.def("edges_between", &between<graph::edges_between>);
  module.def("sample_edges", &sample_edges, nb::arg("relation"), nb::arg("end"), nb::arg("nodes"),
             nb::arg("fanout") = -1, nb::arg("replace") = false, nb::arg("seed") = 0,
             nb::arg("weights") = nb::none(), nb::arg("excluded") = nb::none());
  module.def("renumber", &renumber);
  module.def("compact_sources", &compact_sources);
  module.def("adjacency_lists", &adjacency_lists);
  module.def("random_ids", &random_ids);
}

const Bindings bindings("graph", &define);

}  // namespace
}  // namespace tanglewood::python
