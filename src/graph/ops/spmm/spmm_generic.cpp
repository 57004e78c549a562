#include "graph/ops/spmm/spmm_generic.h"

#include "graph/ops/costs.h"
#include "graph/ops/fused/fixed_forms.h"
#include "graph/ops/spmm/merge.h"
#include "graph/ops/spmm/spmm_generic.cpu.h"

namespace tanglewood::graph {

void spmm_generic(Queue& queue, const Relation& relation, Binary op, const Operand& lhs,
                  const Operand& rhs, const Reduction& reduction, const Features& out) {
  expect_floating(queue, out.type);
  const Message message = message_of(relation, op, lhs, rhs, out);
  expect_rows(out, relation, Target::dst, "results");
  const bool sums = reduction.reducer == Reducer::sum;
  const bool masked = !reduction.mask.empty();
  if (lhs.target == Target::dst || rhs.target != Target::edge ||
      reduction.arg_edges.size() != (sums ? 0 : out.size()) ||
      (masked &&
       (!sums || op != Binary::copy || reduction.mask.size() != lhs.features.rows * out.width))) {
    fail<GraphError>("the operands, argmax and mask of a reduction do not fit together");
  }
  if (out.empty()) return;
  if (op == Binary::copy && (masked || !sums) && lhs.features.width == out.width &&
      fuses_well(queue, relation, out.width)) {
    return fused_selection(queue, relation, lhs, reduction, out);
  }
  const Adjacency& rows = relation.adjacency(queue, End::dst);
  const Plan& plan = plan_of(queue, relation, End::dst);
  with_element(queue, out.type, [&]<class T>(T) {
    const Partials<T> partials(queue, plan, out.width, reduction.reducer);
    launch<SpmmGeneric<T>>(
        queue, cost_of_gathering(relation, out.type, out.width),
        {plan.tasks.size() * out.width, message, reduction.reducer, reduction.divisor, masked},
        plan.tasks, lhs.target == Target::edge ? rows.edges : rows.neighbors, rows.edges,
        lhs.features.span<const T>(), rhs.features.span<const T>(), reduction.mask, out.span<T>(),
        reduction.arg_edges, partials.values, partials.arg_edges);
    partials.merge(queue, rows, out.span<T>(), reduction.divisor, {}, reduction.arg_edges);
  });
}

}  // namespace tanglewood::graph
