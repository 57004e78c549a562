#include "graph/ops/attention/attention.h"

#include "graph/ops/attention/attention.cpu.h"
#include "graph/ops/costs.h"
#include "graph/ops/plan/subwarp.h"
#include "graph/ops/softmax/softmax.h"
#include "graph/ops/spmm/merge.h"

namespace tanglewood::graph {
namespace {

void expect_dropout(double dropout, Span<const u64> seed) {
  if (!(dropout >= 0 && dropout <= 1)) fail<GraphError>("dropout cannot be ", dropout);
  if (dropout > 0 && seed.size() != 1) fail<GraphError>("dropout needs one word of seed");
}

/// One pass over the in-edges of `relation`, which is reversed for the pass by source.
void backward_pass(Queue& queue, const Relation& relation, bool by_source,
                   const Attention& attention, const Features& gathered,
                   const Features& row_features, Values out, Values totals) {
  const DenseOperand dense =
      padded_if_reused(queue, relation, gathered, attention.src_scores.width);
  const Adjacency& rows = relation.adjacency(queue, End::dst);
  const Plan& plan = plan_of(queue, relation, End::dst);
  SubwarpGrid grid = subwarp_grid(queue, plan, dense, true);
  grid.tiles_per_head = 1;
  with_layout(queue, dense, [&]<class T>(T, auto vectorised) {
    using A = Wide<T>;
    const Partials<T> partials(queue, plan, by_source ? row_features.width : 0);
    const Partials<A> partial_totals(queue, plan, grid.heads * (by_source ? 1 : 3));
    launch<AttentionBackward<T, vectorised>>(
        queue, cost_of_gathering(relation, gathered.type, gathered.width), groups_of(grid),
        {grid, by_source, A(attention.slope), dropout_of<A>(attention.dropout)}, plan.tasks,
        rows.neighbors, rows.edges, dense.values.span<const T>(), row_features.span<const T>(),
        attention.src_scores.span<const A>(), attention.stats.span<const SoftmaxStats<A>>(),
        attention.seed, out.span<T>(), partials.values, totals.span<A>(), partial_totals.values);
    if (by_source) partials.merge(queue, rows, out.span<T>());
    partial_totals.merge(queue, rows, totals.span<A>());
  });
}

}  // namespace

void expect_attention(const Attention& attention, const Relation& relation, Scalar type) {
  const Features& scores = attention.src_scores;
  expect_shape(scores, wide_type(type), relation.num_nodes(End::src), scores.width, "the scores");
  expect_softmax_stats(attention.stats, relation, scores);
  expect_dropout(attention.dropout, attention.seed);
}

void attention_backward(Queue& queue, const Relation& relation, const Attention& attention,
                        const Features& x, const Features& gradient,
                        const AttentionGradients& out) {
  const u32 sources = relation.num_nodes(End::src);
  const u32 destinations = relation.num_nodes(End::dst);
  const u32 heads = attention.src_scores.width;
  const Scalar wide = wide_type(x.type);
  expect_attention(attention, relation, x.type);
  expect_rows(x, relation, Target::src, "features");
  expect_shape(gradient, x.type, destinations, x.width, "the gradient");
  expect_shape(out.x, x.type, sources, x.width, "the gradient of the features");
  expect_shape(out.src_scores, wide, sources, heads, "the gradient of the sources' scores");
  expect_shape(out.dst_scores, wide, destinations, heads, "the gradient of the others' scores");
  if (x.width == 0) fail<GraphError>("attention needs features with at least one value");

  with_wide(queue, wide, [&]<class A>(A) {
    const u64 count = u64{destinations} * heads;
    const auto totals = queue.allocate<A>(3 * count);
    backward_pass(queue, relation, false, attention, x, gradient, {}, {totals.buffer(), wide});
    const auto stats = queue.allocate<SoftmaxStats<A>>(count);
    launch<AttentionDstGradient<A>>(queue, {count}, totals,
                                    attention.stats.span<const SoftmaxStats<A>>(), stats,
                                    out.dst_scores.span<A>());
    Attention completed = attention;
    completed.stats.buffer = stats.buffer();
    backward_pass(queue, relation.reversed(), true, completed, gradient, x, out.x, out.src_scores);
  });
}

void draw_dropout(Queue& queue, double dropout, Span<const u64> seed, const Features& factors) {
  expect_dropout(dropout, seed);
  if (seed.empty()) fail<GraphError>("there is no dropout to draw");
  with_wide(queue, factors.type, [&]<class A>(A) {
    launch<DropoutMask<A>>(queue, {factors.size(), dropout_of<A>(dropout)}, seed,
                           factors.span<A>());
  });
}

}  // namespace tanglewood::graph
