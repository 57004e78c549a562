#include "graph/spatial/points.h"

#include <algorithm>

namespace tanglewood::graph::spatial {
namespace {

template <class T>
Offsets checked_offsets(const std::vector<T>& given, u32 points) {
  if (given.empty()) fail<GraphError>("the offsets of a batch cannot be empty");
  if (given.front() != 0 || given.back() != i64{points}) {
    fail<GraphError>("the offsets of a batch must run from 0 to its ", points, " points, not from ",
                     given.front(), " to ", given.back());
  }
  if (const auto fall = std::ranges::is_sorted_until(given); fall != given.end()) {
    fail<GraphError>("the offsets of a batch must be sorted, but ", *fall, " follows ", fall[-1]);
  }
  return {given.begin(), given.end()};
}

}  // namespace

Offsets read_offsets(Queue& queue, Values offsets, u32 points) {
  checked_count(i64(offsets.size()), "members");
  if (offsets.type == Scalar::int32) {
    return checked_offsets(queue.download(offsets.span<i32>()), points);
  }
  if (offsets.type != Scalar::int64) {
    fail<GraphError>("the offsets of a batch must be int32 or int64, not ", name_of(offsets.type));
  }
  return checked_offsets(queue.download(offsets.span<i64>()), points);
}

Offsets offsets_of_members(Queue& queue, Values member_ids, u32 members) {
  const ImportedIds found = import_ids(queue, member_ids, max_count, "batch index");
  if (!found.sorted) fail<GraphError>("a batch vector must be sorted");
  return queue.download(coo_to_csr(queue, found.ids, std::max(members, found.bound)));
}

void expect_points(const Points& points) {
  checked_count(i64(points.rows), "points");
  if (points.width == 0) fail<GraphError>("points need at least one coordinate");
  if (points.offsets.back() != points.rows) {
    fail<GraphError>("the batch has ", points.offsets.back(), " points, but there are ",
                     points.rows, " rows of coordinates");
  }
}

}  // namespace tanglewood::graph::spatial
