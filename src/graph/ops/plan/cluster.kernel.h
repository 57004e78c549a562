// One round of label propagation (Raghavan, Albert and Kumara, 2007) on a sample of the edges.
#pragma once

#include "kernel/warp.kernel.h"

namespace tanglewood {
namespace graph {

/// Each node takes the most frequent label among 32 of its neighbours, and the largest in a tie. A
/// label has the degree of its first node in the high bits and that node's id in the low bits, so
/// hubs seed the clusters. One warp per node.
struct PropagateLabels {
  TW_KERNEL(256)
  struct Params {
    u32 nodes;
    u32 id_bits;
    u32 round;
    u32 last;  // the last round strips the degrees from the labels
  };
  using Shared = NoShared;

  static TW_FN u32 label_of(u32 node, Params p, In<u32> offsets, In<u32> labels) {
    if (p.round > 0) return labels[node];
    // The exponent and three more bits rank degrees to within an eighth.
    const u32 rank = (bits_of(f32(offsets[node + 1] - offsets[node] + 1)) >> 20) - (127U << 3);
    return (rank << 24 >> p.id_bits << p.id_bits) | node;
  }

  /// Which of a node's edges casts vote number `voter`.
  static TW_FN u32 sampled(u32 voter, u32 degree, Params p) {
    if (degree <= warp_size) return voter;
    return (u32(u64(voter) * degree / warp_size) + p.round) % degree;
  }

  static TW_FN u32 output_label(u32 label, Params p) {
    return p.last != 0 ? label & ((1U << p.id_bits) - 1) : label;
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& /*s*/, In<u32> offsets,
                        In<u32> neighbors, In<u32> labels, Out<u32> next) {
    const u32 node = t.group * (group_size / warp_size) + t.warp;
    if (node >= p.nodes) return;
    const u32 begin = offsets[node];
    const u32 degree = offsets[node + 1] - begin;
    const u32 voter = t.lane < degree ? neighbors[begin + sampled(t.lane, degree, p)] : node;
    const u32 label = label_of(voter, p, offsets, labels);
    u32 votes = 0;
    for (u32 lane = 0; lane < min_of(degree, u32(warp_size)); ++lane) {
      votes += shuffle(t, label, lane) == label ? 1U : 0U;
    }
    const u32 winner = warp_max(t, votes == warp_max(t, votes) ? label : 0U);
    if (t.lane == 0) next[node] = output_label(winner, p);
  }
};

}  // namespace graph
}  // namespace tanglewood
