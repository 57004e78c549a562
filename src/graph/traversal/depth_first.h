#pragma once

#include <vector>

#include "graph/structure/relation.h"

namespace tanglewood::graph {

enum class EdgeLabel : u32 { forward, back, nontree };

struct DepthFirstOptions {
  bool lists_back_edges = false;
  bool lists_nontree_edges = false;
};

struct Steps {
  std::vector<u32> edges;  // the next edge of each search that goes on, step after step
  std::vector<u32> labels;
  std::vector<u32> sizes;
};

/// Independent depth-first searches from valid sources. Each step depends on the one before, so
/// they run on the host, to which a GPU sends the part of the graph that they reach.
Steps depth_first(Queue& queue, const Relation& relation, Span<const u32> sources,
                  DepthFirstOptions options);

}  // namespace tanglewood::graph
