#include "boost/learner/grow/feature_sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "boost/parameters.h"

namespace tanglewood::boost {
namespace {

u32 share_of(std::size_t count, double fraction) {
  return std::max(u32(std::floor(double(count) * fraction + 0.5)), count > 0 ? 1U : 0U);
}

std::vector<u32> usable_among(const Layout& layout, const std::vector<int>& columns) {
  std::vector<u32> features;
  for (const int column : columns) {
    if (column < 0 || std::size_t(column) >= layout.features.size()) {
      fail("interaction_constraints names feature ", column, ", but the data has ",
           layout.features.size(), " features");
    }
    const auto place =
        std::ranges::lower_bound(layout.places, u32(column), {}, &Layout::Place::feature);
    if (layout.features[column].usable) features.push_back(u32(place - layout.places.begin()));
  }
  std::ranges::sort(features);
  return features;
}

}  // namespace

FeatureSampler::FeatureSampler(const Layout& layout, const Parameters& parameters)
    : layout_(layout), seed_(parameters.feature_fraction_seed), random_(seed_) {
  reset_parameters(parameters);
}

void FeatureSampler::reset_parameters(const Parameters& parameters) {
  std::vector<std::vector<u32>> groups;
  for (const auto& columns : parameters.interaction_constraints) {
    groups.push_back(usable_among(layout_, columns));
  }
  groups_ = std::move(groups);
  tree_fraction_ = parameters.feature_fraction;
  node_fraction_ = parameters.feature_fraction_bynode;
  if (seed_ != parameters.feature_fraction_seed) {
    seed_ = parameters.feature_fraction_seed;
    random_ = Random(seed_);
  }
  of_tree_.resize(layout_.places.size());
  std::iota(of_tree_.begin(), of_tree_.end(), 0U);
  next_tree();  // LightGBM discards a draw here too
}

std::span<const u32> FeatureSampler::next_tree() {
  const std::size_t all = layout_.places.size();
  if (tree_fraction_ < 1) of_tree_ = random_.choose(share_of(all, tree_fraction_), u32(all));
  return of_tree_;
}

std::vector<u32> FeatureSampler::allowed_after(std::span<const u32> ancestral) const {
  if (groups_.empty()) return of_tree_;
  std::vector<bool> allowed(layout_.places.size());
  for (const auto& group : groups_) {
    const auto holds = [&](u32 feature) { return std::ranges::binary_search(group, feature); };
    if (!std::ranges::all_of(ancestral, holds)) continue;
    for (const u32 feature : group) allowed[feature] = true;
  }
  std::vector<u32> features = of_tree_;
  std::erase_if(features, [&](u32 feature) { return !allowed[feature]; });
  return features;
}

std::vector<u32> FeatureSampler::next_node(std::span<const u32> ancestral) {
  std::vector<u32> allowed = allowed_after(ancestral);
  if (!draws_by_node()) return allowed;
  const u32 count = std::min(share_of(of_tree_.size(), node_fraction_), u32(allowed.size()));
  std::vector<u32> chosen = random_.choose(count, u32(allowed.size()));
  for (u32& feature : chosen) feature = allowed[feature];
  return chosen;
}

}  // namespace tanglewood::boost
