// Products of sparse matrices.
#include "graph/ops/product/product.h"

#include "kernel/fill.h"
#include "python/graph/relation.h"

namespace tanglewood::python {
namespace {

using Self = const TorchRelation&;

const TorchDevice& common_device(Self one, Self other) {
  if (one.device != other.device) fail<graph::GraphError>("the matrices are on different devices");
  return *one.device;
}

/// Without the factors' values, the product's are empty.
Tuple<TorchRelation, TensorResult> sparse_product(Self lhs, TensorArg lhs_values, Self rhs,
                                                  TensorArg rhs_values) {
  TorchQueue queue(common_device(lhs, rhs));
  const Tensor left = queue.view(lhs_values);
  const Tensor right = queue.view(rhs_values);
  const auto [relation, values] =
      graph::sparse_product(queue, {lhs.relation, left}, {rhs.relation, right});
  const Tensor out = queue.empty({values.size() / bytes_of(left.type)}, left.type);
  copy<std::byte>(queue, values, out.span<std::byte>());
  return nb::make_tuple(TorchRelation{relation, lhs.device}, out.object);
}

TensorResult masked_product(Self mask, Self lhs, TensorArg lhs_values, Self rhs,
                            TensorArg rhs_values) {
  common_device(mask, lhs);
  TorchQueue queue(common_device(lhs, rhs));
  const Tensor left = queue.view(lhs_values);
  const Tensor right = queue.view(rhs_values);
  const Tensor out = queue.empty({mask.relation.num_edges()}, left.type);
  graph::masked_product(queue, mask.relation, {lhs.relation, left}, {rhs.relation, right}, out);
  return out.object;
}

void define(nb::module_& module) {
  using namespace nb::literals;
  module.def("sparse_product", &sparse_product, "lhs"_a, "lhs_values"_a.none(), "rhs"_a,
             "rhs_values"_a.none());
  module.def("masked_product", &masked_product, "mask"_a, "lhs"_a, "lhs_values"_a, "rhs"_a,
             "rhs_values"_a);
}

const Bindings bindings("graph", &define);

}  // namespace
}  // namespace tanglewood::python
