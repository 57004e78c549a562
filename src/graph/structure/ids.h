// Arrays of node and edge ids. Users hold them as int32 or int64; inside they are always u32.
#pragma once

#include <array>
#include <string_view>

#include "graph/error.h"
#include "graph/structure/ids.kernel.h"
#include "kernel/scalar.h"
#include "runtime/queue.h"

namespace tanglewood::graph {

struct ImportedIds {
  Array<u32> ids;
  u32 min_id = 0;
  u32 bound = 0;  // the largest id plus one
  bool sorted = true;
};

/// A copy of int32 or int64 ids. Throws, naming `what` and the id, unless all lie in `[0, bound)`.
/// It waits for the device.
ImportedIds import_ids(Queue& queue, Values ids, u64 bound, std::string_view what);

/// The arguments of `import_ids`.
struct GivenIds {
  Values ids;
  u64 bound;
  std::string_view what;
};

/// The same for both ends of some edges, with one wait.
std::array<ImportedIds, 2> import_ids(Queue& queue, const GivenIds& src, const GivenIds& dst);

/// A copy of int32 or int64 ids that the caller knows to be in range. It does not wait.
Array<u32> import_valid_ids(Queue& queue, Values ids);

/// Copies ids into int32 or int64 memory. `no_id` becomes -1.
void export_ids(Queue& queue, Span<const u32> ids, Values to);

/// Returns `count`, or throws if it is not a valid number of nodes or edges.
u32 checked_count(i64 count, std::string_view what);

/// `table[indices[i]]` for each i.
Array<u32> gather(Queue& queue, Span<const u32> table, Span<const u32> indices);
void gather(Queue& queue, Span<const u32> table, Span<const u32> indices, Span<u32> out);

/// 0, 1, 2, ...
Array<u32> iota(Queue& queue, std::size_t count);

/// COO to CSR: the `rows + 1` offsets of sorted row indices.
Array<u32> coo_to_csr(Queue& queue, Span<const u32> sorted_rows, u32 rows);

/// CSR to COO: the row index of each of `total` entries.
Array<u32> csr_to_coo(Queue& queue, Span<const u32> offsets, u32 total);

/// The positions of the ones among flags of 0 and 1. It waits for the device.
Array<u32> nonzero(Queue& queue, Span<const u32> flags);

Array<u32> row_lengths(Queue& queue, Span<const u32> offsets);

}  // namespace tanglewood::graph
