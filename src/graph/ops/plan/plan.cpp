#include "graph/ops/plan/plan.h"

#include <algorithm>
#include <bit>

#include "graph/ops/plan/cluster.h"
#include "kernel/scan.h"
#include "kernel/sort.h"
#include "runtime/launch.h"

namespace tanglewood::graph {
namespace {

// Smaller graphs, such as batches and sampled blocks, are often used once.
constexpr u32 least_edges_to_order = 1U << 20;
// The rows that smaller graphs gather stay in a CPU's cache in any order.
constexpr u32 least_edges_to_cluster_on_cpu = 1U << 23;
constexpr u32 most_edges_of_a_brief_launch = 1U << 23;

/// Short enough for the longest task to be a small part of a launch, and else as long as may be.
u32 chunk_for(u32 edges) { return std::clamp(std::bit_floor(edges >> 15), 128U, longest_task); }

Array<Task> sorted(Queue& queue, Span<const Task> tasks, KeyTasks::Params key,
                   Span<const u32> clusters, u32 kept) {
  const auto keys = queue.allocate<u32>(tasks.size());
  launch<KeyTasks>(queue, key, tasks, clusters, keys);
  const auto order = sort_pairs(queue, keys, {}, u64{key.last} + 1).values;
  auto out = queue.allocate<Task>(kept);
  launch<GatherTasks>(queue, {kept}, tasks, order, out);
  return out;
}

Array<u32> clusters_for(Queue& queue, const Relation& relation, End end) {
  const u32 nodes = relation.num_nodes(end);
  const bool on_cpu = queue.capabilities().runs_cpu_loops;
  if (relation.num_edges() < (on_cpu ? least_edges_to_cluster_on_cpu : least_edges_to_order) ||
      relation.num_edges() / 8 < nodes || relation.num_nodes(opposite(end)) != nodes) {
    return {};
  }
  if (const auto* other = relation.plans(opposite(end)).find()) return (*other)->plan.clusters;
  return find_clusters(queue, relation.adjacency(queue, end));
}

}  // namespace

Plan cut_rows(Queue& queue, const Adjacency& adjacency, u32 chunk, u32 longest) {
  const auto edges = u32(adjacency.edges.size());
  Plan plan;
  plan.slots = std::min(edges, longest) > chunk ? edges / (chunk / 2) : 0;
  plan.tasks = queue.allocate<Task>(plan.slots + adjacency.offsets.size() - 1);
  plan.cuts = queue.allocate<Cut>(plan.slots);
  launch<CutRows>(queue, {plan.tasks.size(), plan.slots, chunk}, adjacency.offsets, plan.tasks,
                  plan.cuts);
  return plan;
}

Plan ordered_plan(Queue& queue, const Adjacency& adjacency, u32 chunk, Array<u32> clusters) {
  const Plan loose = cut_rows(queue, adjacency, chunk);
  const auto slots = queue.allocate<u32>(loose.slots);
  const auto used = queue.allocate<u32>(loose.slots);
  launch<MeasureCuts>(queue, {loose.slots}, loose.cuts, slots, used);
  const auto slots_before = exclusive_sums(queue, slots);
  const auto cuts_before = exclusive_sums(queue, used);
  const auto total = [&](Span<u32> sums) {
    return queue.download(sums.subspan(loose.slots, 1))[0];
  };

  Plan plan{loose.tasks, queue.allocate<Cut>(total(cuts_before)), total(slots_before), true,
            std::move(clusters)};
  launch<PackCuts>(queue, {loose.slots, chunk}, adjacency.offsets, loose.cuts, slots_before,
                   cuts_before, plan.tasks, plan.cuts);
  const auto rows = u32(adjacency.offsets.size() - 1);
  const auto kept = u32(rows - plan.cuts.size() + plan.slots);
  u32 window = no_id;
  if (!plan.clusters.empty()) {
    const bool on_cpu = queue.capabilities().runs_cpu_loops;
    // A task that started last and ran alone for long would hold up a short launch.
    const bool brief = !on_cpu && adjacency.edges.size() < most_edges_of_a_brief_launch;
    const KeyTasks::Params key{plan.tasks.size(), 1, brief ? chunk / 2 : no_id, 0, rows + 1};
    plan.tasks = sorted(queue, plan.tasks, key, plan.clusters, kept);
    if (on_cpu) return plan;
    window = 4096;
  }
  const u32 last = (kept / window + 1) * KeyTasks::lengths - 1;
  plan.tasks = sorted(queue, plan.tasks, {plan.tasks.size(), 0, 0, window, last}, {}, kept);
  return plan;
}

const Plan& plan_of(Queue& queue, const Relation& relation, End end) {
  const auto make = [&] {
    const Adjacency& adjacency = relation.adjacency(queue, end);
    const u32 chunk = chunk_for(relation.num_edges());
    Array<u32> clusters = clusters_for(queue, relation, end);
    const bool balanced =
        !queue.capabilities().runs_cpu_loops && relation.num_edges() >= least_edges_to_order;
    return std::make_shared<PlanCache>(
        PlanCache{balanced || !clusters.empty()
                      ? ordered_plan(queue, adjacency, chunk, std::move(clusters))
                      : cut_rows(queue, adjacency, chunk, relation.degree_bound(end))});
  };
  return relation.plans(end).get(make)->plan;
}

}  // namespace tanglewood::graph
