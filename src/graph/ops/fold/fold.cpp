#include "graph/ops/fold/fold.h"

#include <limits>

#include "graph/ops/costs.h"
#include "graph/ops/fold/fold.cpu.h"
#include "graph/ops/plan/plan.h"

namespace tanglewood::graph {
namespace {

template <class T>
T identity_of(Fold fold) {
  using Limits = std::numeric_limits<T>;
  if (fold == Fold::sum || fold == Fold::mul) return T(fold == Fold::mul);
  if constexpr (Limits::has_infinity) {
    return fold == Fold::max ? -Limits::infinity() : Limits::infinity();
  }
  return fold == Fold::max ? Limits::min() : Limits::max();
}

}  // namespace

void fold_edges(Queue& queue, const Relation& relation, Fold fold, const Features& x,
                const Features& out, Span<u32> arg_edges) {
  expect_rows(x, relation, Target::edge, "values");
  expect_shape(out, x.type, relation.num_nodes(End::dst), x.width, "the results");
  if (arg_edges.size() != out.size()) fail<GraphError>("each result needs room for its edge");
  if (out.empty()) return;
  const Adjacency& rows = relation.adjacency(queue, End::dst);
  const Plan& plan = plan_of(queue, relation, End::dst);
  const auto run = [&]<class T>(T) {
    const T identity = identity_of<T>(fold);
    const auto partials = queue.allocate<T>(u64{plan.num_partials} * x.width);
    const auto partial_arg_edges = queue.allocate<u32>(partials.size());
    launch<FoldTasks<T>>(queue, cost_of_gathering(relation, x.type, x.width),
                         {plan.tasks.size() * x.width, identity, x.width, fold}, plan.tasks,
                         rows.edges, x.span<const T>(), out.span<T>(), arg_edges, partials,
                         partial_arg_edges);
    launch<FoldPartials<T>>(queue, {plan.split_rows.size() * x.width, identity, x.width, fold},
                            plan.split_rows, partials, partial_arg_edges, out.span<T>(), arg_edges);
  };
  if (x.type == Scalar::int64) return run(i64{});
  with_wide(queue, x.type, run);
}

}  // namespace tanglewood::graph
