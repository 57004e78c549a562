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
using Relations = nb::typed<nb::list, TorchRelation>;
using Ids = std::vector<u32>;

/// One call's queue, with conversions of ids both ways.
struct Call : TorchQueue {
  Call(const TorchDevice& device, nb::handle model)
      : TorchQueue(device), type(scalar_of(model.attr("dtype"))) {}

  Array<u32> nodes(nb::handle tensor, Self self, End end, bool in_range = false) {
    return checked_ids(*this, tensor, self.relation.num_nodes(end), "node", in_range);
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

TorchRelation batch(const Relations& parts) {
  TorchQueue queue(*nb::cast<Self>(parts[0]).device);
  return {graph::batch(queue, unwrap(parts, queue.device())), &queue.device()};
}

TorchRelation join(const Relations& parts, const Ids& first_src, const Ids& first_dst, i64 num_src,
                   i64 num_dst) {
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
TorchRelation segments(const Ids& lengths, DeviceArg device) {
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

TorchRelation select_edges(Self self, TensorArg edges) {
  TorchQueue queue(*self.device);
  const auto ids = checked_ids(queue, edges, self.relation.num_edges(), "edge");
  return {graph::select_edges(queue, self.relation, ids), self.device};
}

TensorResult degrees_at(Self self, std::string_view end_name, TensorArg nodes) {
  Call call(*self.device, nodes);
  const End end = end_named(end_name);
  return call.tensor(graph::degrees_at(call, self.relation, end, call.nodes(nodes, self, end)));
}

template <auto search>
TensorResult between(Self self, TensorArg src, TensorArg dst) {
  Call call(*self.device, src);
  return call.tensor(search(call, self.relation, call.nodes(src, self, End::src),
                            call.nodes(dst, self, End::dst)));
}

Tuple<TorchRelation, TensorResult> sample_edges(Self self, std::string_view end_name,
                                                TensorArg nodes, i64 fanout, bool replace, u64 seed,
                                                TensorArg weights, TensorArg excluded,
                                                bool in_range) {
  Call call(*self.device, nodes);
  const End end = end_named(end_name);
  const Tensor chances = call.view(weights);
  if (chances.type != Scalar::float32) fail<GraphError>("sampling weights must be float32");
  Array<u32> barred;
  if (!excluded.is_none()) {
    barred = checked_ids(call, excluded, self.relation.num_edges(), "edge", in_range);
  }
  const u32 limit = fanout == -1 ? graph::no_id : checked_count(fanout, "neighbours to sample");
  const auto found =
      graph::sample_edges(call, self.relation, end, call.nodes(nodes, self, end, in_range),
                          {limit, replace, seed, chances.span<const f32>(), barred});
  return nb::make_tuple(call.wrap(found.relation), call.tensor(found.edges));
}

Tuple<TensorResult, TensorResult> renumber(TensorArg ids, i64 bound, bool in_range) {
  Call call(device_of(ids), ids);
  const u32 nodes = checked_count(bound, "nodes");
  const auto found = graph::renumber(call, checked_ids(call, ids, nodes, "node", in_range), nodes);
  return nb::make_tuple(call.tensor(found.distinct), call.tensor(found.new_ids));
}

Tuple<Relations, TensorResult> compact_sources(const Relations& relations, TensorArg first,
                                               i64 bound, bool in_range) {
  Call call(device_of(first), first);
  const u32 nodes = checked_count(bound, "nodes");
  const auto found =
      graph::compact_sources(call, unwrap(relations, call.device()),
                             checked_ids(call, first, nodes, "node", in_range), nodes);
  nb::list compact;
  for (const Relation& relation : found.relations) compact.append(call.wrap(relation));
  return nb::make_tuple(compact, call.tensor(found.nodes));
}

/// For each edge, a draw that depends on its node at this end alone.
TensorResult random_by_node(Self self, std::string_view end, i64 bound, u64 seed) {
  TorchQueue queue(*self.device);
  const auto drawn =
      graph::random_ids(queue, self.relation.num_edges(), checked_count(bound, "ids"), seed,
                        self.relation.ids(end_named(end)));
  return ids_tensor(queue, drawn, Scalar::int32);
}

TensorResult random_ids(i64 count, i64 bound, u64 seed, TensorArg model) {
  Call call(device_of(model), model);
  return call.tensor(
      graph::random_ids(call, checked_count(count, "draws"), checked_count(bound, "nodes"), seed));
}

void define(nb::module_& module) {
  using namespace nb::literals;
  module.def("batch", &batch, "parts"_a);
  module.def("join", &join, "parts"_a, "first_src"_a, "first_dst"_a, "num_src"_a, "num_dst"_a);
  module.def("segments", &segments, "lengths"_a, "device"_a);
  module.def("with_self_loops", &with_self_loops, "relation"_a);
  module.def("select_edges", &select_edges, "relation"_a, "edges"_a);
  module.def("degrees_at", &degrees_at, "relation"_a, "end"_a, "nodes"_a);
  module.def("first_edges", &between<graph::first_edges>, "relation"_a, "src"_a, "dst"_a);
  module.def("edges_between", &between<graph::edges_between>, "relation"_a, "src"_a, "dst"_a);
  module.def("sample_edges", &sample_edges, "relation"_a, "end"_a, "nodes"_a, "fanout"_a = -1,
             "replace"_a = false, "seed"_a = 0, "weights"_a = nb::none(), "excluded"_a = nb::none(),
             "in_range"_a = false);
  module.def("renumber", &renumber, "ids"_a, "bound"_a, "in_range"_a = false);
  module.def("compact_sources", &compact_sources, "relations"_a, "first"_a, "bound"_a,
             "in_range"_a = false);
  module.def("random_by_node", &random_by_node, "relation"_a, "end"_a, "bound"_a, "seed"_a);
  module.def("random_ids", &random_ids, "count"_a, "bound"_a, "seed"_a, "prototype"_a);
}

const Bindings bindings("graph", &define);

}  // namespace
}  // namespace tanglewood::python
