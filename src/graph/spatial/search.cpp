#include "graph/spatial/search.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/spatial/search.cpu.h"
#include "graph/spatial/tree.h"
#include "kernel/scan.h"

namespace tanglewood::graph::spatial {
namespace {

// Lists that would be longer or take more room than this are counted first, and packed.
constexpr u32 longest_even_list = 128;
constexpr u64 most_even_items = u64{1} << 27;
// One thread of a launch reads at most so many coordinates in a scan.
constexpr u64 longest_scan = u64{1} << 20;
// With fewer points all of them stay in cache, and with fewer queries sorting them does not pay.
constexpr u64 least_to_sort_queries = u64{1} << 16;

bool are_same(const Points& a, const Points& b) {
  return a.buffer.handle == b.buffer.handle && a.buffer.offset == b.buffer.offset &&
         std::ranges::equal(a.offsets, b.offsets);
}

/// What the sizes of the members tell.
struct Sizes {
  Sizes(const Points& points, const Points& queries, const SearchOptions& options) {
    for (u32 member = 0; member < queries.members(); ++member) {
      const u64 asking = queries.size_of(member);
      const u32 size = points.size_of(member);
      if (asking == 0 || size == 0) continue;
      largest = std::max(largest, size);
      distances += double(asking) * size;
      nearest_pairs += asking * std::min(options.limit, size - options.skips_same_id);
    }
  }

  u32 largest = 0;
  double distances = 0;
  u64 nearest_pairs = 0;
};

bool wants_tree(const Queue& queue, const Points& points, const Points& queries, const Sizes& sizes,
                const SearchOptions& options) {
  if (options.method != Method::automatic) return options.method == Method::tree;
  if (points.width > 16 || !fits_in_trees(points) || !fits_in_trees(queries)) return false;
  // Costs are in distances of a scan. Each further axis makes a walk visit more leaves.
  const double walk = std::exp2(std::max(3.0, double(points.width)) - 3);
  const double both = double(points.rows) + walk * double(queries.rows);
  const Capabilities& device = queue.capabilities();
  // As measured with AVX2. A walk also spares the nearest neighbours' lists most of their
  // insertions.
  if (device.runs_cpu_loops) return sizes.distances > (options.radius ? 512 : 128) * both;
  // A GPU scans no faster for having few queries, and the launches of a build take time too.
  const double threads = 256.0 * device.compute_units;
  return std::max(sizes.distances, threads * sizes.largest) > 1024 * both + 16384 * threads;
}

/// The greatest squared distance of a neighbour.
template <class T>
T reach_of(const SearchOptions& options) {
  using Limits = std::numeric_limits<T>;
  if (!options.radius) return 0;
  const double radius = *options.radius;
  if (radius * radius >= double(Limits::max())) {
    return options.includes_radius && std::isinf(radius) ? Limits::infinity() : Limits::max();
  }
  if (!options.includes_radius) return std::nextafter(T(radius * radius), T{0});
  // Several squares have the same rounded root.
  T reach = squared(T(radius));
  while (std::sqrt(std::nextafter(reach, Limits::infinity())) <= T(radius)) {
    reach = std::nextafter(reach, Limits::infinity());
  }
  return reach;
}

u32 checked_pairs(u64 pairs) {
  if (pairs > max_count) fail<GraphError>("the search finds more than 2^31 - 1 pairs of points");
  return u32(pairs);
}

template <class T>
Neighbors search(Queue& queue, const Points& points, const Points& queries,
                 const SearchOptions& options) {
  const bool same = are_same(points, queries);
  const Sizes sizes(points, queries, options);
  const u32 limit = std::min(options.limit, sizes.largest);
  if (limit == 0) return {};
  const bool count_is_known = !options.radius && (same || !options.skips_same_id);
  Neighbors found{.starts = {}, .lists = {}, .type = points.type, .limit = limit};
  if (count_is_known) found.pairs = checked_pairs(sizes.nearest_pairs);

  const bool has_tree = wants_tree(queue, points, queries, sizes, options);
  found.has_heaps = has_tree || !options.radius;
  const bool sorts_queries =
      has_tree && std::min(points.rows, queries.rows) >= least_to_sort_queries;
  Blocks blocks = make_blocks(queue, points, has_tree);
  const Blocks own_queries = same ? Blocks{} : make_blocks(queue, queries, sorts_queries);
  const Blocks& asking = same ? blocks : own_queries;
  const Splits splits = has_tree ? bound_splits(queue, blocks) : Splits{};
  blocks.offsets.resize(std::max(points.members(), queries.members()) + 1, blocks.offsets.back());
  const auto block_offsets = queue.upload(blocks.offsets);
  const auto list_sizes = queue.allocate<u32>(queries.rows);

  const auto run = [&](u32 layout) {
    const u32 longest = divide_up<u32>(sizes.largest, block_size);
    const auto step =
        has_tree ? longest : u32(divide_up<u64>(longest_scan / block_size, points.width));
    const double share = std::min(1.0, double(step) / longest);
    const double walked = 16.0 * (limit + 64) * points.width * double(queries.rows);
    const double distances = has_tree ? std::min(walked, sizes.distances) : share * sizes.distances;
    const Cost cost{.operations = distances * (4.0 * points.width + 8)};
    for (u32 first = 0; first < longest; first += step) {
      launch<Search<T>>(
          queue, cost,
          {asking.ids.size(), points.width, limit, layout, options.radius.has_value(),
           options.skips_same_id, has_tree, first, first + step, reach_of<T>(options)},
          asking.owners, asking.ids, asking.coordinates.span<const T>(), block_offsets, blocks.ids,
          blocks.coordinates.span<const Pack<T, 4>>(), splits.boxes.span<const Pack<T, 4>>(),
          splits.lowest_ids, found.starts, list_sizes, found.lists.as<Neighbor<T>>());
    }
  };
  const auto count_pairs = [&] {
    found.starts = exclusive_sums(queue, list_sizes);
    if (count_is_known) return;
    found.pairs = checked_pairs(queue.download(found.starts.subspan(queries.rows, 1))[0]);
  };

  const u64 even_items = queries.rows * limit;
  const bool all_full = count_is_known && even_items == found.pairs;
  if (all_full || (limit <= longest_even_list && even_items <= most_even_items)) {
    found.lists = queue.allocate<std::byte>(even_items * sizeof(Neighbor<T>));
    run(found.layout = lists_even);
    count_pairs();
  } else {
    run(lists_absent);
    count_pairs();
    found.lists = queue.allocate<std::byte>(found.pairs * sizeof(Neighbor<T>));
    run(found.layout = lists_packed);
  }
  return found;
}

}  // namespace

Neighbors find_neighbors(Queue& queue, const Points& points, const Points& queries,
                         const SearchOptions& options) {
  expect_points(points);
  expect_points(queries);
  expect_shape(queries, points.type, queries.rows, points.width, "the queries");
  if (options.radius && !(*options.radius > 0)) {
    fail<GraphError>("the radius must be positive, not ", *options.radius);
  }
  Neighbors found;
  with_wide(queue, points.type,
            [&]<class T>(T) { found = search<T>(queue, points, queries, options); });
  return found;
}

void write_pairs(Queue& queue, Neighbors found, bool neighbors_first, Span<i64> rows) {
  if (found.pairs == 0) return;
  const u64 query_row = neighbors_first ? found.pairs : 0;
  with_wide(queue, found.type, [&]<class T>(T) {
    launch<WritePairs<T>>(queue,
                          Cost{.operations = 8.0 * found.pairs * std::log2(found.limit + 1.0)},
                          {found.starts.size() - 1, query_row, found.pairs - query_row, found.limit,
                           found.layout, found.has_heaps},
                          found.starts, found.lists.as<Neighbor<T>>(), rows);
  });
}

}  // namespace tanglewood::graph::spatial
