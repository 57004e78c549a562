#include "graph/ops/spmm/spmm.h"

#include "graph/ops/spmm/spmm_generic.h"
#include "graph/ops/spmm/spmm_sum.h"

namespace tanglewood::graph {
namespace {

/// Whether each weight scales one head, and heads are wide enough to occupy a subwarp.
bool is_weight_per_head(const Operand& weights, u32 width) {
  const u32 heads = weights.features.width;
  return u64{heads} * weights.repeat == width && (heads == 1 || weights.repeat >= 4);
}

}  // namespace

void spmm(Queue& queue, const Relation& relation, Binary op, const Operand& lhs, const Operand& rhs,
          Reducer reducer, Divisor divisor, const Features& out) {
  const bool sums = reducer == Reducer::sum;
  const bool weighted = op == Binary::mul && is_weight_per_head(rhs, out.width);
  if (sums && lhs.features.width == out.width && (op == Binary::copy || weighted)) {
    const Features weights = weighted ? rhs.features : Features{};
    return spmm_sum(queue, relation, lhs.features,
                    {.target = lhs.target, .weights = weights, .dst_divisor = divisor}, out);
  }
  const auto arg_edges = queue.allocate<u32>(sums ? 0 : out.size());
  spmm_generic(queue, relation, op, lhs, rhs, {reducer, divisor, arg_edges}, out);
}

}  // namespace tanglewood::graph
