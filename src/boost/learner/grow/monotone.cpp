#include "boost/learner/grow/monotone.h"

#include <algorithm>

#include "boost/parameters.h"
#include "kernel/real_math.kernel.h"

namespace tanglewood::boost {
namespace {

bool is_tighter(Real value, Real bound, bool is_upper) {
  return is_upper ? value < bound : value > bound;
}

/// Returns whether the bounds changed.
bool tighten(Bounds& bounds, Real value, bool is_upper) {
  Real& bound = is_upper ? bounds.highest : bounds.lowest;
  const bool tighter = is_tighter(value, bound, is_upper);
  if (tighter) bound = value;
  return tighter;
}

bool sends_missing(const GrowNode& node, bool right) {
  return right == (node.best().kind == split_default_right);
}

}  // namespace

MonotoneConstraints::MonotoneConstraints(const Parameters& parameters,
                                         const std::vector<Feature>& features, u32 total_bins,
                                         std::vector<GrowNode>& nodes)
    : features_(features), total_bins_(total_bins), nodes_(nodes) {
  if (parameters.monotone_constraints.empty()) return;
  if (parameters.monotone_constraints_method == "intermediate") method_ = Method::intermediate;
  if (parameters.monotone_constraints_method == "advanced") method_ = Method::advanced;
  // An empty child has a rounding error for a hessian, or the sums of missing zeros.
  refuses_empty_ = parameters.min_sum_hessian_in_leaf >= 1e-3 &&
                   std::ranges::count(features, u32{missing_zero}, &Feature::missing) == 0;
}

Real monotone_weight(double penalty, u32 depth) {
  if (penalty >= depth + 1.0) return epsilon();
  const Real loss = penalty <= 1
                        ? real(std::ldexp(penalty, -int(depth)))
                        : exponential(real(penalty - 1 - depth) * (ln2_high() + ln2_low()));
  return real(1) - loss + epsilon();
}

MonotoneConstraints::Extent MonotoneConstraints::extent_in(const Box& box, u32 feature) {
  const auto found = std::ranges::find(box, feature, &Extent::feature);
  return found != box.end() ? *found : Extent{feature, 0, absent, true};
}

/// Narrows a box to the side of its parent's split that a node lies on.
void MonotoneConstraints::confine(Box& box, u32 node) const {
  const GrowNode& parent = nodes_[nodes_[node].parent];
  if (parent.splits_categories()) return;
  const u32 feature = parent.best_split.feature;
  const bool right = node != parent.children;
  const auto found = std::ranges::find(box, feature, &Extent::feature);
  Extent& extent = found != box.end() ? *found : box.emplace_back(extent_in({}, feature));
  if (right) extent.lowest = std::max(extent.lowest, parent.best().threshold + 1);
  if (!right) extent.highest = std::min(extent.highest, parent.best().threshold);
  extent.holds_missing &=
      features_[feature].missing != missing_none && sends_missing(parent, right);
}

/// Adds the leaves under `found` that share values of every other feature with the box.
void MonotoneConstraints::add_touching(const Box& box, bool assume_missing, Neighbour found,
                                       std::vector<Neighbour>& all) const {
  for (std::vector<u32> pending{found.leaf}; !pending.empty();) {
    found.leaf = pending.back();
    pending.pop_back();
    const GrowNode& node = nodes_[found.leaf];
    if (node.children == absent) {
      all.push_back(found);
      continue;
    }
    const u32 feature = node.best_split.feature;
    const bool separates = !node.splits_categories() && feature != found.across;
    const Extent own = separates ? extent_in(box, feature) : extent_in({}, feature);
    const bool has_missing =
        (assume_missing || own.holds_missing) && features_[feature].missing != missing_none;
    for (const bool right : {false, true}) {
      const u32 threshold = node.best().threshold;
      const bool overlaps = right ? own.highest > threshold : own.lowest <= threshold;
      if (overlaps || (has_missing && sends_missing(node, right))) {
        pending.push_back(node.children + u32(right));
      }
    }
  }
}

/// With missing values a leaf need not be its neighbour's neighbour. `assume_missing` adds at least
/// the leaves that count this node among theirs.
std::vector<MonotoneConstraints::Neighbour> MonotoneConstraints::neighbours(
    u32 node, bool assume_missing) const {
  std::vector<Neighbour> all;
  Box box;  // of the splits below the ancestor
  for (u32 own = node; nodes_[own].parent != absent; own = nodes_[own].parent) {
    const GrowNode& ancestor = nodes_[nodes_[own].parent];
    if (const i32 direction = features_[ancestor.best_split.feature].monotone; direction != 0) {
      const bool is_left = own == ancestor.children;
      const Neighbour sibling{ancestor.children + u32(is_left), is_left == (direction > 0),
                              ancestor.best_split.feature};
      add_touching(box, assume_missing, sibling, all);
    }
    confine(box, own);
  }
  return all;
}

/// For how many thresholds, from its end of a feature, a child of the leaf misses a neighbour.
u32 MonotoneConstraints::gap(const Leaf& leaf, const Neighbour& other, u32 feature,
                             bool right) const {
  if (feature == other.across) return 0;
  const Extent extent = extent_in(leaves_[other.leaf].box, feature);
  const Extent own = extent_in(leaf.box, feature);
  const bool misses_only_empty =
      right ? extent.highest >= own.highest : extent.lowest <= own.lowest;
  if (own.holds_missing ? extent.holds_missing : misses_only_empty && refuses_empty_) return 0;
  const u32 bins = features_[feature].bins;
  return right ? bins - std::min(extent.highest, bins) : std::min(extent.lowest, bins - 1);
}

bool MonotoneConstraints::is_tightened(const Leaf& leaf, const Neighbour& other) const {
  const Real value = nodes_[other.leaf].value;
  Bounds bounds = leaf.bounds;
  return tighten(bounds, value, other.is_above) ||
         std::ranges::any_of(leaf.steps, [&](const Step& step) {
           return step.is_upper == other.is_above && is_tighter(value, step.value, step.is_upper) &&
                  gap(leaf, other, step.feature, step.right) < step.end;
         });
}

/// A child is bound by the first of these neighbours, all on one side, that it touches.
void MonotoneConstraints::add_steps(Leaf& leaf, std::span<const Neighbour> tightest_first,
                                    u32 feature, bool right) const {
  const Neighbour& tightest = tightest_first.front();
  u32 open = gap(leaf, tightest, feature, right);
  Real last = nodes_[tightest.leaf].value;
  const std::size_t first = leaf.steps.size();
  const auto extend = [&](u32 begin, Real value) {
    if (value != last)
      leaf.steps.push_back({feature, right, tightest.is_above, begin, open, value});
    if (leaf.steps.size() > first) leaf.steps.back().begin = begin;
    open = begin;
    last = value;
  };
  for (const Neighbour& other : tightest_first) {
    if (open == 0) return;
    if (const u32 begin = gap(leaf, other, feature, right); begin < open) {
      extend(begin, nodes_[other.leaf].value);
      leaf.binding.push_back(other.leaf);
    }
  }
  if (open > 0) extend(0, tightest.is_above ? real_infinity() : -real_infinity());
}

const MonotoneConstraints::Leaf& MonotoneConstraints::refreshed(u32 leaf) {
  Leaf& kept = leaves_[leaf];
  if (!kept.is_stale) return kept;
  Leaf fresh{.box = std::move(kept.box)};
  std::vector<Neighbour> all = neighbours(leaf);
  std::erase_if(all, [&](const Neighbour& other) { return is_nan(nodes_[other.leaf].value); });
  const auto below = std::ranges::partition(all, &Neighbour::is_above);
  for (const std::span<Neighbour> side : {std::span(all.begin(), below.begin()), {below}}) {
    if (side.empty()) continue;
    std::ranges::sort(side, [&](const Neighbour& a, const Neighbour& b) {
      return is_tighter(nodes_[a.leaf].value, nodes_[b.leaf].value, a.is_above);
    });
    tighten(fresh.bounds, nodes_[side[0].leaf].value, side[0].is_above);
    fresh.binding.push_back(side[0].leaf);
    for (const Extent& extent : leaves_[side[0].leaf].box) {
      for (const bool right : {false, true}) add_steps(fresh, side, extent.feature, right);
    }
  }
  fresh.has_changed = kept.has_changed || fresh.bounds.lowest != kept.bounds.lowest ||
                      fresh.bounds.highest != kept.bounds.highest ||
                      !std::ranges::is_permutation(fresh.steps, kept.steps);
  return kept = std::move(fresh);
}

/// Adds the children, and marks the leaves whose bounds the split may change.
void MonotoneConstraints::record_split(u32 parent) {
  const u32 left = nodes_[parent].children;
  leaves_.resize(left);
  for (const u32 child : {left, left + 1}) {
    leaves_.push_back({.box = leaves_[parent].box, .is_stale = true});
    confine(leaves_[child].box, child);
  }
  for (const Neighbour& other : neighbours(parent, true)) {
    Leaf& leaf = leaves_[other.leaf];
    const GrowNode& node = nodes_[other.leaf];
    if (leaf.is_stale || (!node.may_be_chosen() && node.forced == absent)) continue;
    leaf.is_stale = std::ranges::find(leaf.binding, parent) != leaf.binding.end() ||
                    is_tightened(leaf, {left, !other.is_above, other.across}) ||
                    is_tightened(leaf, {left + 1, !other.is_above, other.across});
  }
}

std::vector<u32> MonotoneConstraints::constrain_children(u32 parent) {
  const u32 left = nodes_[parent].children;
  std::vector<u32> changed;
  if (method_ == Method::basic) {
    bound_at_middle(features_[nodes_[parent].best_split.feature].monotone, nodes_[left],
                    nodes_[left + 1]);
    return changed;
  }
  for (const u32 child : {left, left + 1}) {
    for (const Neighbour& other : neighbours(child)) {
      const bool tighter =
          tighten(nodes_[other.leaf].state.bounds, nodes_[child].value, !other.is_above);
      if (nodes_[other.leaf].parent != parent && nodes_[other.leaf].may_be_chosen() &&
          (tighter || bounds_each_threshold())) {
        changed.push_back(other.leaf);
      }
    }
  }
  std::ranges::sort(changed);
  changed.erase(std::unique(changed.begin(), changed.end()), changed.end());
  if (bounds_each_threshold()) {
    record_split(parent);
    for (const u32 leaf : changed) nodes_[leaf].state.bounds = refreshed(leaf).bounds;
    for (const u32 leaf : {left, left + 1}) nodes_[leaf].state.bounds = refreshed(leaf).bounds;
  }
  return changed;
}

Real& MonotoneConstraints::Step::bound_in(ChildBounds& bounds) const {
  Bounds& own = right ? bounds.right : bounds.left;
  return is_upper ? own.highest : own.lowest;
}

void MonotoneConstraints::append_threshold_bounds(u32 leaf, std::vector<ChildBounds>& all) {
  const Leaf& own = refreshed(leaf);
  const std::size_t first = all.size();
  all.resize(first + total_bins_, {own.bounds, own.bounds});
  for (const Step& step : own.steps) {
    const Feature& feature = features_[step.feature];
    const u32 begin = feature.bin_offset + (step.right ? feature.bins - step.end : step.begin);
    for (ChildBounds& bounds : std::span(all).subspan(first + begin, step.end - step.begin)) {
      step.bound_in(bounds) = step.value;
    }
  }
  leaves_[leaf].has_changed = false;
}

ChildBounds MonotoneConstraints::bounds_of_best(u32 leaf) {
  const GrowNode& node = nodes_[leaf];
  if (!bounds_each_threshold() || node.splits_categories())
    return {node.state.bounds, node.state.bounds};
  const Leaf& own = refreshed(leaf);
  const u32 feature = node.best_split.feature;
  const u32 threshold = node.best().threshold;
  ChildBounds bounds{own.bounds, own.bounds};
  for (const Step& step : own.steps) {
    const u32 place = step.right ? features_[feature].bins - 1 - threshold : threshold;
    if (step.feature == feature && step.begin <= place && place < step.end) {
      step.bound_in(bounds) = step.value;
    }
  }
  return bounds;
}

}  // namespace tanglewood::boost
