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

bool sends_missing(const Bud& bud, bool right) {
  return right == (bud.best().cut == cut_missing_right);
}

}  // namespace

Monotone::Monotone(const Parameters& parameters, const std::vector<Feature>& features, u32 slots,
                   std::vector<Bud>& buds)
    : penalty_(parameters.monotone_penalty), features_(features), slots_(slots), buds_(buds) {
  if (parameters.monotone_constraints.empty()) return;
  if (parameters.monotone_constraints_method == "intermediate") method_ = Method::intermediate;
  if (parameters.monotone_constraints_method == "advanced") method_ = Method::advanced;
}

Real Monotone::weight(u32 depth) const {
  if (penalty_ >= depth + 1.0) return epsilon();
  const Real loss = penalty_ <= 1
                        ? real(std::ldexp(penalty_, -int(depth)))
                        : exponential(real(penalty_ - 1 - depth) * (ln2_high() + ln2_low()));
  return real(1) - loss + epsilon();
}

Monotone::Extent Monotone::extent_in(const Box& box, u32 feature) {
  const auto found = std::ranges::find(box, feature, &Extent::feature);
  return found != box.end() ? *found : Extent{feature, 0, absent, true};
}

/// What the numerical splits below `ancestor` say of a bud's rows.
Monotone::Box Monotone::box_of(u32 bud, u32 ancestor) const {
  Box box;
  for (; buds_[bud].parent != ancestor; bud = buds_[bud].parent) {
    const Bud& parent = buds_[buds_[bud].parent];
    if (parent.splits_categories()) continue;
    const u32 feature = parent.outcome.feature;
    const bool right = bud != parent.children;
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
void Monotone::add_touching(const Box& box, Neighbour found, std::vector<Neighbour>& all) const {
  for (std::vector<u32> pending{found.leaf}; !pending.empty();) {
    found.leaf = pending.back();
    pending.pop_back();
    const Bud& bud = buds_[found.leaf];
    if (bud.children == absent) {
      all.push_back(found);
      continue;
    }
    const u32 feature = bud.outcome.feature;
    const bool parts = !bud.splits_categories() && feature != found.across;
    const Extent own = extent_in(parts ? box : Box{}, feature);
    const bool has_missing = own.holds_missing && features_[feature].missing != missing_none;
    for (const bool right : {false, true}) {
      const u32 threshold = bud.best().threshold;
      const bool overlaps = right ? own.highest > threshold : own.lowest <= threshold;
      if (overlaps || (has_missing && sends_missing(bud, right))) {
        pending.push_back(bud.children + u32(right));
      }
    }
  }
}

std::vector<Monotone::Neighbour> Monotone::neighbours(u32 leaf) const {
  std::vector<Neighbour> all;
  for (u32 own = leaf; buds_[own].parent != absent; own = buds_[own].parent) {
    const Bud& fork = buds_[buds_[own].parent];
    const i32 direction = features_[fork.outcome.feature].monotone;
    if (direction == 0) continue;
    const bool is_left = own == fork.children;
    const Neighbour beyond{fork.children + u32(is_left), is_left == (direction > 0),
                           fork.outcome.feature};
    add_touching(box_of(leaf, buds_[own].parent), beyond, all);
  }
  return all;
}

void Monotone::set_own_bounds(u32 leaf) {
  Bounds& bounds = buds_[leaf].node.bounds = no_bounds();
  for (const Neighbour& other : neighbours(leaf)) {
    tighten(bounds, buds_[other.leaf].value, other.is_above);
  }
}

std::vector<u32> Monotone::constrain_children(u32 parent) {
  const u32 left = buds_[parent].children;
  std::vector<u32> changed;
  if (method_ == Method::basic) {
    const i32 direction = features_[buds_[parent].outcome.feature].monotone;
    if (direction == 0) return changed;
    const Real middle = (buds_[left].value + buds_[left + 1].value) / real(2);
    tighten(buds_[left].node.bounds, middle, direction > 0);
    tighten(buds_[left + 1].node.bounds, middle, direction < 0);
    return changed;
  }
  for (const u32 child : {left, left + 1}) {
    for (const Neighbour& other : neighbours(child)) {
      const bool tighter =
          tighten(buds_[other.leaf].node.bounds, buds_[child].value, !other.is_above);
      if (buds_[other.leaf].parent != parent && buds_[other.leaf].can_split() &&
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

void Monotone::append_slot_bounds(u32 leaf, std::vector<ChildBounds>& all) const {
  const std::size_t first = all.size();
  all.resize(first + slots_, {no_bounds(), no_bounds()});
  const auto ends_of = [&](const Feature& feature) {
    return std::span(all).subspan(first + feature.first_slot, feature.bins);
  };
  // A neighbour binds the left child from its lowest bin on, and the right one below its highest.
  const Box own = box_of(leaf);
  for (const Neighbour& other : neighbours(leaf)) {
    const Box box = box_of(other.leaf);
    const Real value = buds_[other.leaf].value;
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

ChildBounds Monotone::bounds_of_best(u32 leaf) const {
  const Bud& bud = buds_[leaf];
  if (!bounds_each_threshold() || bud.splits_categories())
    return {bud.node.bounds, bud.node.bounds};
  std::vector<ChildBounds> all;
  append_slot_bounds(leaf, all);
  return all[features_[bud.outcome.feature].first_slot + bud.best().threshold];
}

}  // namespace tanglewood::boost
