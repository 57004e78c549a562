// Numbering nodes in order of first appearance, as blocks and edge subgraphs do.
#pragma once

#include <span>
#include <vector>

#include "graph/structure/relation.h"

namespace tanglewood::graph {

struct Renumbered {
  Array<u32> distinct;
  Array<u32> places;  // of each id among the distinct ones
};

/// Ids lie below `bound`. The first `kept` keep their places even if they repeat. It waits for the
/// device.
Renumbered renumber(Queue& queue, Span<const u32> ids, u32 bound, u32 kept = 0);

/// Gives each word of `table` the first place of that id among `ids`, or `no_id`, inverted.
void find_inverted_places(Queue& queue, Span<const u32> ids, Span<u32> table);

struct CompactSources {
  Array<u32> nodes;  // the old id of each source
  std::vector<Relation> relations;
};

/// Relations from one set of `bound` nodes, whose sources become `first` and then those that occur.
CompactSources compact_sources(Queue& queue, std::span<const Relation* const> relations,
                               Span<const u32> first, u32 bound);

}  // namespace tanglewood::graph
