#include "boost/learner/grow/monotone.h"

#include <algorithm>

#include "boost/parameters.h"
#include "kernel/real_math.kernel.h"

namespace tanglewood::boost {
namespace {

Bounds no_bounds() { return {-real_infinity(), real_infinity()}; }

/// Returns whether the bounds changed.
bool tighten(Bounds& bounds, Real value, bool is_upper) {
  Real& bound = is_upper ? bounds.highest : bounds.lowest;
  const bool tighter = is_upper ? value < bound : value > bound;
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
    : penalty_(parameters.monotone_penalty),
      features_(features),
      total_bins_(total_bins),
      nodes_(nodes) {
  if (parameters.monotone_constraints.empty()) return;
  if (parameters.monotone_constraints_method == "intermediate") method_ = Method::intermediate;
  if (parameters.monotone_constraints_method == "advanced") method_ = Method::advanced;
}

Real MonotoneConstraints::weight(u32 depth) const {
  if (penalty_ >= depth + 1.0) return epsilon();
  const Real loss = penalty_ <= 1
                        ? real(std::ldexp(penalty_, -int(depth)))
                        : exponential(real(penalty_ - 1 - depth) * (ln2_high() + ln2_low()));
  return real(1) - loss + epsilon();
}

MonotoneConstraints::Extent MonotoneConstraints::extent_in(const Box& box, u32 feature) {
  const auto found = std::ranges::find(box, feature, &Extent::feature);
  return found != box.end() ? *found : Extent{feature, 0, absent, true};
}

/// The bin ranges to which the numerical splits below `ancestor` confine a node's rows.
MonotoneConstraints::Box MonotoneConstraints::box_of(u32 node, u32 ancestor) const {
  Box box;
  for (; nodes_[node].parent != ancestor; node = nodes_[node].parent) {
    const GrowNode& parent = nodes_[nodes_[node].parent];
    if (parent.splits_categories()) continue;
    const u32 feature = parent.best_split.feature;
    const bool right = node != parent.children;
    Extent extent = extent_in(box, feature);
    if (right) extent.lowest = std::max(extent.lowest, parent.best().threshold + 1);
    if (!right) extent.highest = std::min(extent.highest, parent.best().threshold);
    extent.holds_missing &=
        features_[feature].missing != missing_none && sends_missing(parent, right);
    std::erase_if(box, [&](const Extent& old) { return old.feature == feature; });
    box.push_back(extent);
  }
  return box;
}

/// Adds the leaves under `found` that share values of every other feature with the box.
void MonotoneConstraints::add_touching(const Box& box, Neighbour found,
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
    const Extent own = extent_in(separates ? box : Box{}, feature);
    const bool has_missing = own.holds_missing && features_[feature].missing != missing_none;
    for (const bool right : {false, true}) {
      const u32 threshold = node.best().threshold;
      const bool overlaps = right ? own.highest > threshold : own.lowest <= threshold;
      if (overlaps || (has_missing && sends_missing(node, right))) {
        pending.push_back(node.children + u32(right));
      }
    }
  }
}

std::vector<MonotoneConstraints::Neighbour> MonotoneConstraints::neighbours(u32 leaf) const {
  std::vector<Neighbour> all;
  for (u32 own = leaf; nodes_[own].parent != absent; own = nodes_[own].parent) {
    const GrowNode& ancestor = nodes_[nodes_[own].parent];
    const i32 direction = features_[ancestor.best_split.feature].monotone;
    if (direction == 0) continue;
    const bool is_left = own == ancestor.children;
    const Neighbour sibling{ancestor.children + u32(is_left), is_left == (direction > 0),
                            ancestor.best_split.feature};
    add_touching(box_of(leaf, nodes_[own].parent), sibling, all);
  }
  return all;
}

void MonotoneConstraints::set_own_bounds(u32 leaf) {
  Bounds& bounds = nodes_[leaf].state.bounds = no_bounds();
  for (const Neighbour& other : neighbours(leaf)) {
    tighten(bounds, nodes_[other.leaf].value, other.is_above);
  }
}

std::vector<u32> MonotoneConstraints::constrain_children(u32 parent) {
  const u32 left = nodes_[parent].children;
  std::vector<u32> changed;
  if (method_ == Method::basic) {
    const i32 direction = features_[nodes_[parent].best_split.feature].monotone;
    if (direction == 0) return changed;
    const Real middle = (nodes_[left].value + nodes_[left + 1].value) / real(2);
    tighten(nodes_[left].state.bounds, middle, direction > 0);
    tighten(nodes_[left + 1].state.bounds, middle, direction < 0);
    return changed;
  }
  for (const u32 child : {left, left + 1}) {
    for (const Neighbour& other : neighbours(child)) {
      const bool tighter =
          tighten(nodes_[other.leaf].state.bounds, nodes_[child].value, !other.is_above);
      if (nodes_[other.leaf].parent != parent && nodes_[other.leaf].can_split() &&
          (tighter || bounds_each_threshold())) {
        changed.push_back(other.leaf);
      }
    }
  }
  std::ranges::sort(changed);
  changed.erase(std::unique(changed.begin(), changed.end()), changed.end());
  if (bounds_each_threshold()) {
    for (const u32 leaf : changed) set_own_bounds(leaf);
    for (const u32 leaf : {left, left + 1}) set_own_bounds(leaf);
  }
  return changed;
}

void MonotoneConstraints::append_threshold_bounds(u32 leaf, std::vector<ChildBounds>& all) const {
  const std::size_t first = all.size();
  all.resize(first + total_bins_, {no_bounds(), no_bounds()});
  const auto ends_of = [&](const Feature& feature) {
    return std::span(all).subspan(first + feature.bin_offset, feature.bins);
  };
  // A neighbour bounds the left child from its lowest bin on, and the right below its highest.
  const Box own = box_of(leaf);
  for (const Neighbour& other : neighbours(leaf)) {
    const Box box = box_of(other.leaf);
    const Real value = nodes_[other.leaf].value;
    for (u32 number = 0; number < features_.size(); ++number) {
      const Feature& feature = features_[number];
      Extent extent = extent_in(box, number);
      const bool share_missing = feature.missing != missing_none && extent.holds_missing &&
                                 extent_in(own, number).holds_missing;
      if (number == other.across || share_missing) extent = extent_in({}, number);
      const auto ends = ends_of(feature);
      tighten(ends[std::min(extent.lowest, feature.bins - 1)].left, value, other.is_above);
      if (extent.highest == 0) continue;
      tighten(ends[std::min(extent.highest, feature.bins) - 1].right, value, other.is_above);
    }
  }
  const auto carry = [](Bounds from, Bounds& to) {
    tighten(to, from.lowest, false);
    tighten(to, from.highest, true);
  };
  for (const Feature& feature : features_) {
    const auto ends = ends_of(feature);
    for (u32 bin = 1; bin < feature.bins; ++bin) carry(ends[bin - 1].left, ends[bin].left);
    for (u32 bin = feature.bins - 1; bin > 0; --bin) carry(ends[bin].right, ends[bin - 1].right);
  }
}

ChildBounds MonotoneConstraints::bounds_of_best(u32 leaf) const {
  const GrowNode& node = nodes_[leaf];
  if (!bounds_each_threshold() || node.splits_categories())
    return {node.state.bounds, node.state.bounds};
  std::vector<ChildBounds> all;
  append_threshold_bounds(leaf, all);
  return all[features_[node.best_split.feature].bin_offset + node.best().threshold];
}

}  // namespace tanglewood::boost
