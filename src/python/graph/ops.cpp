// The kernels of message passing, on tensors. `tanglewood._sparse.ops` gives them gradients.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "graph/ops/attention/attention.h"
#include "graph/ops/sddmm/sddmm_dot.h"
#include "graph/ops/sddmm/sddmm_elementwise.h"
#include "graph/ops/softmax/softmax.h"
#include "graph/ops/spmm/spmm_generic.h"
#include "graph/ops/spmm/spmm_sum.h"
#include "graph/ops/typed/typed.h"
#include "python/graph/call.h"

namespace tanglewood::python {
namespace {

using graph::Binary;
using graph::Divisor;
using graph::End;
using graph::GraphError;
using graph::Reducer;
using graph::Target;
using Self = const TorchRelation&;

u32 destinations(Self self) { return self.relation.num_nodes(End::dst); }

TensorResult spmm_sum(Self self, TensorArg features, Target target, TensorArg edge_weights,
                      Divisor src_divisor, Divisor dst_divisor, TensorArg row_bias) {
  Call call(*self.device);
  const Matrix x = call.in(features);
  const Matrix weights = call.in(edge_weights);
  const Matrix bias = call.as_one_row(row_bias);
  const Matrix out = call.out(destinations(self), x.row_shape(), x.type);
  const graph::SumOptions options{target, weights, nullptr, src_divisor, dst_divisor, bias};
  call.run([&](Queue& queue) { graph::spmm_sum(queue, self.relation, x, options, out); });
  return out.object();
}

TensorResult sddmm_dot(Self self, TensorArg src_features, TensorArg dst_features,
                       const Shape& shape) {
  Call call(*self.device);
  const Matrix src = call.in(src_features);
  const Matrix dst = call.in(dst_features);
  const Matrix out = call.out(self.relation.num_edges(), shape, src.type);
  call.run([&](Queue& queue) { graph::sddmm_dot(queue, self.relation, src, dst, out); });
  return out.object();
}

TensorResult sddmm_elementwise(Self self, Binary op, TensorArg lhs, Target lhs_target,
                               u32 lhs_repeat, TensorArg rhs, Target rhs_target, u32 rhs_repeat,
                               const Shape& shape) {
  Call call(*self.device);
  const Matrix left = call.in(lhs);
  const Matrix right = call.in(rhs);
  const Matrix out = call.out(self.relation.num_edges(), shape, left.type);
  call.run([&](Queue& queue) {
    graph::sddmm_elementwise(queue, self.relation, op, {left, lhs_target, lhs_repeat},
                             {right, rhs_target, rhs_repeat}, out);
  });
  return out.object();
}

/// Returns the results, and for a maximum or a minimum the edge that gave each.
Tuple<TensorResult, std::optional<TensorResult>> spmm_generic(Self self, Binary op, Reducer reducer,
                                                              Divisor divisor, TensorArg lhs,
                                                              Target lhs_target, u32 lhs_repeat,
                                                              TensorArg rhs, Target rhs_target,
                                                              u32 rhs_repeat, const Shape& shape,
                                                              TensorArg only_edges) {
  Call call(*self.device);
  const Matrix left = call.in(lhs);
  const Matrix right = call.in(rhs);
  const Tensor mask = call.view(only_edges);
  const Matrix out = call.out(destinations(self), shape, left.type);
  const Tensor arg_edges =
      reducer == Reducer::sum ? Tensor{} : call.empty(out.tensor.shape, Scalar::int32);
  const graph::Reduction how{reducer, divisor, arg_edges.span<u32>(), mask.span<const u32>()};
  call.run([&](Queue& queue) {
    graph::spmm_generic(queue, self.relation, op, {left, lhs_target, lhs_repeat},
                        {right, rhs_target, rhs_repeat}, how, out);
  });
  return nb::make_tuple(out.object(), reducer == Reducer::sum ? nb::none() : arg_edges.object);
}

/// Of the edges' scores; or, given `own_scores`, of the sources' and the destinations'.
TensorResult softmax_stats(Self self, TensorArg given, TensorArg own_scores, double slope) {
  Call call(*self.device);
  const Matrix scores = call.in(given);
  const Matrix own = call.in(own_scores);
  const Matrix out =
      call.out(destinations(self), {scores.width, graph::softmax_stats_width}, scores.type);
  call.run([&, attends = !own_scores.is_none()](Queue& queue) {
    if (attends) return graph::softmax_stats(queue, self.relation, scores, own, slope, out);
    graph::softmax_stats(queue, self.relation, scores, out);
  });
  return out.object();
}

TensorResult edge_softmax(Self self, TensorArg given, TensorArg found) {
  Call call(*self.device);
  const Matrix scores = call.in(given);
  const Matrix rows = call.in(found);
  const Matrix out = call.like(scores);
  call.run([&](Queue& queue) { graph::edge_softmax(queue, self.relation, scores, rows, out); });
  return out.object();
}

/// It keeps alive the tensors that the kernels' view points into.
struct Attention : graph::Attention {
  Attention(Call& call, TensorArg given, TensorArg found, double negative_slope, double chance,
            TensorArg drawn)
      : scores(call.in(given)), rows(call.in(found)), word(call.view(drawn)) {
    static_cast<graph::Attention&>(*this) = {scores, rows, negative_slope, chance,
                                             word.span<const u64>()};
  }
  Matrix scores;
  Matrix rows;
  Tensor word;
};

TensorResult attention(Self self, TensorArg src_scores, TensorArg stats, double slope,
                       double dropout, TensorArg seed, TensorArg features, TensorArg row_bias) {
  Call call(*self.device);
  const Attention weights(call, src_scores, stats, slope, dropout, seed);
  const Matrix x = call.in(features);
  const Matrix bias = call.as_one_row(row_bias);
  const Matrix out = call.out(destinations(self), x.row_shape(), x.type);
  call.run([&](Queue& queue) {
    graph::spmm_sum(queue, self.relation, x, {.attention = &weights, .bias = bias}, out);
  });
  return out.object();
}

Tuple<TensorResult, TensorResult, TensorResult> attention_backward(Self self, TensorArg src_scores,
                                                                   TensorArg stats, double slope,
                                                                   double dropout, TensorArg seed,
                                                                   TensorArg features,
                                                                   TensorArg of_sums) {
  Call call(*self.device);
  const Attention weights(call, src_scores, stats, slope, dropout, seed);
  const Matrix x = call.in(features);
  const Matrix gradient = call.in(of_sums);
  const Matrix of_x = call.like(x);
  const Matrix of_src = call.like(weights.scores);
  const Matrix of_dst = call.out(destinations(self), of_src.row_shape(), of_src.type);
  call.run([&](Queue& queue) {
    graph::attention_backward(queue, self.relation, weights, x, gradient, {of_x, of_src, of_dst});
  });
  return nb::make_tuple(of_x.object(), of_src.object(), of_dst.object());
}

TensorResult draw_dropout(TensorArg model, double dropout, TensorArg seed) {
  Call call(device_of(model));
  const Tensor word = call.view(seed);
  const Matrix out = call.like(call.in(model));
  graph::draw_dropout(call, dropout, word.span<const u64>(), out);
  return out.object();
}

struct TorchTypedEdges {
  graph::TypedEdges edges;
  Array<u32> types;  // as they were given, for the cache to compare
  const TorchDevice* device;
};

void group_by_type(TorchTypedEdges* self, const TorchRelation* relation, TensorArg types,
                   i64 count) {
  TorchQueue queue(relation ? *relation->device : device_of(types));
  const u32 bound = graph::checked_count(count, "types");
  const Array<u32> ids = checked_ids(queue, types, bound, "type");
  new (self) TorchTypedEdges{
      {queue, relation ? &relation->relation : nullptr, ids, bound}, ids, &queue.device()};
}

bool has_types(const TorchTypedEdges& self, TensorArg types) {
  Call queue(*self.device);
  return same_ids(queue, self.types, types);
}

TensorResult typed_product(const TorchTypedEdges& self, TensorArg features, TensorArg weights) {
  Call call(*self.device);
  const Matrix x = call.in(features);
  const Matrix matrices = call.in(weights);
  const Shape each = matrices.row_shape();
  if (each.size() != 3) fail<GraphError>("matrices have the shape (types, blocks, in, out)");
  const graph::TypedShape shape{u32(each[0]), u32(each[1]), u32(each[2])};
  const Matrix out = call.out(self.edges.src.size(), {each[0] * each[2]}, x.type);
  call.run([&](Queue& queue) { graph::typed_product(queue, self.edges, shape, x, matrices, out); });
  return out.object();
}

TensorResult typed_outer_sum(const TorchTypedEdges& self, TensorArg src_features,
                             TensorArg dst_features, TensorArg norm, u32 blocks) {
  Call call(*self.device);
  const Matrix x = call.in(src_features);
  const Matrix y = call.in(dst_features);
  const Matrix scales = call.in(norm);
  if (blocks == 0) fail<GraphError>("a matrix needs at least one block");
  const graph::TypedShape shape{blocks, x.width / blocks, y.width / blocks};
  const Matrix out =
      call.out(self.edges.num_types(), {blocks, shape.inputs, shape.outputs}, x.type);
  call.run(
      [&](Queue& queue) { graph::typed_outer_sum(queue, self.edges, shape, x, y, scales, out); });
  return out.object();
}

void define(nb::module_& module) {
  using namespace nb::literals;
  nb::enum_<Target>(module, "Target")
      .value("u", Target::src)
      .value("v", Target::dst)
      .value("e", Target::edge);
  nb::enum_<Binary>(module, "Binary")
      .value("copy", Binary::copy)
      .value("add", Binary::add)
      .value("sub", Binary::sub)
      .value("mul", Binary::mul)
      .value("div", Binary::div);
  nb::enum_<Reducer>(module, "Reducer")
      .value("sum", Reducer::sum)
      .value("max", Reducer::max)
      .value("min", Reducer::min);
  nb::enum_<Divisor>(module, "Divisor")
      .value("one", Divisor::one)
      .value("root", Divisor::root_of_degree)
      .value("degree", Divisor::degree);

  module.def(
      "has_float64",
      [](DeviceArg device) { return torch_device(device).description.capabilities.has_f64; },
      "device"_a);
  module.def("spmm_sum", &spmm_sum, "relation"_a, "x"_a, "target"_a, "weight"_a.none(),
             "src_divisor"_a, "dst_divisor"_a, "bias"_a.none());
  module.def("sddmm_dot", &sddmm_dot, "relation"_a, "src"_a, "dst"_a, "shape"_a);
  module.def("sddmm_elementwise", &sddmm_elementwise, "relation"_a, "op"_a, "lhs"_a, "lhs_target"_a,
             "lhs_repeat"_a, "rhs"_a.none(), "rhs_target"_a, "rhs_repeat"_a, "shape"_a);
  module.def("spmm_generic", &spmm_generic, "relation"_a, "op"_a, "reducer"_a, "divisor"_a, "lhs"_a,
             "lhs_target"_a, "lhs_repeat"_a, "rhs"_a.none(), "rhs_target"_a, "rhs_repeat"_a,
             "shape"_a, "only_edges"_a.none());
  module.def("softmax_stats", &softmax_stats, "relation"_a, "scores"_a, "dst_scores"_a.none(),
             "slope"_a);
  module.def("edge_softmax", &edge_softmax, "relation"_a, "scores"_a, "stats"_a);
  module.attr("softmax_stats_width") = graph::softmax_stats_width;
  module.def("attention", &attention, "relation"_a, "src_scores"_a, "stats"_a, "slope"_a,
             "dropout"_a, "seed"_a.none(), "x"_a, "bias"_a.none());
  module.def("attention_backward", &attention_backward, "relation"_a, "src_scores"_a, "stats"_a,
             "slope"_a, "dropout"_a, "seed"_a.none(), "x"_a, "gradient"_a);
  module.def("draw_dropout", &draw_dropout, "prototype"_a, "dropout"_a, "seed"_a);
  nb::class_<TorchTypedEdges>(module, "TypedEdges")
      .def("__init__", &group_by_type, "relation"_a.none(), "types"_a, "num_types"_a)
      .def("has_types", &has_types, "types"_a)
      .def("reversed",
           [](const TorchTypedEdges& self) {
             return TorchTypedEdges{self.edges.reversed(), self.types, self.device};
           })
      .def("product", &typed_product, "x"_a, "matrices"_a)
      .def("outer_sum", &typed_outer_sum, "x"_a, "y"_a, "norm"_a.none(), "blocks"_a);
}

const Bindings bindings("graph", &define);

}  // namespace
}  // namespace tanglewood::python
