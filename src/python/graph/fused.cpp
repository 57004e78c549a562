// The kernels of fused expressions, on tensors. `tanglewood._sparse.ops.fused` gives them
// gradients.
#include "graph/ops/fused/fused.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "python/graph/call.h"

namespace tanglewood::python {
namespace {

using graph::Expression;
using graph::Opcode;
using graph::Reducer;
using graph::Rows;
using Self = const TorchRelation&;
using Tensors = nb::typed<nb::sequence, TensorArg>;

/// It keeps alive the tensors that the kernels' views point into.
struct Operands {
  Operands(Call& call, const Tensors& tensors, const std::vector<u32>& repeats) {
    for (const nb::handle tensor : tensors) {
      views.push_back({matrices.emplace_back(call.in(tensor)), repeats.at(views.size())});
    }
  }

  std::vector<Matrix> matrices;
  std::vector<graph::FusedOperand> views;
};

TensorResult fused_sddmm(Self self, const Expression& expression, const Tensors& tensors,
                         const std::vector<u32>& repeats, u32 width, const Shape& shape,
                         DtypeArg dtype) {
  Call call(*self.device);
  const Operands operands(call, tensors, repeats);
  const Matrix out = call.out(self.relation.num_edges(), shape, scalar_of(dtype));
  call.run([&](Queue& queue) {
    graph::fused_sddmm(queue, self.relation, {expression, operands.views, width}, out);
  });
  return out.object();
}

/// Returns the results, and for a maximum or a minimum the edge that gave each.
Tuple<TensorResult, std::optional<TensorResult>> fused_spmm(Self self, const Expression& expression,
                                                            const Tensors& tensors,
                                                            const std::vector<u32>& repeats,
                                                            u32 width, const Shape& shape,
                                                            DtypeArg dtype, Reducer reducer,
                                                            graph::Divisor divisor) {
  Call call(*self.device);
  const Operands operands(call, tensors, repeats);
  const Matrix out = call.out(self.relation.num_nodes(graph::End::dst), shape, scalar_of(dtype));
  const Tensor arg_edges =
      reducer == Reducer::sum ? Tensor{} : call.empty(out.tensor.shape, Scalar::int32);
  call.run([&](Queue& queue) {
    graph::fused_spmm(queue, self.relation, {expression, operands.views, width}, reducer, divisor,
                      out, arg_edges.span<u32>());
  });
  return nb::make_tuple(out.object(), reducer == Reducer::sum ? nb::none() : arg_edges.object);
}

void define(nb::module_& module) {
  using namespace nb::literals;
  nb::enum_<Rows>(module, "Rows")
      .value("u", Rows::src)
      .value("v", Rows::dst)
      .value("e", Rows::edge)
      .value("c", Rows::all);
  nb::enum_<Opcode>(module, "Opcode")
      .value("add", Opcode::add)
      .value("sub", Opcode::sub)
      .value("mul", Opcode::mul)
      .value("div", Opcode::div)
      .value("abs", Opcode::abs)
      .value("sqrt", Opcode::sqrt)
      .value("exp", Opcode::exp)
      .value("expm1", Opcode::expm1)
      .value("log", Opcode::log)
      .value("log1p", Opcode::log1p)
      .value("sigmoid", Opcode::sigmoid)
      .value("tanh", Opcode::tanh)
      .value("normal_cdf", Opcode::normal_cdf)
      .value("less", Opcode::less)
      .value("less_equal", Opcode::less_equal)
      .value("equal", Opcode::equal)
      .value("select", Opcode::select);
  nb::class_<Expression>(module, "Expression")
      .def(nb::init<>())
      .def("load", &Expression::load, "rows"_a)
      .def("number", &Expression::number, "value"_a)
      .def("apply", &Expression::apply, "op"_a, "a"_a, "b"_a, "c"_a)
      .def("output", &Expression::output, "value"_a);
  module.attr("max_instructions") = u32{graph::max_instructions};
  module.attr("max_operands") = u32{graph::max_operands};
  module.attr("max_numbers") = u32{graph::max_numbers};
  module.attr("max_outputs") = u32{graph::max_outputs};
  module.def("fused_sddmm", &fused_sddmm, "relation"_a, "expression"_a, "operands"_a, "repeats"_a,
             "width"_a, "shape"_a, "dtype"_a);
  module.def("fused_spmm", &fused_spmm, "relation"_a, "expression"_a, "operands"_a, "repeats"_a,
             "width"_a, "shape"_a, "dtype"_a, "reducer"_a, "divisor"_a);
}

const Bindings bindings("graph", &define);

}  // namespace
}  // namespace tanglewood::python
