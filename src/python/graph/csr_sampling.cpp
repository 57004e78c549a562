// Walks and matchings over a CSR that the caller holds as tensors.
#include "graph/sampling/matching.h"
#include "graph/sampling/walks.h"
#include "python/graph/relation.h"

namespace tanglewood::python {
namespace {

/// `weights` may be None.
TensorResult match_greedily(TensorArg offsets, TensorArg neighbors, TensorArg weights, u64 seed) {
  TorchQueue queue(device_of(offsets));
  const auto clusters = graph::match_greedily(queue, queue.view(offsets), queue.view(neighbors),
                                              queue.view(weights), seed);
  return ids_tensor(queue, clusters, Scalar::int64);
}

Tuple<TensorResult, TensorResult> take_walks(TensorArg offsets, TensorArg neighbors,
                                             TensorArg starts, i64 steps, double p, double q,
                                             bool rows_are_sorted, u64 seed) {
  TorchQueue queue(device_of(offsets));
  const std::array given{queue.view(offsets), queue.view(neighbors), queue.view(starts)};
  for (const Tensor& ids : given) {
    if (ids.type != Scalar::int64)
      fail<graph::GraphError>("expected int64, not ", name_of(ids.type));
  }
  const u32 length = graph::checked_count(steps, "steps");
  const Tensor nodes = queue.empty({given[2].size(), std::size_t{length} + 1}, Scalar::int64);
  const Tensor edges = queue.empty({given[2].size(), length}, Scalar::int64);
  graph::take_walks(queue, given[0].span<i64>(), given[1].span<i64>(), given[2].span<i64>(),
                    {length, p, q, rows_are_sorted, seed}, nodes.span<i64>(), edges.span<i64>());
  return nb::make_tuple(nodes.object, edges.object);
}

void define(nb::module_& module) {
  using namespace nb::literals;
  module.def("match_greedily", &match_greedily, "offsets"_a, "neighbors"_a, "weights"_a.none(),
             "seed"_a);
  module.def("take_walks", &take_walks, "offsets"_a, "neighbors"_a, "starts"_a, "steps"_a, "p"_a,
             "q"_a, "rows_are_sorted"_a, "seed"_a);
}

const Bindings bindings("graph", &define);

}  // namespace
}  // namespace tanglewood::python
