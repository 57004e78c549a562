#include "graph/ops/softmax/softmax.h"

#include "graph/ops/costs.h"
#include "graph/ops/plan/plan.h"
#include "graph/ops/softmax/softmax.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::graph {
namespace {

static_assert(sizeof(Normaliser<f32>) == normaliser_width * sizeof(f32));

/// `own_scores` is null unless this is attention.
void find(Queue& queue, const Relation& relation, const Features& scores,
          const Features* own_scores, double slope, const Features& normalisers) {
  expect_normalisers(normalisers, relation, scores);
  const Adjacency& rows = relation.adjacency(queue, End::dst);
  const Plan& plan = plan_of(queue, relation, End::dst);
  const u32 heads = scores.width;
  with_wide(queue, scores.type, [&]<class A>(A) {
    const auto parts = queue.allocate<Normaliser<A>>(u64{plan.slots} * heads);
    const auto out = normalisers.span<Normaliser<A>>();
    launch<FindNormalisers<A>>(
        queue, cost_of_gathering(relation, scores.type, heads),
        {plan.tasks.size() * heads, A(slope), heads, own_scores != nullptr}, plan.tasks,
        own_scores ? rows.neighbors : rows.edges, scores.span<const A>(),
        own_scores ? own_scores->span<const A>() : Span<const A>(), out, parts);
    launch<MergeNormalisers<A>>(queue, {plan.cuts.size() * heads, heads}, plan.cuts, parts, out);
  });
}

}  // namespace

void expect_normalisers(const Features& normalisers, const Relation& relation,
                        const Features& scores) {
  expect_shape(normalisers, scores.type, relation.num_nodes(End::dst),
               u64{scores.width} * normaliser_width, "the normalisers");
}

void find_normalisers(Queue& queue, const Relation& relation, const Features& scores,
                      const Features& normalisers) {
  expect_rows(scores, relation, Target::edge, "scores");
  find(queue, relation, scores, nullptr, 1, normalisers);
}

void find_normalisers(Queue& queue, const Relation& relation, const Features& src_scores,
                      const Features& dst_scores, double slope, const Features& normalisers) {
  expect_rows(src_scores, relation, Target::src, "features");
  expect_rows(dst_scores, relation, Target::dst, "features");
  expect_shape(dst_scores, src_scores.type, dst_scores.rows, src_scores.width, "the scores");
  find(queue, relation, src_scores, &dst_scores, slope, normalisers);
}

void normalise_edges(Queue& queue, const Relation& relation, const Features& scores,
                     const Features& normalisers, const Features& out) {
  expect_rows(scores, relation, Target::edge, "scores");
  expect_normalisers(normalisers, relation, scores);
  expect_shape(out, scores.type, scores.rows, scores.width, "the shares");
  with_wide(queue, scores.type, [&]<class A>(A) {
    launch<NormaliseEdges<A>>(queue, {out.size(), scores.width}, relation.ids(End::dst),
                              scores.span<const A>(), normalisers.span<const Normaliser<A>>(),
                              out.span<A>());
  });
}

}  // namespace tanglewood::graph
