// Edges and features that stay in host memory, while a GPU reads them across its link.
#include <nanobind/ndarray.h>

#include "graph/ops/cached_rows.h"
#include "graph/structure/on_host.h"
#include "python/graph/relation.h"

namespace tanglewood::python {
namespace {

using graph::End;

/// The relation on another device. `place(array, is_offsets)` gets each of its arrays where it
/// lies, and returns a tensor there with the same int32 values. The adjacencies that are built go
/// along.
TorchRelation placed(const TorchRelation& self, DeviceArg device, const nb::callable& place) {
  if (!self.device->description.capabilities.runs_cpu_loops) {
    fail<graph::GraphError>("expected a graph in host memory");
  }
  TorchQueue here(*self.device);
  TorchQueue there(torch_device(device));
  const auto over = [&](const Array<u32>& ids, bool is_offsets = false) {
    if (ids.empty()) return ids;
    const nb::capsule owner(new Allocation(ids.owner()),
                            [](void* held) noexcept { delete static_cast<Allocation*>(held); });
    const nb::ndarray<nb::numpy, i32> array(graph::on_host(ids).data(), {ids.size()}, owner);
    return there.view(place(array, is_offsets)).array<u32>();
  };
  const graph::Relation& old = self.relation;
  const graph::Relation made(old.num_nodes(End::src), old.num_nodes(End::dst),
                             over(old.ids(End::src)), over(old.ids(End::dst)), old.order());
  for (const End end : {End::src, End::dst}) {
    if (!old.has_adjacency(end)) continue;
    const auto& [offsets, neighbors, edges, is_reordered] = old.adjacency(here, end);
    made.set_adjacency(end, {over(offsets, true), over(neighbors), over(edges), is_reordered});
  }
  return {made, &there.device()};
}

/// All are int32 but `ids`, which must be valid. The table and the cache have two dimensions.
TensorResult gather_cached_rows(TensorArg table, TensorArg cache, TensorArg slots, TensorArg uses,
                                TensorArg ids) {
  TorchQueue queue(device_of(ids));
  const Tensor all = queue.view(table);
  const auto rows = checked_ids(queue, ids, all.shape.at(0), "row", true);
  const Tensor out = queue.empty({rows.size(), all.shape.at(1)}, Scalar::int32);
  graph::gather_cached_rows(queue,
                            {all.span<u32>(), queue.view(cache).span<u32>(),
                             queue.view(slots).span<u32>(), queue.view(uses).span<u32>()},
                            rows, out.span<u32>());
  return out.object;
}

void define(nb::module_& module) {
  using namespace nb::literals;
  module.def("placed", &placed, "relation"_a, "device"_a, "place"_a);
  module.def("gather_cached_rows", &gather_cached_rows, "table"_a, "cache"_a, "slots"_a, "uses"_a,
             "ids"_a);
}

const Bindings bindings("graph", &define);

}  // namespace
}  // namespace tanglewood::python
