#pragma once

#include "graph/ops/plan/task.kernel.h"
#include "graph/structure/relation.h"

namespace tanglewood::graph {

/// A load-balanced schedule for reducing the CSR rows at one end of a relation. Tasks are in launch
/// order.
struct Plan {
  Array<Task> tasks;
  Array<SplitRow> split_rows;
  u32 num_partials = 0;
  bool compacted = false;  // there are no idle tasks, split rows or partials
  Array<u32> clusters;     // of each row, if tasks are sorted by cluster
};

struct PlanCache {
  Plan plan;
};

/// No task of `plan_of` has more edges.
constexpr u32 max_task_edges = 512;

/// Tasks in row order, with rows split every `chunk` edges, an even number. `max_degree` bounds the
/// rows. One launch, with no wait.
Plan split_long_rows(Queue& queue, const Adjacency& adjacency, u32 chunk, u32 max_degree = no_id);

/// The same tasks, sorted by cluster if there are `clusters`. On a GPU, tasks that share a warp
/// also have similar lengths. It waits for the device.
Plan sorted_plan(Queue& queue, const Adjacency& adjacency, u32 chunk, Array<u32> clusters);

/// The relation's cached plan, built on first use. It is sorted only if the relation is large.
const Plan& plan_of(Queue& queue, const Relation& relation, End end);

}  // namespace tanglewood::graph
