// Rows in groups, as a relation with an edge from each row to its group.
#include <nanobind/stl/optional.h>

#include "graph/ops/fold/fold.h"
#include "python/graph/call.h"

namespace tanglewood::python {
namespace {

/// Without `num_groups`, the last group is the largest that `index` names.
TorchRelation groups_of(TensorArg index, std::optional<i64> num_groups) {
  TorchQueue queue(device_of(index));
  const u32 bound = graph::checked_count(num_groups.value_or(graph::max_count), "groups");
  const auto groups = graph::import_ids(queue, queue.view(index), bound, "index");
  const auto rows = u32(groups.ids.size());
  return {{rows,
           num_groups ? bound : groups.bound,
           graph::iota(queue, rows),
           groups.ids,
           {.sorted_by_src = true, .sorted_by_dst = groups.sorted}},
          &queue.device()};
}

/// The index in ascending order, and the int64 position that each entry had.
Tuple<TensorResult, TensorResult> sort_index(TensorArg index) {
  TorchQueue queue(device_of(index));
  const Tensor given = queue.view(index);
  const auto found = graph::import_ids(queue, given, graph::max_count, "index");
  const SortedPairs sorted = found.sorted
                                 ? SortedPairs{found.ids, graph::iota(queue, found.ids.size())}
                                 : sort_pairs(queue, found.ids, {}, found.bound);
  return nb::make_tuple(ids_tensor(queue, sorted.keys, given.type),
                        ids_tensor(queue, sorted.values, Scalar::int64));
}

Tuple<TensorResult, TensorResult> fold_edges(const TorchRelation& self, graph::Fold fold,
                                             TensorArg x) {
  Call call(*self.device);
  const Matrix rows = call.in(x);
  const u32 num_dst = self.relation.num_nodes(graph::End::dst);
  const Matrix out = call.out(num_dst, rows.row_shape(), rows.type);
  const Tensor arg_edges = call.empty(out.tensor.shape, Scalar::int32);
  call.run([&](Queue& queue) {
    graph::fold_edges(queue, self.relation, fold, rows, out, arg_edges.span<u32>());
  });
  return nb::make_tuple(out.object(), arg_edges.object);
}

void define(nb::module_& module) {
  using namespace nb::literals;
  nb::enum_<graph::Fold>(module, "Fold")
      .value("sum", graph::Fold::sum)
      .value("mul", graph::Fold::mul)
      .value("max", graph::Fold::max)
      .value("min", graph::Fold::min);
  module.def("groups_of", &groups_of, "index"_a, "num_groups"_a.none());
  module.def("sort_index", &sort_index, "index"_a);
  module.def("fold_edges", &fold_edges, "relation"_a, "fold"_a, "x"_a);
}

const Bindings bindings("graph", &define);

}  // namespace
}  // namespace tanglewood::python
