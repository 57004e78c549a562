#include "graph/ops/fused/fixed_forms.h"

#include <array>
#include <vector>

#include "graph/ops/fused/fused.h"

namespace tanglewood::graph {
namespace {

Expression product_of(Rows left, Rows right) {
  Expression product;
  const u32 a = product.load(left);
  const u32 b = product.load(right);
  product.output(product.apply(Opcode::mul, a, b, b));
  return product;
}

}  // namespace

bool fuses_well(const Queue& queue, const Relation& relation, u32 head_width) {
  return queue.capabilities().compiles_at_run_time && relation.num_edges() >= 1U << 14 &&
         head_width >= 16 && head_width % columns_per_lane == 0;
}

void fused_selection(Queue& queue, const Relation& relation, const Operand& x,
                     const Reduction& reduction, const Features& out) {
  std::vector operands{FusedOperand{x.features}};
  Expression expression;
  u32 value = expression.load(Rows(x.target));
  if (!reduction.mask.empty()) {
    operands.push_back({{{reduction.mask.buffer(), Scalar::int32}, x.features.rows, out.width}});
    const u32 is_selected = expression.load(Rows(x.target));
    value = expression.apply(Opcode::select, is_selected, value, expression.number(0));
  }
  expression.output(value);
  fused_spmm(queue, relation, {expression, operands, out.width}, reduction.reducer,
             reduction.divisor, out, reduction.arg_edges);
}

void fused_weighted_sum(Queue& queue, const Relation& relation, const Operand& x,
                        const Features& weights, Divisor divisor, const Features& out) {
  const std::array operands{FusedOperand{x.features},
                            FusedOperand{weights, out.width / weights.width}};
  fused_spmm(queue, relation, {product_of(Rows(x.target), Rows::edge), operands, out.width},
             Reducer::sum, divisor, out, {});
}

void fused_dot(Queue& queue, const Relation& relation, const Features& src, const Features& dst,
               const Features& out) {
  const std::array operands{FusedOperand{src}, FusedOperand{dst}};
  fused_sddmm(queue, relation, {product_of(Rows::src, Rows::dst), operands, src.width}, out);
}

}  // namespace tanglewood::graph
