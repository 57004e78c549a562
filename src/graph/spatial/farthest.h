#pragma once

#include <span>

#include "graph/spatial/points.h"

namespace tanglewood::graph::spatial {

/// What to draw from one member.
struct Draw {
  u32 samples;
  u32 start;  // the first, as a position in the member
};

/// Fills `samples` with the ids that each member's draw chooses, in order of choice. Each is the
/// point farthest from all before it, and of equals the lowest.
void sample_farthest(Queue& queue, const Points& points, std::span<const Draw> draws,
                     Span<i64> samples, Method method = Method::automatic);

}  // namespace tanglewood::graph::spatial
