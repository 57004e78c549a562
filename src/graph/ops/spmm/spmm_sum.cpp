#include "graph/ops/spmm/spmm_sum.h"

#include <algorithm>

#include "graph/ops/attention/attention.h"
#include "graph/ops/costs.h"
#include "graph/ops/fused/fixed_forms.h"
#include "graph/ops/plan/subwarp.h"
#include "graph/ops/spmm/merge.h"
#include "graph/ops/spmm/spmm_sum.cpu.h"

namespace tanglewood::graph {

void spmm_sum(Queue& queue, const Relation& relation, const Features& x, const SumOptions& options,
              const Features& out) {
  const auto& [target, weights, attention, src_divisor, dst_divisor, bias] = options;
  expect_floating(queue, x.type);
  expect_rows(x, relation, target, "features");
  expect_shape(out, x.type, relation.num_nodes(End::dst), x.width, "the sums");
  if (weights.width != 0) {
    expect_rows(weights, relation, Target::edge, "weights");
    expect_shape(weights, x.type, weights.rows, weights.width, "the weights");
  }
  if (!bias.empty()) expect_shape(bias, x.type, 1, x.width, "the bias");
  if (attention) expect_attention(*attention, relation, x.type);
  const bool by_edge = target == Target::edge;
  if (target == Target::dst || (by_edge && (attention || src_divisor != Divisor::one))) {
    fail<GraphError>("these options need features of the sources");
  }
  if (out.empty()) return;

  const u32 heads = attention ? attention->src_scores.width : std::max(weights.width, 1U);
  // `SpmmSum` takes one head at a time, and for each would fetch scattered weights again.
  if (weights.width > 1 && !relation.sorted_by(End::dst) && !attention &&
      src_divisor == Divisor::one && bias.empty() && x.width % heads == 0 &&
      fuses_well(queue, relation, x.width / heads)) {
    return fused_weighted_sum(queue, relation, {x, target}, weights, dst_divisor, out);
  }
  const DenseOperand dense =
      by_edge ? in_place(x, heads) : padded_if_reused(queue, relation, x, heads, src_divisor);
  const Adjacency& rows = relation.adjacency(queue, End::dst);
  const Plan& plan = plan_of(queue, relation, End::dst);
  Span<const u32> src_offsets;
  if (dense.divisor != Divisor::one) src_offsets = relation.adjacency(queue, End::src).offsets;
  const Weighting weighting = attention            ? Weighting::attention
                              : weights.width != 0 ? Weighting::given
                                                   : Weighting::none;
  const SubwarpGrid grid = subwarp_grid(
      queue, plan, dense, weighting != Weighting::none || dense.divisor != Divisor::one);
  const Attention how = attention ? *attention : Attention{};
  with_layout(queue, dense, [&]<class T>(T, auto vectorised) {
    using A = Wide<T>;
    const Partials<T> partials(queue, plan, x.width);
    const Epilogue epilogue{options.dst_divisor, !options.bias.empty()};
    launch<SpmmSum<T, vectorised>>(
        queue, cost_of_gathering(relation, x.type, x.width), groups_of(grid),
        {grid, weighting, dense.divisor, epilogue, A(how.slope), dropout_of<A>(how.dropout)},
        plan.tasks, by_edge ? rows.edges : rows.neighbors, rows.edges, src_offsets,
        dense.values.span<const T>(), options.weights.span<const T>(),
        how.src_scores.span<const A>(), how.stats.span<const SoftmaxStats<A>>(), how.seed,
        options.bias.span<const T>(), out.span<T>(), partials.values);
    partials.merge(queue, rows, out.span<T>(), epilogue.divisor, options.bias.span<const T>());
  });
}

}  // namespace tanglewood::graph
