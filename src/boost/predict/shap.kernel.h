// Exact SHAP values of trees, by quadrature.
//
// Along the path to a leaf, let z be the fraction of training rows that pass one feature's splits,
// and s be 1 if the row passes them all, else 0. With a(t) = z (1 - t) + s t, the feature gets
//
//   value * integral over [0, 1] of (product of every feature's a) * (s - z) / a.
//
// That is a polynomial of lower degree than the path has features, so a few Gauss-Legendre points
// integrate it exactly. An Euler tour of a tree holds, for each of its points, the product so far
// and the sum of value * product over the leaves that it has passed. What that sum gains below an
// edge, times the edge's change in (s - z) / a, belongs to the edge's feature. So a row costs a few
// operations for each edge, and all that does not depend on the row is in a table.
#pragma once

#include "boost/predict/traverse.kernel.h"

namespace tanglewood {
namespace boost {

enum : u32 { tour_points = 8, unused_feature = 0xffffffff };

/// Where a tour is: below one child of a split, or above the split. As what a row does at a split,
/// the third means that it has already failed a split on the same feature.
enum Side : u32 { side_left, side_right, side_neither, side_count };

/// A move between two sides of one split.
struct TourStep {
  Real zero_fraction;  // z above the split
  Real left_fraction;  // of the split's rows
  Real right_fraction;
  Real leaf_value;  // if `to` is a leaf
  u32 node;
  u32 used_feature;  // the index of its feature's total
  u32 depth;
  u32 earlier_depth;  // of the nearest split above on the same feature
  u16 first_point;
  u8 earlier_side;  // `side_neither` if there is no such split
  u8 from;
  u32 to;
};

struct EulerTour {
  u32 first_step;
  u32 end_step;
  u32 first_total;  // of its tree's output
};

/// What a step does to a row that takes one side.
struct alignas(64) StepFactors {
  Real ratios[tour_points];
  Real weights[tour_points];
};

struct QuadraturePoint {
  Real at;
  Real weight;
};

/// Makes the table, as [step][side of the row].
struct TabulateSteps {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 1024 };
  struct Params {
    u64 count;
  };

  struct Edge {
    Real ratio;  // of a, below the edge to above it
    Real gain;   // in (s - z) / a
  };

  static TW_FN Edge edge(TourStep step, u32 side, u32 taken, Real t) {
    const Real one = real(1);
    if (side == side_neither) return Edge{one, real(0)};
    const Real fraction = side == side_left ? step.left_fraction : step.right_fraction;
    if (taken == side_neither) return Edge{fraction, real(0)};
    const Real z = step.zero_fraction * fraction;
    const Real s = real(side == taken ? 1 : 0);
    const Real above = step.zero_fraction * (one - t) + t;
    const Real below = z * (one - t) + s * t;
    const Real slope = side == taken ? (one - z) / below : -one / (one - t);
    return Edge{below / above, slope - (one - step.zero_fraction) / above};
  }

  static TW_FN void item(u64 i, Params /*p*/, In<TourStep> steps, In<QuadraturePoint> points,
                         Out<StepFactors> table) {
    const u64 entry = i / tour_points;
    const u32 k = u32(i % tour_points);
    const TourStep step = steps[entry / side_count];
    const QuadraturePoint point = points[step.first_point + k];
    const Edge from = edge(step, step.from, u32(entry % side_count), point.at);
    const Edge to = edge(step, step.to, u32(entry % side_count), point.at);
    table[entry].ratios[k] = to.ratio / from.ratio;
    table[entry].weights[k] = point.weight * (from.gain - to.gain);
  }
};

/// Item `i` keeps its `j`th total, or its side at depth `j`, at `i * item + j * element`.
struct Strides {
  u64 item;
  u64 element;
};

/// What a row does at a split that a tour has just reached. `sides` holds what it did above.
TW_FN u8 side_taken(TourStep step, ForestNode node, In<u32> words, Real x, Out<u8> sides,
                    u64 stride) {
  const bool failed =
      step.earlier_side != side_neither && sides[step.earlier_depth * stride] != step.earlier_side;
  const u32 taken = u32(goes_right(node, words, x));
  return u8(failed ? u32(side_neither) : taken);
}

/// An item takes one row through every `slices`th tour, and adds to totals of its own.
struct RunTours {
  TW_KERNEL(64)
  enum : u32 { cpu_grain = 4 };
  struct Params {
    u64 count;  // rows * slices
    MatrixShape shape;
    Strides totals;
    Strides sides;
    u32 tours;
    u32 slices;
  };

  static TW_FN void item(u64 i, Params p, In<u32> values, In<i64> offsets, In<u32> indices,
                         In<ForestNode> nodes, In<u32> words, In<EulerTour> tours,
                         In<TourStep> steps, In<StepFactors> table, Out<u8> all_sides,
                         Out<Real> all_totals) {
    const u32 row = u32(i % p.shape.rows);
    const Out<u8> sides = all_sides + i * p.sides.item;
    for (u32 index = u32(i / p.shape.rows); index < p.tours; index += p.slices) {
      const EulerTour tour = tours[index];
      const Out<Real> totals = all_totals + i * p.totals.item + tour.first_total * p.totals.element;
      Real products[tour_points];
      Real sums[tour_points];
      TW_UNROLL
      for (u32 k = 0; k < tour_points; ++k) {
        products[k] = real(1);
        sums[k] = real(0);
      }
      for (u32 at = tour.first_step; at < tour.end_step; ++at) {
        const TourStep step = steps[at];
        if (step.from == side_neither) {
          const ForestNode node = nodes[step.node];
          const Real x = feature_value(p.shape, values, offsets, indices, row, node.feature);
          sides[step.depth * p.sides.element] =
              side_taken(step, node, words, x, sides, p.sides.element);
        }
        const In<StepFactors> factors =
            table + u64(at) * side_count + sides[step.depth * p.sides.element];
        Real parts[tour_points];
        TW_UNROLL
        for (u32 k = 0; k < tour_points; ++k) {
          parts[k] = factors->weights[k] * sums[k];
          products[k] = products[k] * factors->ratios[k];
          sums[k] = sums[k] + step.leaf_value * products[k];
        }
        const Real gained = ((parts[0] + parts[4]) + (parts[2] + parts[6])) +
                            ((parts[1] + parts[5]) + (parts[3] + parts[7]));
        totals[step.used_feature * p.totals.element] =
            totals[step.used_feature * p.totals.element] + gained;
      }
    }
  }
};

/// Adds up the slices, as [row][output][column]. The last column is the output's expected value.
struct CollectTotals {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    Strides totals;
    u32 rows;
    u32 slices;
    u32 outputs;
    u32 columns;
    u32 used_features;
    u32 unused;
  };

  static TW_FN void item(u64 i, Params p, In<u32> used_feature_of, In<Real> expected,
                         In<Real> totals, Out<Real> contributions) {
    const u32 column = u32(i % p.columns);
    const u64 output = i / p.columns % p.outputs;
    const u64 row = i / p.columns / p.outputs;
    const bool is_last = column + 1 == p.columns;
    const u32 used_feature = is_last ? u32(unused_feature) : used_feature_of[column];
    Real total = real(0);
    if (is_last) total = expected[output];
    for (u64 slice = 0; used_feature != unused_feature && slice < p.slices; ++slice) {
      total = total + totals[(slice * p.rows + row) * p.totals.item +
                             (output * p.used_features + used_feature) * p.totals.element];
    }
    contributions[i] = total;
  }
};

}  // namespace boost
}  // namespace tanglewood
