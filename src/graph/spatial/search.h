// Exact nearest-neighbour and radius search, by Euclidean distance, within each member of a batch.
#pragma once

#include <optional>

#include "graph/spatial/points.h"

namespace tanglewood::graph::spatial {

struct SearchOptions {
  /// The most neighbours that a query gets. Without a radius they are the nearest, nearest first,
  /// with ties to the lower id and with NaN as the greatest distance.
  u32 limit = max_count;
  /// With it, the neighbours are the points below this distance that have the lowest ids, in order.
  std::optional<double> radius{};
  bool includes_radius = false;  // a point at just that distance is a neighbour too
  bool skips_same_id = false;    // point i is no neighbour of query i
  Method method = Method::automatic;
};

/// The result of a search, in the form that it was found in.
struct Neighbors {
  u32 pairs = 0;
  Array<u32> starts;  // of each query's pairs, and then `pairs`
  Array<std::byte> lists;
  Scalar type = Scalar::float32;
  u32 limit = 0;
  u32 layout = 0;
  bool has_heaps = false;  // long lists are yet to be sorted
};

/// For each query, its neighbours among the points of the same member. A radius search waits for
/// the device, to count the pairs.
Neighbors find_neighbors(Queue& queue, const Points& points, const Points& queries,
                         const SearchOptions& options);

/// Fills two rows of `found.pairs` ids, in order of query: the queries and then their neighbours,
/// or with `neighbors_first` the other way round.
void write_pairs(Queue& queue, Neighbors found, bool neighbors_first, Span<i64> rows);

}  // namespace tanglewood::graph::spatial
