#include "boost/learner/search.h"

#include <algorithm>
#include <numeric>

#include "boost/learner/cpu_scan.h"
#include "boost/learner/search.kernel.h"
#include "boost/parameters.h"
#include "runtime/launch.h"
#include "runtime/simd.h"

namespace tanglewood::boost {

static void subtract(Bin* __restrict whole, const Bin* __restrict part, u32 begin, u32 end) {
  with_simd([=](auto) {
    for (std::size_t bin = begin; bin < end; ++bin) {
      whole[bin].gradient -= part[bin].gradient;
      whole[bin].hessian -= part[bin].hessian;
    }
  });
}

template <bool Categorical>
static void run_on_cpu(CpuLaunch<SearchFeatures<Categorical>> launch, const Job* jobs,
                       const Tally* tallies, const u32* words, const ChildBounds* slot_bounds,
                       const u32* list, const Feature* features, Bin* pool, u8* splittable,
                       u64* /*keys*/, u32* lists, Candidate* candidates) {
  const Searching& p = launch.params.searching;
  const auto search = [&](u32 job_number, u32 number) {
    const Job& job = jobs[job_number];
    if (job.work == work_finish) return;
    const Tally tally = tallies[job_number];
    const Feature& feature = features[number];
    const bool tried = is_tried(p, &job, tally, number, words, splittable);
    const u32 usual = feature.usual_bin;
    const Bin* sibling = nullptr;
    for (u32 turn = 0; turn < (job.work == work_expand ? 2U : 1U); ++turn) {
      const u32 side = summed_side(job.work, tally) ^ turn;
      const u32 node = 2 * job_number + side;
      const bool is_fresh = turn == 0 && job.work != work_revisit;
      const u64 histogram = is_fresh ? job.fresh : job.inherited;
      Bin* bins = pool + histogram * p.slots + feature.first_slot;
      if (tried && is_fresh) {
        bins[usual] = usual != 0 ? usual_remainder(p, feature, job.nodes[side], bins) : Bin{};
        sibling = bins;
      } else if (tried && turn == 1) {
        subtract(bins, sibling, 0, usual);
        bins[usual] = usual_difference(bins[usual], sibling[usual]);
        subtract(bins, sibling, usual + 1, feature.bins);
      }
      Candidate best = no_candidate();
      if (tried && is_searched(job.work, tally, side, p.least_in_leaf)) {
        const Scan scan =
            start_scan(p, job.nodes[side], tally.rows[side], feature, number, bins[usual]);
        best = Categorical ? scan_categories(p, scan, node, bins, lists)
                           : scan_numbers(p, scan, bins, slot_bounds);
      }
      splittable[histogram * p.features + number] = best.cut != cut_none;
      candidates[u64{node} * p.features + number] = best;
    }
  };
  const u32 count = launch.params.count;
  const std::size_t grain = 1 + std::size_t{1024} * p.features / p.slots;
  launch.workers.ranges(launch.groups, grain, [&](std::size_t begin, std::size_t end) {
    for (u32 i = u32(begin); i < end; ++i) search(i / count, list[launch.params.first + i % count]);
  });
}

static void run_on_cpu(CpuLaunch<PickSplits> launch, const Job* jobs, const Tally* own,
                       const Tally* tallies, const u32* words, const Feature* features,
                       const Candidate* candidates, const u32* lists, Outcome* outcomes,
                       u32* left_bins) {
  const Searching& p = launch.params;
  const std::size_t grain = 1 + 2048 / (p.features + 1);
  launch.workers.ranges(launch.groups, grain, [&](std::size_t begin, std::size_t end) {
    for (u32 node = u32(begin); node < end; ++node) {
      const Pick pick = pick_among(p, node, 0, 1, jobs, tallies, words, features, candidates);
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
  return rules;
}

}  // namespace

Searcher::Searcher(Queue& queue, const Layout& layout, const Parameters& parameters, u32 most_jobs)
    : queue_(queue), rules_(rules_of(layout, parameters)) {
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
  candidates_ = queue.allocate<Candidate>(nodes * features_.size());
  report_.resize(nodes * (sizeof(Outcome) + rules_.most_categories * sizeof(u32)));
  device_report_ = queue.allocate<u8>(report_.size());
}

void Searcher::start_tree(Units units) {
  rules_.regulariser.gradient_unit = units.gradient;
  rules_.hessian_unit = units.hessian;
}

void Searcher::run(const WaveBuffers& wave, u32 tree_features, Span<Bin> pool,
                   Span<u8> splittable) {
  rules_.jobs = u32(wave.jobs.size());
  rules_.tree_features = tree_features;
  const auto search = [&]<class Kernel>(Kernel, u32 first, u32 count) {
    launch<Kernel>(queue_, u64{rules_.jobs} * count, {rules_, first, count}, wave.jobs,
                   wave.tallies, wave.words, wave.slot_bounds, list_, device_features_, pool,
                   splittable, keys_, lists_, candidates_);
  };
  const u32 numericals = rules_.features - rules_.categoricals;
  search(SearchFeatures<false>{}, 0, numericals);
  search(SearchFeatures<true>{}, numericals, rules_.categoricals);

  const std::size_t nodes = 2 * wave.jobs.size();
  const std::size_t outcome_bytes = nodes * sizeof(Outcome);
  const std::size_t bin_bytes = nodes * rules_.most_categories * sizeof(u32);
  launch<PickSplits>(queue_, nodes, rules_, wave.jobs, wave.own_tallies, wave.tallies, wave.words,
                     device_features_, candidates_, lists_,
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
