#include "graph/ops/plan/plan.h"

#include <algorithm>
#include <bit>

#include "graph/ops/plan/cluster.h"
#include "kernel/scan.h"
#include "kernel/sort.h"
#include "runtime/launch.h"

namespace tanglewood::graph {
namespace {

// Sorting tasks does not pay for smaller graphs, such as batches and blocks, which are often used
// once.
constexpr u32 min_edges_to_sort = 1U << 20;
// Below this, the gathered rows fit in a CPU's cache in any order.
constexpr u32 min_edges_to_cluster_on_cpu = 1U << 23;
constexpr u32 max_edges_of_short_launch = 1U << 23;

/// The largest chunk for which one task is still a small part of a launch.
u32 chunk_for(u32 edges) { return std::clamp(std::bit_floor(edges >> 15), 128U, max_task_edges); }

Array<Task> sorted(Queue& queue, Span<const Task> tasks, TaskSortKeys::Params key,
                   Span<const u32> clusters, u32 kept) {
  const auto keys = queue.allocate<u32>(tasks.size());
  launch<TaskSortKeys>(queue, key, tasks, clusters, keys);
  const auto order = sort_pairs(queue, keys, {}, u64{key.last} + 1).values;
  auto out = queue.allocate<Task>(kept);
  launch<GatherTasks>(queue, {kept}, tasks, order, out);
  return out;
}

Array<u32> clusters_for(Queue& queue, const Relation& relation, End end) {
  const u32 nodes = relation.num_nodes(end);
  const bool on_cpu = queue.capabilities().runs_cpu_loops;
  if (relation.num_edges() < (on_cpu ? min_edges_to_cluster_on_cpu : min_edges_to_sort) ||
      relation.num_edges() / 8 < nodes || relation.num_nodes(opposite(end)) != nodes) {
    return {};
  }
  if (const auto* other = relation.plans(opposite(end)).find()) return (*other)->plan.clusters;
  return find_clusters(queue, relation.adjacency(queue, end));
}

}  // namespace

Plan split_long_rows(Queue& queue, const Adjacency& adjacency, u32 chunk, u32 max_degree) {
  const auto edges = u32(adjacency.edges.size());
  Plan plan;
  plan.num_partials = std::min(edges, max_degree) > chunk ? edges / (chunk / 2) : 0;
  plan.tasks = queue.allocate<Task>(plan.num_partials + adjacency.offsets.size() - 1);
  plan.split_rows = queue.allocate<SplitRow>(plan.num_partials);
  launch<SplitLongRows>(queue, {plan.tasks.size(), plan.num_partials, chunk}, adjacency.offsets,
                        plan.tasks, plan.split_rows);
  return plan;
}

Plan sorted_plan(Queue& queue, const Adjacency& adjacency, u32 chunk, Array<u32> clusters) {
  const Plan uncompacted = split_long_rows(queue, adjacency, chunk);
  const auto counts = queue.allocate<u32>(uncompacted.num_partials);
  const auto used = queue.allocate<u32>(uncompacted.num_partials);
  launch<CountPartials>(queue, {uncompacted.num_partials}, uncompacted.split_rows, counts, used);
  const auto partials_before = exclusive_sums(queue, counts);
  const auto splits_before = exclusive_sums(queue, used);
  const auto total = [&](Span<u32> sums) {
    return queue.download(sums.subspan(uncompacted.num_partials, 1))[0];
  };

  Plan plan{uncompacted.tasks, queue.allocate<SplitRow>(total(splits_before)),
            total(partials_before), true, std::move(clusters)};
  launch<CompactSplitRows>(queue, {uncompacted.num_partials, chunk}, adjacency.offsets,
                           uncompacted.split_rows, partials_before, splits_before, plan.tasks,
                           plan.split_rows);
  const auto rows = u32(adjacency.offsets.size() - 1);
  const auto kept = u32(rows - plan.split_rows.size() + plan.num_partials);
  u32 window = no_id;
  if (!plan.clusters.empty()) {
    const bool on_cpu = queue.capabilities().runs_cpu_loops;
    // Long tasks go first: one that started last would be the tail of a short launch.
    const bool short_launch = !on_cpu && adjacency.edges.size() < max_edges_of_short_launch;
    const TaskSortKeys::Params key{plan.tasks.size(), 1, short_launch ? chunk / 2 : no_id, 0,
                                   rows + 1};
    plan.tasks = sorted(queue, plan.tasks, key, plan.clusters, kept);
    if (on_cpu) return plan;
    window = 4096;
  }
  const u32 last = (kept / window + 1) * TaskSortKeys::lengths - 1;
  plan.tasks = sorted(queue, plan.tasks, {plan.tasks.size(), 0, 0, window, last}, {}, kept);
  return plan;
}

const Plan& plan_of(Queue& queue, const Relation& relation, End end) {
  const auto make = [&] {
    const Adjacency& adjacency = relation.adjacency(queue, end);
    const u32 chunk = chunk_for(relation.num_edges());
    Array<u32> clusters = clusters_for(queue, relation, end);
    const bool balanced =
        !queue.capabilities().runs_cpu_loops && relation.num_edges() >= min_edges_to_sort;
    return std::make_shared<PlanCache>(
        PlanCache{balanced || !clusters.empty()
                      ? sorted_plan(queue, adjacency, chunk, std::move(clusters))
                      : split_long_rows(queue, adjacency, chunk, relation.degree_bound(end))});
  };
  return relation.plans(end).get(make)->plan;
}

}  // namespace tanglewood::graph
