// Sorting, grouping and searching ids. torch has such ops, but on `mps` some versions lack them,
// narrow their integers or run them on the CPU.
#include "graph/structure/renumber.h"
#include "graph/structure/unique.h"
#include "python/graph/relation.h"
#include "runtime/counters.h"

namespace tanglewood::python {
namespace {

using graph::End;
using graph::Relation;

graph::ImportedIds any_ids(TorchQueue& queue, const Tensor& ids) {
  return graph::import_ids(queue, ids, graph::max_count, "id");
}

u32 id_bound(TensorArg tensor) {
  TorchQueue queue(device_of(tensor));
  return any_ids(queue, queue.view(tensor)).bound;
}

TensorResult ascending_order(TensorArg tensor) {
  TorchQueue queue(device_of(tensor));
  const Tensor given = queue.view(tensor);
  const auto found = any_ids(queue, given);
  return ids_tensor(queue, sort_pairs(queue, found.ids, {}, found.bound).values, given.type);
}

Tuple<TensorResult, TensorResult> distinct_ids(TensorArg tensor) {
  TorchQueue queue(device_of(tensor));
  const Tensor given = queue.view(tensor);
  const auto found = any_ids(queue, given);
  const auto [firsts, places, order] = graph::unique_ids(queue, found.ids, found.bound);
  return nb::make_tuple(ids_tensor(queue, graph::gather(queue, found.ids, firsts), given.type),
                        ids_tensor(queue, places, given.type));
}

/// The relation without parallel edges, and a relation from each old edge to its new one.
Tuple<TorchRelation, TorchRelation> distinct_edges(const TorchRelation& self) {
  TorchQueue queue(*self.device);
  const Relation& old = self.relation;
  const auto [firsts, places, order] = graph::unique_edges(queue, old);
  const auto kept = [&, &edges = firsts](End end) {
    return graph::gather(queue, old.ids(end), edges);
  };
  const Relation simple(old.num_nodes(End::src), old.num_nodes(End::dst), kept(End::src),
                        kept(End::dst), {.sorted_by_src = true});
  const Relation merging(old.num_edges(), simple.num_edges(), graph::iota(queue, old.num_edges()),
                         places, {.sorted_by_src = true});
  return nb::make_tuple(TorchRelation{simple, self.device}, TorchRelation{merging, self.device});
}

TensorResult edges_by_ends(const TorchRelation& self, DtypeArg dtype) {
  TorchQueue queue(*self.device);
  return ids_tensor(queue, self.relation.sorted_by_ends(queue).values, scalar_of(dtype));
}

TensorResult inverted_places(TensorArg tensor, i64 bound, bool in_range) {
  TorchQueue queue(device_of(tensor));
  const u32 count = graph::checked_count(bound, "ids");
  const Tensor places = queue.empty({count}, Scalar::int32);
  graph::inverted_first_positions(
      queue, checked_ids(queue, tensor, count, "node or edge", in_range), places.span<u32>());
  return places.object;
}

/// `flags` are int32, and 0 or 1.
TensorResult where_set(TensorArg flags, DtypeArg dtype) {
  TorchQueue queue(device_of(flags));
  const Tensor given = queue.view(flags);
  return ids_tensor(queue, graph::nonzero(queue, given.span<const u32>()), scalar_of(dtype));
}

/// For a wait that torch makes on our behalf.
void count_wait(DeviceArg device, u64 bytes_to_host) {
  const Device& waited = torch_device(device).description;
  if (waited.capabilities.runs_cpu_loops) return;
  Counters& counters = counters_of(waited.backend);
  ++counters.waits;
  counters.bytes_to_host += bytes_to_host;
}

void define(nb::module_& module) {
  using namespace nb::literals;
  module.def("id_bound", &id_bound, "ids"_a);
  module.def("ascending_order", &ascending_order, "ids"_a);
  module.def("distinct_ids", &distinct_ids, "ids"_a);
  module.def("distinct_edges", &distinct_edges, "relation"_a);
  module.def("edges_by_ends", &edges_by_ends, "relation"_a, "dtype"_a);
  module.def("inverted_places", &inverted_places, "ids"_a, "bound"_a, "in_range"_a = false);
  module.def("where_set", &where_set, "flags"_a, "dtype"_a);
  module.def("count_wait", &count_wait, "device"_a, "bytes_to_host"_a);
}

const Bindings bindings("graph", &define);

}  // namespace
}  // namespace tanglewood::python
