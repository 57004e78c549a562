#include "boost/learner/grow/feature_sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "boost/parameters.h"

namespace tanglewood::boost {
namespace {

u32 sample_count(std::size_t count, double fraction) {
  return std::max(u32(std::floor(double(count) * fraction + 0.5)), count > 0 ? 1U : 0U);
}

std::vector<u32> usable_among(const Layout& layout, const std::vector<int>& columns) {
  std::vector<u32> features;
  for (const int column : columns) {
    if (column < 0 || std::size_t(column) >= layout.features.size()) {
      fail("interaction_constraints names feature ", column, ", but the data has ",
           layout.features.size(), " features");
    }
    const auto used = std::ranges::lower_bound(layout.used_features, u32(column), {},
                                               &Layout::UsedFeature::feature);
    if (layout.features[column].usable)
      features.push_back(u32(used - layout.used_features.begin()));
  }
  std::ranges::sort(features);
  return features;
}

}  // namespace

void check_interaction_constraints(const Layout& layout, const Parameters& parameters) {
  for (const auto& columns : parameters.interaction_constraints) usable_among(layout, columns);
}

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
  tree_features_.resize(layout_.used_features.size());
  std::iota(tree_features_.begin(), tree_features_.end(), 0U);
  next_tree();  // LightGBM discards a draw here too
}

std::span<const u32> FeatureSampler::next_tree() {
  const std::size_t all = layout_.used_features.size();
  if (tree_fraction_ < 1)
    tree_features_ = random_.choose(sample_count(all, tree_fraction_), u32(all));
  return tree_features_;
}

std::vector<u32> FeatureSampler::allowed_after(std::span<const u32> branch_features) const {
  if (groups_.empty()) return tree_features_;
  std::vector<bool> allowed(layout_.used_features.size());
  for (const auto& group : groups_) {
    const auto holds = [&](u32 feature) { return std::ranges::binary_search(group, feature); };
    if (!std::ranges::all_of(branch_features, holds)) continue;
    for (const u32 feature : group) allowed[feature] = true;
  }
  std::vector<u32> features = tree_features_;
  std::erase_if(features, [&](u32 feature) { return !allowed[feature]; });
  return features;
}

std::vector<u32> FeatureSampler::next_node(std::span<const u32> branch_features) {
  std::vector<u32> allowed = allowed_after(branch_features);
  if (!samples_by_node()) return allowed;
  const u32 count =
      std::min(sample_count(tree_features_.size(), node_fraction_), u32(allowed.size()));
  std::vector<u32> chosen = random_.choose(count, u32(allowed.size()));
  for (u32& feature : chosen) feature = allowed[feature];
  return chosen;
}

}  // namespace tanglewood::boost
