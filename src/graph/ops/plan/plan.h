#pragma once

#include "graph/ops/plan/task.kernel.h"
#include "graph/structure/relation.h"

namespace tanglewood::graph {

/// The tasks that reduce the rows at one end of a relation, in the order in which to start them.
struct Plan {
  Array<Task> tasks;
  Array<Cut> cuts;
  u32 slots = 0;
  bool packed = false;  // no task, cut or slot is idle
  Array<u32> clusters;  // of each row, if the order follows them
};

struct PlanCache {
  Plan plan;
};

/// No task of `plan_of` has more edges.
constexpr u32 longest_task = 512;

/// Rows in their own order, cut at `chunk` edges, which is even. No row is longer than `longest`.
/// It is one launch, and no wait.
Plan cut_rows(Queue& queue, const Adjacency& adjacency, u32 chunk, u32 longest = no_id);

/// The same tasks, cluster by cluster if there are `clusters`. On a GPU, tasks that share a warp
/// are also of like length. It waits for the device.
Plan ordered_plan(Queue& queue, const Adjacency& adjacency, u32 chunk, Array<u32> clusters);

/// The plan that the size of the relation repays, made on first use.
const Plan& plan_of(Queue& queue, const Relation& relation, End end);

}  // namespace tanglewood::graph
