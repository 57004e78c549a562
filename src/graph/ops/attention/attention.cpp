#include "graph/ops/attention/attention.h"

#include <array>
#include <vector>

#include "graph/ops/attention/attention.kernel.h"
#include "graph/ops/costs.h"
#include "graph/ops/plan/subwarp.h"
#include "graph/ops/rows.cpu.h"
#include "graph/ops/softmax/softmax.h"
#include "graph/ops/spmm/merge.h"

namespace tanglewood::graph {

// With a task's rows in cache, a dot product for each edge is cheaper than the kernel's two sums.
template <class T, bool Whole>
static void run_on_cpu(CpuLaunch<AttentionGradient<T, Whole>> launch, const Task* tasks,
                       const u32* neighbors, const u32* edges, const T* gathered, const T* own,
                       const Wide<T>* scores, const Normaliser<Wide<T>>* normalisers,
                       const u64* seed, T* out, Wide<T>* parts, Wide<T>* totals,
                       Wide<T>* total_parts) {
  using A = Wide<T>;
  using K = AttentionGradient<T, Whole>;
  const auto p = launch.params;
  const Teams teams = p.teams;
  const u64 width = u64{teams.heads} * teams.head_width;
  for_runs(launch.thread_pool, tasks, teams.tasks, width, [&](std::span<const Task> run) {
    std::array<A, longest_task> weights;
    std::array<A, longest_task> dots;
    std::vector<A> sums(teams.head_width);
    for_tasks(run, neighbors, [&](const Task& task, const u32* ids) {
      for (u32 head = 0; head < teams.heads; ++head) {
        const u64 start = u64{head} * teams.head_width;
        const Gathered<T> rows{gathered + head * teams.pitch, u64{teams.heads} * teams.pitch,
                               teams.head_width, ids, task.end - task.begin};
        dot_gathered<T>(rows, own + task.row * width + start, dots.data());
        A plain = 0;
        A sloped = 0;
        A scalar = 0;
        for (u32 i = 0; i < rows.count; ++i) {
          const auto terms = K::terms_of(p, task.row, task.begin + i, rows.ids[i], head, edges,
                                         scores, normalisers, seed);
          weights[i] = K::plain_weight(terms.weight);
          plain += weights[i] * dots[i];
          sloped += K::sloped_weight(terms.weight, p.slope) * dots[i];
          scalar += terms.scalar;
        }
        K::store_totals(p, task, head, plain, sloped, scalar, totals, total_parts);
        if (p.by_source == 0) continue;
        if (task.slot != no_id) {
          sum_gathered<T>(rows, weights.data(), parts + task.slot * width + start);
        } else {
          sum_gathered<T>(rows, weights.data(), sums.data());
          std::ranges::transform(sums, out + task.row * width + start,
                                 [](A sum) { return narrow<T>(sum); });
        }
      }
    });
  });
}

namespace {

void expect_dropout(double dropout, Span<const u64> seed) {
  if (!(dropout >= 0 && dropout <= 1)) fail<GraphError>("dropout cannot be ", dropout);
  if (dropout > 0 && seed.size() != 1) fail<GraphError>("dropout needs one word of seed");
}

/// One pass over the in-edges of `relation`, which is reversed for the pass by source.
void gather_pass(Queue& queue, const Relation& relation, bool by_source, const Attention& attention,
                 const Features& gathered, const Features& own, Values out, Values totals) {
  const Source source = staged(queue, relation, gathered, attention.src_scores.width);
  const Adjacency& rows = relation.adjacency(queue, End::dst);
  const Plan& plan = plan_of(queue, relation, End::dst);
  Teams teams = teams_for(queue, plan, source, true);
  teams.slabs_per_head = 1;
  with_layout(queue, source, [&]<class T>(T, auto whole) {
    using A = Wide<T>;
    const Parts<T> parts(queue, plan, by_source ? own.width : 0);
    const Parts<A> total_parts(queue, plan, teams.heads * (by_source ? 1 : 3));
    launch<AttentionGradient<T, whole>>(
        queue, cost_of_gathering(relation, gathered.type, gathered.width), groups_of(teams),
        {teams, by_source, A(attention.slope), dropout_of<A>(attention.dropout)}, plan.tasks,
        rows.neighbors, rows.edges, source.values.span<const T>(), own.span<const T>(),
        attention.src_scores.span<const A>(), attention.normalisers.span<const Normaliser<A>>(),
        attention.seed, out.span<T>(), parts.values, totals.span<A>(), total_parts.values);
    if (by_source) parts.merge(queue, rows, out.span<T>());
    total_parts.merge(queue, rows, totals.span<A>());
  });
}

}  // namespace

void expect_attention(const Attention& attention, const Relation& relation, Scalar type) {
  const Features& scores = attention.src_scores;
  expect_shape(scores, wide_type(type), relation.num_nodes(End::src), scores.width, "the scores");
  expect_normalisers(attention.normalisers, relation, scores);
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
    gather_pass(queue, relation, false, attention, x, gradient, {}, {totals.buffer(), wide});
    const auto normalisers = queue.allocate<Normaliser<A>>(count);
    launch<FinishDestinations<A>>(queue, {count}, totals,
                                  attention.normalisers.span<const Normaliser<A>>(), normalisers,
                                  out.dst_scores.span<A>());
    Attention completed = attention;
    completed.normalisers.buffer = normalisers.buffer();
    gather_pass(queue, relation.reversed(), true, completed, gradient, x, out.x, out.src_scores);
  });
}

void draw_dropout(Queue& queue, double dropout, Span<const u64> seed, const Features& factors) {
  expect_dropout(dropout, seed);
  if (seed.empty()) fail<GraphError>("there is no dropout to draw");
  with_wide(queue, factors.type, [&]<class A>(A) {
    launch<DrawDropout<A>>(queue, {factors.size(), dropout_of<A>(dropout)}, seed,
                           factors.span<A>());
  });
}

}  // namespace tanglewood::graph
