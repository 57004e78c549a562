#include "boost/predict/tours.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numbers>

#include "runtime/interrupt.h"

namespace tanglewood::boost {
namespace {

/// Gauss-Legendre on [0, 1], by Newton's method on the recurrence of the polynomials.
void append_rule(u32 count, std::vector<QuadraturePoint>& points) {
  for (u32 i = 0; i < count; ++i) {
    double x = std::cos(std::numbers::pi * (i + 0.75) / (count + 0.5));
    double slope = 0;
    for (int pass = 0; pass < 6; ++pass) {
      double value = 1;
      double lower = 0;
      for (u32 n = 1; n <= count; ++n) {
        lower = std::exchange(value, ((2 * n - 1) * x * value - (n - 1) * lower) / n);
      }
      slope = count * (x * value - lower) / (x * x - 1);
      x -= value / slope;
    }
    points.push_back({real((1 - x) / 2), real(1 / ((1 - x * x) * slope * slope))});
  }
}

/// A tour multiplies by each ratio and later divides by it, so none may be zero.
double fraction_of(i64 count, i64 total) {
  return total > 0 ? std::max(double(count) / double(total), 1e-30) : 0.5;
}

/// The Euler tour of a whole tree, for the first points of a quadrature rule.
struct TreeTour {
  TreeTour(const Tree& tree, u32 first_node, const std::vector<u32>& used_feature_of) {
    const auto count_of = [&](i32 at) {
      return at < 0 ? tree.leaves[~at].count : tree.splits[at].count;
    };
    std::vector<PathNode> path;
    const auto enter = [&](i32 node, double cover) {
      const Tree::Split& split = tree.splits[node];
      PathNode path_node{{.zero_fraction = real(1),
                          .left_fraction = real(fraction_of(count_of(split.left), split.count)),
                          .right_fraction = real(fraction_of(count_of(split.right), split.count)),
                          .leaf_value = real(0),
                          .node = first_node + node,
                          .used_feature = used_feature_of[split.feature],
                          .depth = u32(path.size()),
                          .earlier_depth = 0,
                          .first_point = 0,
                          .earlier_side = side_neither,
                          .from = side_neither,
                          .to = side_neither},
                         cover,
                         path.empty() ? 1 : path.back().features + 1};
      const auto earlier = std::find_if(path.rbegin(), path.rend(), [&](const PathNode& above) {
        return above.step.used_feature == path_node.step.used_feature;
      });
      if (earlier != path.rend()) {
        path_node.step.zero_fraction =
            earlier->step.zero_fraction * fraction_entered(earlier->step);
        path_node.step.earlier_depth = earlier->step.depth;
        path_node.step.earlier_side = u8(earlier->step.to);
        --path_node.features;
      }
      path.push_back(path_node);
      features = std::max(features, path_node.features);
      depths = std::max(depths, u32(path.size()));
    };

    for (enter(0, 1); !path.empty();) {
      TourStep& step = path.back().step;
      step.from = u8(step.to);
      step.to = (step.to + 1) % side_count;
      steps.push_back(step);
      if (step.to == side_neither) {
        path.pop_back();
        continue;
      }
      const Tree::Split& split = tree.splits[step.node - first_node];
      const i32 child = step.to == side_left ? split.left : split.right;
      const double cover = path.back().cover * fraction_entered(step).value;
      min_cover = std::min(min_cover, cover);
      if (child >= 0) {
        enter(child, cover);
      } else {
        steps.back().leaf_value = real(tree.leaves[~child].value);
      }
    }
  }

  struct PathNode {
    TourStep step;
    double cover;
    u32 features;  // distinct ones, from the root to here
  };

  static Real fraction_entered(const TourStep& step) {
    return step.to == side_left ? step.left_fraction : step.right_fraction;
  }

  /// Calls `body` with the steps of each tour. In a very deep tree a product may underflow, and
  /// could not be divided back, so there each leaf has a tour from the root and back.
  void for_each_tour(const std::function<void(std::span<const TourStep>)>& body) const {
    if (features <= 64 && min_cover > 1e-90) return body(steps);
    std::vector<TourStep> down;
    for (const TourStep& step : steps) {
      down.resize(step.depth);
      down.push_back(step);
      down.back().from = side_neither;
      if (step.leaf_value.value == 0) continue;
      std::vector<TourStep> tour = down;
      for (std::size_t depth = down.size(); depth-- > 0;) {
        TourStep& up = tour.emplace_back(down[depth]);
        up.from = u8(std::exchange(up.to, side_neither));
        up.leaf_value = real(0);
      }
      body(tour);
    }
  }

  std::vector<TourStep> steps;
  u32 features = 0;  // the most on one path
  u32 depths = 0;
  double min_cover = 1;
};

double expected_value(const Tree& tree) {
  if (tree.splits.empty()) return tree.leaves.front().value;
  const i64 rows = tree.splits.front().count;
  if (rows <= 0) fail("SHAP values need the trees' row counts, which this model lacks");
  double value = 0;
  for (const Tree::Leaf& leaf : tree.leaves)
    value += double(leaf.count) / double(rows) * leaf.value;
  return value;
}

}  // namespace

TourPlan::TourPlan(const Capabilities& device, std::span<const Tree> trees, u32 outputs,
                   u32 features)
    : used_feature_of(features, unused_feature), expected(outputs, real(0)) {
  for (std::size_t i = 0; i < trees.size(); ++i) {
    expected[i % outputs].value += expected_value(trees[i]);
    for (const Tree::Split& split : trees[i].splits) used_feature_of[split.feature] = 0;
  }
  for (u32 feature = 0; feature < features; ++feature) {
    if (used_feature_of[feature] == unused_feature) continue;
    used_feature_of[feature] = u32(used_features.size());
    used_feature_of.push_back(u32(used_features.size()));
    used_features.push_back(feature);
  }

  // Every row reads a batch's whole table: on the CPU it should stay in a core's own cache. One
  // thread may take all its steps, and with software doubles 2 MB of them last about 0.1 s.
  const std::size_t table_bytes = device.runs_cpu_loops ? 256 << 10
                                  : device.has_f64      ? 64 << 20
                                                        : 2 << 20;
  std::vector<EulerTour> tours;
  std::vector<TourStep> steps;
  const auto close_batch = [&] {
    largest = {std::max(largest.tours, tours.size()), std::max(largest.steps, steps.size())};
    if (!tours.empty()) batches.push_back({tours, steps});
    tours.clear();
    steps.clear();
  };
  std::map<u32, u32> rule_starts;
  u32 first_node = 0;
  for (std::size_t i = 0; i < trees.size(); first_node += laid_out_splits(trees[i++]).size()) {
    if (trees[i].splits.empty()) continue;
    poll_interrupt();
    const TreeTour tree_tour(trees[i], first_node, used_feature_of);
    depths = std::max(depths, tree_tour.depths);
    // Exact up to 256 features on one path. Beyond that the integrand is smooth enough as it is.
    constexpr u32 max_points = 128;
    const u32 count =
        std::min(divide_up<u32>(tree_tour.features, 2 * tour_points) * tour_points, max_points);
    const auto [rule, is_new] = rule_starts.emplace(count, u32(points.size()));
    if (is_new) append_rule(count, points);
    tree_tour.for_each_tour([&, first = rule->second](std::span<const TourStep> tour) {
      for (u32 point = first; point < first + count; point += tour_points) {
        tours.push_back({u32(steps.size()), u32(steps.size() + tour.size()),
                         u32(i % outputs * used_features.size())});
        for (const TourStep& step : tour) steps.emplace_back(step).first_point = u16(point);
        if (steps.size() * side_count * sizeof(StepFactors) >= table_bytes) close_batch();
      }
    });
  }
  close_batch();
}

}  // namespace tanglewood::boost
