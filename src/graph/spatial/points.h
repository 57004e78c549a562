// Batches of point sets, as the spatial ops take them.
#pragma once

#include <span>
#include <vector>

#include "graph/ops/features.h"

namespace tanglewood::graph::spatial {

/// Where each member of a batch starts, and then the number of points. They are on the host, which
/// sizes the results and the launches by them.
using Offsets = std::vector<u32>;

/// A row of float32 or float64 coordinates for each point.
struct Points : Features {
  std::span<const u32> offsets;

  [[nodiscard]] u32 members() const { return u32(offsets.size() - 1); }
  /// Members beyond the last are empty.
  [[nodiscard]] u32 size_of(u32 member) const {
    return member < members() ? offsets[member + 1] - offsets[member] : 0;
  }
};

/// How an op finds the points that matter. Its result does not depend on this.
enum class Method : u8 { automatic, tree, scan };

/// Checks int32 or int64 offsets into `points` rows. It waits for the device.
Offsets read_offsets(Queue& queue, Values offsets, u32 points);

/// The offsets of `members` members or more, from the sorted member id of each point. It waits for
/// the device.
Offsets offsets_of_members(Queue& queue, Values member_ids, u32 members);

/// Throws unless the points have coordinates, and their offsets cover them.
void expect_points(const Points& points);

}  // namespace tanglewood::graph::spatial
