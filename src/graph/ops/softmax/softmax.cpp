#include "graph/ops/softmax/softmax.h"

#include "graph/ops/costs.h"
#include "graph/ops/plan/plan.h"
#include "graph/ops/softmax/softmax.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::graph {
namespace {

static_assert(sizeof(SoftmaxStats<f32>) == softmax_stats_width * sizeof(f32));

/// `dst_scores` is null unless this is attention.
void compute_stats(Queue& queue, const Relation& relation, const Features& scores,
                   const Features* dst_scores, double slope, const Features& stats) {
  expect_softmax_stats(stats, relation, scores);
  const Adjacency& rows = relation.adjacency(queue, End::dst);
  const Plan& plan = plan_of(queue, relation, End::dst);
  const u32 heads = scores.width;
  with_wide(queue, scores.type, [&]<class A>(A) {
    const auto partials = queue.allocate<SoftmaxStats<A>>(u64{plan.num_partials} * heads);
    const auto out = stats.span<SoftmaxStats<A>>();
    launch<OnlineSoftmax<A>>(
        queue, cost_of_gathering(relation, scores.type, heads),
        {plan.tasks.size() * heads, A(slope), heads, dst_scores != nullptr}, plan.tasks,
        dst_scores ? rows.neighbors : rows.edges, scores.span<const A>(),
        dst_scores ? dst_scores->span<const A>() : Span<const A>(), out, partials);
    launch<MergeSoftmaxStats<A>>(queue, {plan.split_rows.size() * heads, heads}, plan.split_rows,
                                 partials, out);
  });
}

}  // namespace

void expect_softmax_stats(const Features& stats, const Relation& relation, const Features& scores) {
  expect_shape(stats, scores.type, relation.num_nodes(End::dst),
               u64{scores.width} * softmax_stats_width, "the softmax statistics");
}

void softmax_stats(Queue& queue, const Relation& relation, const Features& scores,
                   const Features& stats) {
  expect_rows(scores, relation, Target::edge, "scores");
  compute_stats(queue, relation, scores, nullptr, 1, stats);
}

void softmax_stats(Queue& queue, const Relation& relation, const Features& src_scores,
                   const Features& dst_scores, double slope, const Features& stats) {
  expect_rows(src_scores, relation, Target::src, "features");
  expect_rows(dst_scores, relation, Target::dst, "features");
  expect_shape(dst_scores, src_scores.type, dst_scores.rows, src_scores.width, "the scores");
  compute_stats(queue, relation, src_scores, &dst_scores, slope, stats);
}

void edge_softmax(Queue& queue, const Relation& relation, const Features& scores,
                  const Features& stats, const Features& out) {
  expect_rows(scores, relation, Target::edge, "scores");
  expect_softmax_stats(stats, relation, scores);
  expect_shape(out, scores.type, scores.rows, scores.width, "the softmax");
  with_wide(queue, scores.type, [&]<class A>(A) {
    launch<EdgeSoftmax<A>>(queue, {out.size(), scores.width}, relation.ids(End::dst),
                           scores.span<const A>(), stats.span<const SoftmaxStats<A>>(),
                           out.span<A>());
  });
}

}  // namespace tanglewood::graph
