// The kernels of message passing, on tensors. `tanglewood._sparse.ops` gives them gradients.
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "graph/ops/attention/attention.h"
#include "graph/ops/sddmm/sddmm_dot.h"
#include "graph/ops/sddmm/sddmm_elementwise.h"
#include "graph/ops/softmax/softmax.h"
#include "graph/ops/spmm/spmm_generic.h"
#include "graph/ops/spmm/spmm_sum.h"
#include "graph/ops/typed/typed.h"
#include "python/graph/relation.h"

namespace tanglewood::python {
namespace {

using graph::Binary;
using graph::Divisor;
using graph::End;
using graph::Features;
using graph::GraphError;
using graph::Reducer;
using graph::Target;
using Self = const TorchRelation&;
using Shape = std::vector<std::size_t>;
using Name = std::string_view;

template <class Enum>
Enum named(Name name, std::initializer_list<Name> names) {
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) fail<GraphError>("'", name, "' is not supported here");
  return Enum(found - names.begin());
}

Target target_named(Name name) { return named<Target>(name, {"u", "v", "e"}); }
Binary op_named(Name name) { return named<Binary>(name, {"copy", "add", "sub", "mul", "div"}); }
Divisor divisor_named(Name name) { return named<Divisor>(name, {"one", "root", "degree"}); }

/// A tensor as a matrix, with all dimensions after the first taken as one.
struct Matrix : Features {
  explicit Matrix(Tensor from) : Features{from}, tensor(std::move(from)) {
    if (!tensor.object.is_valid()) return;
    if (tensor.shape.empty()) fail<GraphError>("features need a first dimension, with their rows");
    rows = tensor.shape[0];
    width = 1;
    for (const std::size_t extent : row_shape()) {
      const i64 values = i64{width} * graph::checked_count(i64(extent), "values in a row");
      width = graph::checked_count(values, "values in a row");
    }
  }

  [[nodiscard]] Shape row_shape() const {
    if (tensor.shape.empty()) fail<GraphError>("expected a tensor of features, not None");
    return {tensor.shape.begin() + 1, tensor.shape.end()};
  }
  [[nodiscard]] const nb::object& object() const { return tensor.object; }

  Tensor tensor;
};

struct Call : TorchQueue {
  using TorchQueue::TorchQueue;

  Matrix in(nb::handle tensor) { return Matrix(view(tensor)); }
  Matrix out(std::size_t rows, Shape shape, Scalar type) {
    shape.insert(shape.begin(), rows);
    return Matrix(empty(std::move(shape), type));
  }
  Matrix like(const Matrix& model) { return out(model.rows, model.row_shape(), model.type); }
  Matrix as_one_row(nb::handle tensor) {
    Tensor values = view(tensor);
    values.shape = {1, values.size()};
    return Matrix(std::move(values));
  }

  /// Other threads may run meanwhile, such as a loader's. On a GPU the work is only queued.
  template <class Work>
  void run(const Work& work) {
    std::optional<nb::gil_scoped_release> released;
    if (device().description.capabilities.runs_cpu_loops) released.emplace();
    work(static_cast<Queue&>(*this));
  }
};

u32 destinations(Self self) { return self.relation.num_nodes(End::dst); }

nb::object spmm_sum(Self self, nb::handle features, Name target, nb::handle edge_weights,
                    Name src_divisor, Name dst_divisor, nb::handle row_bias) {
  Call call(*self.device);
  const Matrix x = call.in(features);
  const Matrix weights = call.in(edge_weights);
  const Matrix bias = call.as_one_row(row_bias);
  const Matrix out = call.out(destinations(self), x.row_shape(), x.type);
  const graph::SumOptions options{
      target_named(target),       weights, nullptr, divisor_named(src_divisor),
      divisor_named(dst_divisor), bias};
  call.run([&](Queue& queue) { graph::spmm_sum(queue, self.relation, x, options, out); });
  return out.object();
}

nb::object sddmm_dot(Self self, nb::handle src_features, nb::handle dst_features,
                     const Shape& shape) {
  Call call(*self.device);
  const Matrix src = call.in(src_features);
  const Matrix dst = call.in(dst_features);
  const Matrix out = call.out(self.relation.num_edges(), shape, src.type);
  call.run([&](Queue& queue) { graph::sddmm_dot(queue, self.relation, src, dst, out); });
  return out.object();
}

/// From a tuple of tensor, target and repeat.
struct Operand : graph::Operand {
  Operand(Call& call, const nb::tuple& parts) : matrix(call.in(parts[0])) {
    features = matrix;
    target = target_named(nb::cast<Name>(parts[1]));
    repeat = nb::cast<u32>(parts[2]);
  }
  Matrix matrix;
};

nb::object sddmm_elementwise(Self self, Name op_name, const nb::tuple& left, const nb::tuple& right,
                             const Shape& shape) {
  Call call(*self.device);
  const Operand lhs(call, left);
  const Operand rhs(call, right);
  const Matrix out = call.out(self.relation.num_edges(), shape, lhs.features.type);
  const Binary op = op_named(op_name);
  call.run(
      [&](Queue& queue) { graph::sddmm_elementwise(queue, self.relation, op, lhs, rhs, out); });
  return out.object();
}

/// Returns the results, and their winners if they are extremes.
nb::tuple spmm_generic(Self self, Name op_name, Name reducer_name, const nb::tuple& left,
                       const nb::tuple& right, const Shape& shape, nb::handle won) {
  Call call(*self.device);
  const Operand lhs(call, left);
  const Operand rhs(call, right);
  const Tensor mask = call.view(won);
  const bool mean = reducer_name == "mean";
  const Reducer reducer = mean ? Reducer::sum : named<Reducer>(reducer_name, {"sum", "max", "min"});
  const Matrix out = call.out(destinations(self), shape, lhs.features.type);
  const Tensor winners =
      reducer == Reducer::sum ? Tensor{} : call.empty(out.tensor.shape, Scalar::int32);
  const graph::Reduction how{reducer, mean ? Divisor::degree : Divisor::one, winners.span<u32>(),
                             mask.span<const u32>()};
  const Binary op = op_named(op_name);
  call.run(
      [&](Queue& queue) { graph::spmm_generic(queue, self.relation, op, lhs, rhs, how, out); });
  return nb::make_tuple(out.object(), reducer == Reducer::sum ? nb::none() : winners.object);
}

/// Of the edges' scores; or, given `own_scores`, of the sources' and the destinations'.
nb::object find_normalisers(Self self, nb::handle given, nb::handle own_scores, double slope) {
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

nb::object normalise_edges(Self self, nb::handle given, nb::handle found) {
  Call call(*self.device);
  const Matrix scores = call.in(given);
  const Matrix rows = call.in(found);
  const Matrix out = call.like(scores);
  call.run([&](Queue& queue) { graph::edge_softmax(queue, self.relation, scores, rows, out); });
  return out.object();
}

/// From a tuple of the sources' scores, the normalisers, the slope, the dropout and its seed.
struct Attention : graph::Attention {
  Attention(Call& call, const nb::tuple& parts)
      : scores(call.in(parts[0])), rows(call.in(parts[1])), word(call.view(parts[4])) {
    static_cast<graph::Attention&>(*this) = {scores, rows, nb::cast<double>(parts[2]),
                                             nb::cast<double>(parts[3]), word.span<const u64>()};
  }
  Matrix scores;
  Matrix rows;
  Tensor word;
};

nb::object attend(Self self, const nb::tuple& parts, nb::handle features, nb::handle row_bias) {
  Call call(*self.device);
  const Attention attention(call, parts);
  const Matrix x = call.in(features);
  const Matrix bias = call.as_one_row(row_bias);
  const Matrix out = call.out(destinations(self), x.row_shape(), x.type);
  call.run([&](Queue& queue) {
    graph::spmm_sum(queue, self.relation, x, {.attention = &attention, .bias = bias}, out);
  });
  return out.object();
}

nb::tuple attend_backward(Self self, const nb::tuple& parts, nb::handle features,
                          nb::handle of_sums) {
  Call call(*self.device);
  const Attention attention(call, parts);
  const Matrix x = call.in(features);
  const Matrix gradient = call.in(of_sums);
  const Matrix of_x = call.like(x);
  const Matrix of_src = call.like(attention.scores);
  const Matrix of_dst = call.out(destinations(self), of_src.row_shape(), of_src.type);
  call.run([&](Queue& queue) {
    graph::attention_backward(queue, self.relation, attention, x, gradient, {of_x, of_src, of_dst});
  });
  return nb::make_tuple(of_x.object(), of_src.object(), of_dst.object());
}

nb::object draw_dropout(nb::handle model, double dropout, nb::handle seed) {
  Call call(device_of(model));
  const Tensor word = call.view(seed);
  const Matrix out = call.like(call.in(model));
  graph::draw_dropout(call, dropout, word.span<const u64>(), out);
  return out.object();
}

struct TorchTypedEdges {
  graph::TypedEdges edges;
  const TorchDevice* device;
};

void group_by_type(TorchTypedEdges* self, const TorchRelation* relation, nb::handle types,
                   i64 count) {
  TorchQueue queue(relation ? *relation->device : device_of(types));
  const u32 bound = graph::checked_count(count, "types");
  new (self) TorchTypedEdges{{queue, relation ? &relation->relation : nullptr,
                              checked_ids(queue, types, bound, "type"), bound},
                             &queue.device()};
}

nb::object typed_product(const TorchTypedEdges& self, nb::handle features, nb::handle weights) {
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

nb::object typed_outer_sum(const TorchTypedEdges& self, nb::handle src_features,
                           nb::handle dst_features, nb::handle norm, u32 blocks) {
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
  const auto given = nb::arg();
  const auto optional = nb::arg().none();
  module.def("spmm_sum", &spmm_sum, given, given, given, optional, given, given, optional);
  module.def("sddmm_dot", &sddmm_dot);
  module.def("sddmm_elementwise", &sddmm_elementwise);
  module.def("spmm_generic", &spmm_generic, given, given, given, given, given, given, optional);
  module.def("find_normalisers", &find_normalisers, given, given, optional, given);
  module.def("normalise_edges", &normalise_edges);
  module.def("attend", &attend, given, given, given, optional);
  module.def("attend_backward", &attend_backward);
  module.def("draw_dropout", &draw_dropout);
  nb::class_<TorchTypedEdges>(module, "TypedEdges")
      .def("__init__", &group_by_type, optional, given, given)
      .def("reversed",
           [](const TorchTypedEdges& self) {
             return TorchTypedEdges{self.edges.reversed(), self.device};
           })
      .def("product", &typed_product)
      .def("outer_sum", &typed_outer_sum, given, given, optional, given);
}

const Bindings bindings("graph", &define);

}  // namespace
}  // namespace tanglewood::python
