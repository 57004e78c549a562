// Graphs that join nearby points.
#include "api/cpp/graph_call.h"
#include "graph/spatial/search.h"
#include "tanglewood/graph.h"

namespace tanglewood {
namespace {

using detail::GraphAccess;
namespace spatial = graph::spatial;

Graph joined(const char* name, const DeviceRows& points, std::int64_t limit,
             std::optional<double> radius, const NeighborOptions& options) {
  const detail::SharedStream& stream = GraphAccess::state(points)->stream;
  return detail::run_call(name, stream, [&](detail::Call& call) {
    Queue& queue = call.queue();
    const graph::Features& rows = call.features(points, "the points");
    const u32 count = graph::checked_count(i64(rows.rows), "points");
    const spatial::Offsets offsets =
        options.offsets
            ? spatial::read_offsets(queue, call.input(*options.offsets, "the offsets"), count)
            : spatial::Offsets{0, count};
    const spatial::Neighbors found =
        spatial::find_neighbors(queue, {rows, offsets}, {rows, offsets},
                                {.limit = graph::checked_count(limit, "neighbours"),
                                 .radius = radius,
                                 .skips_same_id = !options.loops});
    const auto pairs = queue.allocate<i64>(2 * u64{found.pairs});
    spatial::write_pairs(queue, found, true, pairs);
    const auto row = [&](u64 first) {
      return graph::import_valid_ids(queue,
                                     {pairs.subspan(first, found.pairs).buffer(), Scalar::int64});
    };
    return GraphAccess::make<Graph>(detail::GraphState{
        stream, {count, count, row(0), row(found.pairs), {.sorted_by_dst = true}}});
  });
}

}  // namespace

Graph Graph::of_nearest(const DeviceRows& points, std::int64_t k, const NeighborOptions& options) {
  return joined("of_nearest", points, k, std::nullopt, options);
}

Graph Graph::within_radius(const DeviceRows& points, double radius,
                           const NeighborOptions& options) {
  return joined("within_radius", points, graph::max_count, radius, options);
}

}  // namespace tanglewood
