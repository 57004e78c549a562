#pragma once

#include "graph/structure/ids.h"

namespace tanglewood::graph {

/// Rows of whole words, of which some have a copy in faster memory.
struct CachedRows {
  Span<const u32> table;
  Span<const u32> cache;
  Span<const u32> slots;  // for each row of the table, its place in the cache plus one, or 0
  Span<u32> uses;         // how often each has been gathered
};

/// Copies the rows with these valid ids, and counts their use.
void gather_cached_rows(Queue& queue, const CachedRows& rows, Span<const u32> ids, Span<u32> out);

}  // namespace tanglewood::graph
