#include "boost/learner/split/search.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "boost/learner/histogram/counts.kernel.h"
#include "boost/learner/split/scan.cpu.h"
#include "boost/learner/split/search.kernel.h"
#include "boost/learner/split/subtract_and_screen.cpu.h"
#include "boost/parameters.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

template <bool Categorical>
static void run_on_cpu(CpuLaunch<SearchFeatures<Categorical>> launch, const Job* jobs,
                       const Tally* tallies, const ChildBounds* slot_bounds, const u32* list,
                       const Feature* features, const Bin* pool, const f32* ceilings,
                       const f32* bars, u8* splittable, u64* /*keys*/, u32* lists,
                       Candidate* candidates) {
  const Searching& p = launch.params.searching;
  std::vector<std::pair<u32, u32>> contenders;
  for (u32 node = 0; node < 2 * p.jobs; ++node) {
    if (!is_searched(jobs[node / 2].work, tallies[node / 2], node % 2, p.least_in_leaf)) continue;
    for (const u32 number : std::span(list + launch.params.first, launch.params.count)) {
      if (is_contender(p, node, number, ceilings, bars)) contenders.emplace_back(node, number);
    }
  }
  launch.thread_pool.ranges(contenders.size(), 4, [&](std::size_t begin, std::size_t end) {
    for (const auto& [node, number] : std::span(contenders).subspan(begin, end - begin)) {
      const Job& job = jobs[node / 2];
      const Tally tally = tallies[node / 2];
      const Feature& feature = features[number];
      const u64 histogram = histogram_of(&job, tally, node % 2);
      const Bin* bins = pool + histogram * p.slots + feature.first_slot;
      const Scan scan = start_scan(p, job.nodes[node % 2], tally.rows[node % 2], feature, number,
                                   bins[feature.usual_bin]);
      const Candidate best = Categorical ? scan_categories(p, scan, node, bins, lists)
                                         : scan_numbers(p, scan, bins, slot_bounds);
      splittable[histogram * p.features + number] = u8(best.cut != cut_none);
      candidates[u64{node} * p.features + number] = best;
    }
  });
}

static void run_on_cpu(CpuLaunch<PickSplits> launch, const Job* jobs, const Tally* own,
                       const Tally* tallies, const u32* words, const Feature* features,
                       const f32* ceilings, const f32* bars, const Candidate* candidates,
                       const u32* lists, Outcome* outcomes, u32* left_bins) {
  const Searching& p = launch.params;
  const std::size_t grain = 1 + 2048 / (p.features + 1);
  launch.thread_pool.ranges(launch.groups, grain, [&](std::size_t begin, std::size_t end) {
    for (u32 node = u32(begin); node < end; ++node) {
      const Pick pick =
          pick_among(p, node, 0, 1, jobs, tallies, words, features, ceilings, bars, candidates);
      report_pick(p, node, pick, jobs, own, tallies, features, candidates, lists, outcomes,
                  left_bins);
    }
  });
}

namespace {

template <class Values>
void require_one_each(const char* name, const Values& values, const Layout& layout) {
  if (!values.empty() && values.size() != layout.features.size()) {
    fail(name, " has ", values.size(), " values, but the data has ", layout.features.size(),
         " features");
  }
}

Searching rules_of(const Layout& layout, const Parameters& p) {
  u32 adjustments = 0;
  if (p.lambda_l1 > 0) adjustments |= adjust_l1;
  if (p.max_delta_step > 0) adjustments |= adjust_step;
  if (real(p.path_smooth) > epsilon()) adjustments |= adjust_smooth;
  if (!p.monotone_constraints.empty()) adjustments |= adjust_bounds;
  Searching rules{};
  rules.regulariser = {real(p.lambda_l1),
                       real(p.lambda_l2),
                       real(p.max_delta_step),
                       real(p.path_smooth),
                       real(0),
                       adjustments,
                       0};
  rules.least_gain = real(p.min_gain_to_split);
  rules.least_hessian = real(p.min_sum_hessian_in_leaf);
  rules.category_smoothing = real(p.cat_smooth);
  rules.category_l2 = real(p.cat_l2);
  rules.features = u32(layout.places.size());
  rules.slots = layout.slots;
  rules.least_in_leaf = p.min_data_in_leaf;
  rules.least_in_group = p.min_data_per_group;
  rules.one_hot_bins = p.max_cat_to_onehot;
  rules.random_thresholds = p.extra_trees;
  rules.exact_counts = p.exact_leaf_counts;
  return rules;
}

}  // namespace

Searcher::Searcher(Queue& queue, const Layout& layout, const Parameters& parameters, u32 most_jobs)
    : queue_(queue),
      rules_(rules_of(layout, parameters)),
      is_screened_(rules_.regulariser.adjustments == 0 && !parameters.extra_trees &&
                   parameters.feature_contri.empty() && !parameters.exact_leaf_counts) {
  const auto& monotone = parameters.monotone_constraints;
  const auto& weights = parameters.feature_contri;
  require_one_each("monotone_constraints", monotone, layout);
  require_one_each("feature_contri", weights, layout);
  for (const Layout::Place& place : layout.places) {
    const FeatureBins& bins = layout.features[place.feature];
    features_.push_back(
        {.weight = real(weights.empty() ? 1 : std::max(0.0, weights[place.feature])),
         .first_slot = place.first_slot,
         .bins = bins.count,
         .usual_bin = bins.usual_bin,
         .zero_bin = bins.zero_bin,
         .missing = bins.missing,
         .monotone = monotone.empty() ? 0 : monotone[place.feature],
         .categorical = bins.categorical ? rules_.categoricals : absent,
         .first_key = rules_.category_bins});
    if (!bins.categorical) continue;
    if (features_.back().monotone != 0) {
      fail("monotone_constraints cannot apply to feature ", place.feature,
           ", which is categorical");
    }
    ++rules_.categoricals;
    rules_.category_bins += bins.count;
    rules_.most_categories = std::max(rules_.most_categories,
                                      std::min<u32>(parameters.max_cat_threshold, bins.count / 2));
  }
  std::vector<u32> list(features_.size());
  std::iota(list.begin(), list.end(), 0U);
  std::ranges::stable_partition(list, [&](u32 i) { return features_[i].categorical == absent; });

  const std::size_t nodes = std::size_t{2} * most_jobs;
  device_features_ = queue.upload(features_);
  list_ = queue.upload(list);
  keys_ = queue.allocate<u64>(nodes * rules_.category_bins);
  lists_ = queue.allocate<u32>(nodes * rules_.categoricals * 2 * rules_.most_categories);
  ceilings_ = queue.allocate<f32>(nodes * features_.size());
  candidates_ = queue.allocate<Candidate>(nodes * features_.size());
  report_.resize(nodes * (sizeof(Outcome) + rules_.most_categories * sizeof(u32)));
  device_report_ = queue.allocate<u8>(report_.size());
}

void Searcher::start_tree(Units units) {
  rules_.regulariser.gradient_unit = units.gradient;
  rules_.hessian_unit = units.hessian;
  const double per_hessian = 1 / units.hessian.value;
  const double per_score = units.hessian.value / units.gradient.value / units.gradient.value;
  const std::array in_units{rules_.regulariser.l2.value * per_hessian,
                            rules_.least_gain.value * per_score,
                            rules_.least_hessian.value * per_hessian,
                            // Two sums are cut to whole units, and the search adds three epsilons.
                            3 + 4 * epsilon().value * per_hessian};
  rules_.screening = {real(per_hessian), 0, 0, 0, 0, 0, 0};
  if (!is_screened_ || std::ranges::max(in_units) > 1e18) return;
  rules_.screening = {real(per_hessian),
                      f32(in_units[0]),
                      f32(in_units[1]),
                      f32(in_units[2]),
                      f32(in_units[3]),
                      1,
                      0};
}

void Searcher::run(const WaveBuffers& wave, u32 tree_features, Span<Bin> pool,
                   Span<u8> splittable) {
  rules_.jobs = u32(wave.jobs.size());
  rules_.tree_features = tree_features;
  if (rules_.exact_counts != 0) {
    launch<CompleteCounts>(queue_, {u64{rules_.jobs} * rules_.features, rules_}, wave.jobs,
                           wave.tallies, wave.words, device_features_, splittable, pool);
  }
  // Both nodes of each job pass over every bin. Most features stop at the float32 screen.
  const double bins = 2.0 * rules_.jobs * rules_.slots;
  const Cost cost{.operations = 200 * bins, .real_operations = (is_screened_ ? 2 : 40) * bins};
  launch<SurveyFeatures>(queue_, Cost{.operations = cost.operations},
                         u64{rules_.jobs} * rules_.features, rules_, wave.jobs, wave.tallies,
                         wave.words, device_features_, pool, splittable, ceilings_,
                         wave.bars.as<Atomic>());
  const auto search = [&]<class Kernel>(Kernel, u32 first, u32 count) {
    launch<Kernel>(queue_, cost, divide_up<u64>(u64{2} * rules_.jobs * count, Kernel::warps),
                   {rules_, first, count}, wave.jobs, wave.tallies, wave.slot_bounds, list_,
                   device_features_, pool, ceilings_, wave.bars, splittable, keys_, lists_,
                   candidates_);
  };
  const u32 numericals = rules_.features - rules_.categoricals;
  search(SearchFeatures<false>{}, 0, numericals);
  search(SearchFeatures<true>{}, numericals, rules_.categoricals);

  const std::size_t nodes = 2 * wave.jobs.size();
  const std::size_t outcome_bytes = nodes * sizeof(Outcome);
  const std::size_t bin_bytes = nodes * rules_.most_categories * sizeof(u32);
  launch<PickSplits>(queue_, nodes, rules_, wave.jobs, wave.own_tallies, wave.tallies, wave.words,
                     device_features_, ceilings_, wave.bars, candidates_, lists_,
                     device_report_.subspan(0, outcome_bytes).as<Outcome>(),
                     device_report_.subspan(outcome_bytes, bin_bytes).as<u32>());
  queue_.read(device_report_.subspan(0, outcome_bytes + bin_bytes), report_.data());
}

const Outcome& Searcher::outcome(std::size_t node) const {
  return reinterpret_cast<const Outcome*>(report_.data())[node];
}

std::span<const u32> Searcher::left_bins(std::size_t node) const {
  const Candidate& best = outcome(node).best;
  if (best.cut == cut_one_category) return {&best.threshold, 1};
  if (best.cut < cut_lowest) return {};
  const auto* all = reinterpret_cast<const u32*>(&report_[2 * sizeof(Outcome) * rules_.jobs]);
  return {all + node * rules_.most_categories, best.threshold};
}

}  // namespace tanglewood::boost
