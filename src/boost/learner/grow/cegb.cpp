#include "boost/learner/grow/cegb.h"

#include <algorithm>

#include "boost/collective.h"
#include "boost/learner/grow/cegb.kernel.h"
#include "boost/learner/split/subtract_and_screen.kernel.h"
#include "boost/parameters.h"
#include "runtime/launch.h"

namespace tanglewood::boost {
namespace {

std::vector<double> of_used_features(const std::vector<double>& costs, const Layout& layout) {
  std::vector<double> used;
  if (costs.empty()) return used;
  for (const Layout::UsedFeature& each : layout.used_features) used.push_back(costs[each.feature]);
  return used;
}

}  // namespace

bool Cegb::Offer::beats(const GrowNode& leaf) const {
  return candidate.gain > leaf.best().gain ||
         (candidate.gain == leaf.best().gain && feature < leaf.best_split.feature);
}

void Cegb::Offer::give_to(GrowNode& leaf) const {
  leaf.best_split.candidate = candidate;
  leaf.best_split.feature = feature;
  leaf.left_bins = left_bins;
}

bool Cegb::is_used(const Parameters& p) {
  return p.cegb_penalty_split > 0 || !p.cegb_penalty_feature_coupled.empty() ||
         !p.cegb_penalty_feature_lazy.empty();
}

Cegb::Cegb(WaveExecutor& executor, const Parameters& parameters, std::vector<GrowNode>& nodes)
    : executor_(executor),
      nodes_(nodes),
      tradeoff_(parameters.cegb_tradeoff),
      split_cost_(parameters.cegb_penalty_split),
      coupled_(of_used_features(parameters.cegb_penalty_feature_coupled, *executor.table().layout)),
      lazy_(of_used_features(parameters.cegb_penalty_feature_lazy, *executor.table().layout)),
      has_interaction_constraints_(!parameters.interaction_constraints.empty()),
      words_(divide_up(executor.split_finder().params().features, 32U)) {}

void Cegb::start_tree(GrowthHistory& history, std::span<const u32> features) {
  history_ = &history;
  features_ = features;
  unpaid_offers_.clear();
  if (!coupled_.empty()) history.paid_features.resize(coupled_.size());
  if (!lazy_.empty() && history.paid_rows.empty()) {
    const u64 rows = std::max(executor_.table().rows, 1U);  // a worker may have none
    history.paid_rows = zeros<u32>(executor_.queue(), rows * words_);
  }
}

u64 Cegb::first_row_of(const GrowNode& node) const {
  return row_offset({executor_.row_index().size() / 2, 0}, node.depth, node.begin);
}

void Cegb::read_wave(std::span<const u32> leaves) {
  Queue& queue = executor_.queue();
  const std::size_t each = lazy_.empty() ? 0 : std::size_t{32} * words_;
  paid_counts_.resize(leaves.size() * each);
  if (device_paid_counts_.size() < paid_counts_.size()) {
    device_paid_counts_ = queue.allocate<i64>(paid_counts_.size());
  }
  const Span<i64> counts = device_paid_counts_.subspan(0, paid_counts_.size());
  if (!lazy_.empty()) {
    fill_zero(queue, counts);
    for (std::size_t i = 0; i < leaves.size(); ++i) {
      if (leaves[i] == absent) continue;
      const u32 rows = nodes_[leaves[i]].best_split.worker_rows;
      launch<CountPaidRows>(queue, Cost{.operations = 20.0 * rows * words_},
                            {divide_up<u64>(rows, CountPaidRows::run_rows) * words_,
                             first_row_of(nodes_[leaves[i]]), rows, words_},
                            executor_.row_index(), history_->paid_rows,
                            counts.subspan(i * each, each).as<Atomic>());
    }
    if (executor_.is_sharded()) executor_.collective()->all_reduce(queue, counts);
  }
  const SplitFinder& finder = executor_.split_finder();
  const SplitParams& p = finder.params();
  candidates_.resize(leaves.size() * p.features);
  gain_upper_bounds_.resize(candidates_.size());
  category_lists_.resize(leaves.size() * p.categoricals * 2 * p.max_left_categories);
  queue.read_all(
      {{{finder.candidates().subspan(0, candidates_.size()), candidates_.data()},
        {finder.gain_upper_bounds().subspan(0, candidates_.size()), gain_upper_bounds_.data()},
        {finder.category_lists().subspan(0, category_lists_.size()), category_lists_.data()},
        {counts, paid_counts_.data()}}});
}

Cegb::Offer Cegb::offer_of(u32 wave_node, u32 feature) const {
  const SplitFinder& finder = executor_.split_finder();
  const Feature& own = finder.features()[feature];
  SplitCandidate best = candidates_[u64{wave_node} * finder.params().features + feature];
  best.gain = best.gain * own.weight;
  if (best.kind < split_lowest_categories) return {best, feature, {best.threshold}};
  const u32* bins = category_lists_.data() +
                    category_list_offset(finder.params(), wave_node, own.categorical, best.kind);
  return {best, feature, std::vector<u32>(bins, bins + best.threshold)};
}

double Cegb::cost_of(u32 wave_node, u32 rows, u32 feature) const {
  double cost = tradeoff_ * split_cost_ * rows;
  if (!coupled_.empty() && history_->paid_features[feature] == 0) {
    cost += tradeoff_ * coupled_[feature];
  }
  if (!lazy_.empty()) {
    const i64 unpaid = rows - paid_counts_[u64{wave_node} * 32 * words_ + feature];
    if (unpaid > 0) cost += tradeoff_ * (lazy_[feature] * double(unpaid));
  }
  return cost;
}

void Cegb::choose_splits(std::span<const u32> leaves, std::span<const Job> jobs,
                         std::span<const u32> bitsets) {
  if (jobs.front().kind == job_partition_only) return;
  read_wave(leaves);
  const SplitFinder& finder = executor_.split_finder();
  const SplitParams& p = finder.params();
  const auto rows_of = [&](u32 i) {
    return leaves[i] == absent ? 0 : nodes_[leaves[i]].best_split.rows;
  };
  unpaid_offers_.resize(nodes_.size());
  for (u32 i = 0; i < leaves.size(); ++i) {
    const Job& job = jobs[i / 2];
    const ChildCounts counts{{rows_of(i & ~1U), rows_of(i | 1)}};
    if (!is_searched(job.kind, counts, i % 2, p.min_data_in_leaf)) continue;
    GrowNode& leaf = nodes_[leaves[i]];
    leaf.best_split.candidate = no_candidate();
    leaf.best_split.feature = 0;
    unpaid_offers_[leaves[i]].clear();
    for (const u32 feature : features_) {
      // A feature that was not searched has a bound of 0, and an old candidate.
      const u64 at = u64{i} * p.features + feature;
      if (!(gain_upper_bounds_[at] > 0) || candidates_[at].kind == split_none) continue;
      Offer offer = offer_of(i, feature);
      const bool is_allowed = is_sampled(&job, counts, i % 2, feature, bitsets.data());
      // As in LightGBM, a later offer ignores the sample by node. But constraints must hold.
      if (couples_leaves() && history_->paid_features[feature] == 0 &&
          (is_allowed || !has_interaction_constraints_)) {
        unpaid_offers_[leaves[i]].push_back(offer);
      }
      Real& gain = offer.candidate.gain;
      gain = gain - real(cost_of(i, rows_of(i), feature));
      if (finder.features()[feature].monotone != 0) gain = gain * job.nodes[i % 2].monotone_weight;
      if (is_allowed && offer.beats(leaf)) offer.give_to(leaf);
    }
    leaf.may_gain_later = couples_leaves() && leaf.best().kind != split_none;
  }
}

std::vector<std::pair<u32, Cegb::Offer>> Cegb::pay_for(u32 node) {
  const BestSplit& split = nodes_[node].best_split;
  if (!lazy_.empty()) {
    launch<MarkPaidRows>(executor_.queue(),
                         {split.worker_rows, first_row_of(nodes_[node]), words_, split.feature},
                         executor_.row_index(), history_->paid_rows);
  }
  std::vector<std::pair<u32, Offer>> better;
  if (!couples_leaves()) return better;
  unpaid_offers_.resize(nodes_.size());
  unpaid_offers_[node] = {};
  if (std::exchange(history_->paid_features[split.feature], 1) != 0) return better;
  for (u32 leaf = 0; leaf < nodes_.size(); ++leaf) {
    const auto found = std::ranges::find(unpaid_offers_[leaf], split.feature, &Offer::feature);
    if (found == unpaid_offers_[leaf].end() || !nodes_[leaf].may_gain_later) continue;
    // LightGBM adds the cost to a gain from which it has taken none.
    found->candidate.gain = found->candidate.gain + real(tradeoff_ * coupled_[split.feature]);
    if (found->beats(nodes_[leaf])) better.emplace_back(leaf, *found);
  }
  return better;
}

}  // namespace tanglewood::boost
