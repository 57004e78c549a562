// Numbering nodes in order of first appearance, as blocks and edge subgraphs do.
#pragma once

#include <span>
#include <vector>

#include "graph/structure/relation.h"

namespace tanglewood::graph {

struct Renumbered {
  Array<u32> distinct;
  Array<u32> new_ids;  // for each id, its index in `distinct`
};

/// Ids lie below `bound`. The first `kept` keep their positions even if they repeat. It waits for
/// the device.
Renumbered renumber(Queue& queue, Span<const u32> ids, u32 bound, u32 kept = 0);

/// table[id] = ~(the first position of id in `ids`), or 0 if it does not occur.
void inverted_first_positions(Queue& queue, Span<const u32> ids, Span<u32> table);

struct CompactSources {
  Array<u32> nodes;  // the old id of each source
  std::vector<Relation> relations;
};

/// Renumbers the sources of relations that share `bound` source nodes: `first` comes first, then
/// the other nodes that occur.
CompactSources compact_sources(Queue& queue, std::span<const Relation* const> relations,
                               Span<const u32> first, u32 bound);

}  // namespace tanglewood::graph
