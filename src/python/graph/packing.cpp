// A relation as one tensor, which several processes can use where it lies, or one copy can move.
#include <nanobind/stl/array.h>

#include <algorithm>
#include <array>

#include "python/graph/relation.h"

namespace tanglewood::python {
namespace {

using graph::End;
using graph::Relation;

using Pair = std::array<u32, 2>;  // for the sources and the destinations
constexpr End ends[] = {End::src, End::dst};
constexpr u32 reordered = 2;  // among the ends that are `indexed`

/// Each array starts on a 16-byte boundary.
std::size_t padded(std::size_t words) { return (words + 3) / 4 * 4; }

/// Returns the arguments of `relation_over`.
Tuple<TensorResult, u32, Pair, Pair, Pair> flatten_relation(const TorchRelation& self) {
  TorchQueue queue(*self.device);
  const Relation& relation = self.relation;
  std::vector<Span<const u32>> parts{relation.ids(End::src), relation.ids(End::dst)};
  Pair nodes{}, sorted{}, indexed{};
  for (const End end : ends) {
    nodes[int(end)] = relation.num_nodes(end);
    sorted[int(end)] = relation.sorted_by(end);
    if (!relation.has_adjacency(end)) continue;
    const graph::Adjacency& rows = relation.adjacency(queue, end);
    indexed[int(end)] = rows.is_reordered ? reordered : 1;
    parts.insert(parts.end(), {rows.offsets, rows.neighbors, rows.edges});
  }
  std::size_t total = 0;
  for (const auto part : parts) total += padded(part.size());
  const Tensor words = queue.empty({total}, Scalar::int32);
  std::size_t at = 0;
  for (const auto part : parts) {
    graph::export_ids(queue, part,
                      {words.span<u32>().subspan(at, part.size()).buffer(), words.type});
    at += padded(part.size());
  }
  return nb::make_tuple(words.object, relation.num_edges(), nodes, sorted, indexed);
}

/// Neither copies nor checks the ids, so it takes only what `flatten_relation` gave.
TorchRelation relation_over(TensorArg tensor, u32 edges, Pair nodes, Pair sorted, Pair indexed) {
  TorchQueue queue(device_of(tensor));
  const Tensor words = queue.view(tensor);
  std::size_t at = 0;
  const auto take = [&](std::size_t count) {
    const std::size_t first = std::exchange(at, at + padded(count));
    return Array<u32>(words.owner(), words.span<u32>().subspan(first, count));
  };
  const Relation relation{
      nodes[0], nodes[1], take(edges), take(edges), {sorted[0] != 0, sorted[1] != 0}};
  for (const End end : ends) {
    if (indexed[int(end)] == 0) continue;
    relation.set_adjacency(end, {take(nodes[int(end)] + std::size_t{1}), take(edges), take(edges),
                                 indexed[int(end)] == reordered});
  }
  return {relation, &queue.device()};
}

nb::object copy_on(const TorchDevice& target, nb::handle tensor, bool non_blocking = false) {
  return nb::module_::import_("tanglewood._sparse.transfer")
      .attr("moved")(tensor, target.device, nb::arg("non_blocking") = non_blocking);
}

/// For a small relation on the CPU, such as a batch of molecules. Sorting it there and sending all
/// in one copy takes less time than the other device's launches would, and spares it any wait.
TorchRelation moved_with_adjacency(const TorchRelation& self, const TorchDevice& target) {
  std::array<graph::DegreeRange, 2> ranges{};
  TorchQueue here(*self.device);
  for (const End end : ends) {
    self.relation.adjacency(here, end);
    ranges[int(end)] = self.relation.degree_range(here, end);
  }
  const nb::tuple flat = flatten_relation(self);
  // CUDA stages pageable memory before it returns, so the source may be dropped at once.
  const bool staged = target.description.backend == "cuda";
  const nb::object there = copy_on(target, flat[0], staged);
  TorchRelation result = relation_over(there, nb::cast<u32>(flat[1]), nb::cast<Pair>(flat[2]),
                                       nb::cast<Pair>(flat[3]), nb::cast<Pair>(flat[4]));
  for (const End end : ends) result.relation.set_degree_range(end, ranges[int(end)]);
  return result;
}

TorchRelation moved(const TorchRelation& self, DeviceArg device) {
  constexpr u32 small = 1U << 15;
  const TorchDevice& target = torch_device(device);
  if (&target == self.device) return self;
  const Relation& old = self.relation;
  const Pair nodes{old.num_nodes(End::src), old.num_nodes(End::dst)};
  if (self.device->description.capabilities.runs_cpu_loops &&
      std::max({old.num_edges(), nodes[0], nodes[1]}) <= small) {
    return moved_with_adjacency(self, target);
  }
  TorchQueue here(*self.device);
  TorchQueue there(target);
  const auto move = [&](Span<const u32> array) {
    const nb::object ids = ids_tensor(here, array, Scalar::int32);
    here->wait();
    return there.view(copy_on(target, ids)).array<u32>();
  };
  Relation made(nodes[0], nodes[1], move(old.ids(End::src)), move(old.ids(End::dst)), old.order());
  for (const End end : ends) {
    const Array<u32> order = old.row_order(end);
    if (!order.empty()) made = made.with_row_order(there, end, move(order));
  }
  return {made, &target};
}

void define(nb::module_& module) {
  using namespace nb::literals;
  module.def("flatten_relation", &flatten_relation, "relation"_a);
  module.def("relation_over", &relation_over, "words"_a, "num_edges"_a, "num_nodes"_a, "sorted"_a,
             "indexed"_a);
  module.def("moved", &moved, "relation"_a, "device"_a);
}

const Bindings bindings("graph", &define);

}  // namespace
}  // namespace tanglewood::python
