// Exact SHAP interaction values, on the tours of shap.kernel.h. With g = (s - z) / a for a feature,
// a pair of features gets half of
//
//   value * integral over [0, 1] of (product of every feature's a) * (one's g) * (the other's g).
//
// So what a split gives its own feature at each point, times the g that another has reached on the
// path above, belongs to that pair. Totals are in fixed point, so that threads may share a row's,
// and the bits are the same on every device.
#pragma once

#include "boost/predict/shap.kernel.h"
#include "kernel/warp.kernel.h"

namespace tanglewood {
namespace boost {

struct alignas(64) PointValues {
  Real at[tour_points];
};

/// The last edge on some feature, above a split on another.
struct EdgeAbove {
  u32 step;  // that enters it
  u32 depth;
  u32 side;
  u32 cell;  // of the two features
};

/// A row's totals are the lower triangle of each output's matrix of used features.
TW_FN u64 cell_of(u64 one, u64 other) {
  const u64 larger = max_of(one, other);
  return larger * (larger + 1) / 2 + min_of(one, other);
}

/// Each edge's g, as [step][whether the row is still on the path].
struct TabulateEdges {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 1024 };
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<TourStep> steps, In<QuadraturePoint> points,
                         Out<PointValues> table) {
    const u64 entry = i / tour_points;
    const TourStep step = steps[entry / 2];
    const Real t = points[step.first_point + i % tour_points].at;
    const Real z =
        step.zero_fraction * either(step.to == side_left, step.left_fraction, step.right_fraction);
    table[entry].at[i % tour_points] =
        entry % 2 != 0 ? (real(1) - z) / (z * (real(1) - t) + t) : real(-1) / (real(1) - t);
  }
};

/// An item takes one row through every `slices`th tour.
struct RunPairTours {
  TW_KERNEL(64)
  struct Params {
    u64 count;  // rows * slices
    MatrixShape shape;
    Strides totals;  // by row
    Strides stacks;
    u64 cells;  // of an output
    u32 used_features;
    u32 tours;
    u32 slices;
    u32 unused;
  };

  static TW_FN void add(Out<Atomic> totals, u64 at, i64 term) {
    if (term != 0) add_wide(totals + 2 * at, u64(term));
  }
  static TW_FN void add(Out<i64> totals, u64 at, i64 term) { totals[at] += term; }

  static TW_FN Real sum_of(PointValues v) {
    return ((v.at[0] + v.at[4]) + (v.at[2] + v.at[6])) +
           ((v.at[1] + v.at[5]) + (v.at[3] + v.at[7]));
  }

  /// `edge_offsets` has the edges above each step that leaves a split. `all_sides` and `all_gains`
  /// are stacks, of what the row does at each split above, and of what that has gained so far.
  template <class Totals>
  static TW_FN void take_tours(u64 i, Params p, In<u32> values, In<i64> offsets, In<u32> indices,
                               In<ForestNode> nodes, In<u32> words, In<EulerTour> tours,
                               In<TourStep> steps, In<StepFactors> table, In<u64> edge_offsets,
                               In<EdgeAbove> edges, In<PointValues> edge_table, In<Real> scales,
                               Out<u8> all_sides, Out<PointValues> all_gains, Totals totals) {
    const u32 row = u32(i % p.shape.rows);
    const Out<u8> sides = all_sides + i * p.stacks.item;
    const Out<PointValues> stacked = all_gains + i * p.stacks.item;
    for (u32 index = u32(i / p.shape.rows); index < p.tours; index += p.slices) {
      const EulerTour tour = tours[index];
      const u32 output = tour.first_total / p.used_features;
      const u64 first_total = row * p.totals.item + output * p.cells * p.totals.element;
      const Real scale = scales[output];
      PointValues products;
      PointValues sums;
      PointValues gains;
      TW_UNROLL
      for (u32 k = 0; k < tour_points; ++k) {
        products.at[k] = scale;
        sums.at[k] = real(0);
        gains.at[k] = real(0);
      }
      for (u32 at = tour.first_step, depth = 0; at < tour.end_step; ++at) {
        const TourStep step = steps[at];
        if (step.depth > depth) stacked[depth * p.stacks.element] = gains;
        if (step.depth < depth) gains = stacked[step.depth * p.stacks.element];
        depth = step.depth;
        if (step.from == side_neither) {
          const ForestNode node = nodes[step.node];
          const Real x = feature_value(p.shape, values, offsets, indices, row, node.feature);
          sides[depth * p.stacks.element] =
              side_taken(step, node, words, x, sides, p.stacks.element);
          TW_UNROLL
          for (u32 k = 0; k < tour_points; ++k) gains.at[k] = real(0);
        }
        const In<StepFactors> factors =
            table + u64(at) * side_count + sides[depth * p.stacks.element];
        TW_UNROLL
        for (u32 k = 0; k < tour_points; ++k) {
          gains.at[k] = gains.at[k] + factors->weights[k] * sums.at[k];
          products.at[k] = products.at[k] * factors->ratios[k];
          sums.at[k] = sums.at[k] + step.leaf_value * products.at[k];
        }
        if (step.to != side_neither) continue;
        add(totals, first_total + cell_of(step.used_feature, step.used_feature) * p.totals.element,
            to_i64(sum_of(gains)));
        const u64 end = edge_offsets[at + 1];
        for (u64 next = edge_offsets[at]; next < end; ++next) {
          const EdgeAbove edge = edges[next];
          const u32 is_on_path = sides[edge.depth * p.stacks.element] == edge.side ? 1 : 0;
          PointValues parts = edge_table[2 * u64(edge.step) + is_on_path];
          TW_UNROLL
          for (u32 k = 0; k < tour_points; ++k) parts.at[k] = parts.at[k] * gains.at[k];
          add(totals, first_total + edge.cell * p.totals.element, to_i64(sum_of(parts)));
        }
      }
    }
  }

  static TW_FN void item(u64 i, Params p, In<u32> values, In<i64> offsets, In<u32> indices,
                         In<ForestNode> nodes, In<u32> words, In<EulerTour> tours,
                         In<TourStep> steps, In<StepFactors> table, In<u64> edge_offsets,
                         In<EdgeAbove> edges, In<PointValues> edge_table, In<Real> scales,
                         Out<u8> sides, Out<PointValues> gains, Out<Atomic> totals) {
    take_tours(i, p, values, offsets, indices, nodes, words, tours, steps, table, edge_offsets,
               edges, edge_table, scales, sides, gains, totals);
  }
};

/// Writes [row][output][column][column]. A diagonal holds what the pairs leave of a feature's
/// contribution, and then the expected value.
struct CollectPairs {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    Strides totals;
    u64 cells;
    u32 outputs;
    u32 columns;
    u32 used_features;
    u32 unused;
  };

  static TW_FN void item(u64 i, Params p, In<u32> used_feature_of, In<Real> expected,
                         In<Real> units, In<i64> totals, Out<Real> interactions) {
    const u64 line = i / p.columns;
    const u64 matrix = line / p.columns;
    const u32 first = u32(line - matrix * p.columns);
    const u32 second = u32(i - line * p.columns);
    const u64 output = matrix % p.outputs;
    interactions[i] = real(0);
    if (max_of(first, second) + 1 == p.columns) {
      if (first == second) interactions[i] = expected[output];
      return;
    }
    const u32 one = used_feature_of[first];
    const u32 other = used_feature_of[second];
    if (one == unused_feature || other == unused_feature) return;
    In<i64> own = totals + matrix / p.outputs * p.totals.item + output * p.cells * p.totals.element;
    Real total = real(own[cell_of(one, other) * p.totals.element]);
    if (one == other) {
      total = total + total;
      for (u32 each = 0; each < p.used_features; ++each) {
        if (each != one) total = total - real(own[cell_of(one, each) * p.totals.element]);
      }
    }
    interactions[i] = real(0.5F) * total * units[output];
  }
};

}  // namespace boost
}  // namespace tanglewood
