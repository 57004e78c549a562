#include "boost/learner/split/search.h"

#include <algorithm>

#include "boost/learner/grow/cegb.h"
#include "boost/learner/histogram/counts.kernel.h"
#include "boost/learner/split/scan.cpu.h"
#include "boost/learner/split/search.kernel.h"
#include "boost/learner/split/subtract_and_screen.cpu.h"
#include "boost/parameters.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

template <bool Categorical>
static void run_on_cpu(CpuLaunch<SearchFeatures<Categorical>> launch, const WaveSize* sizes,
                       const TreeScale* scales, const Job* jobs, const ChildCounts* total_counts,
                       const ChildBounds* threshold_bounds, const u32* feature_list,
                       const Feature* features, const HistogramBin* pool,
                       const f32* gain_upper_bounds, const f32* gain_lower_bounds, u8* splittable,
                       u64* /*keys*/, u32* category_lists, SplitCandidate* candidates) {
  const SplitParams& params = launch.params.split_params;
  std::vector<std::pair<u32, u32>> survivors;
  for_each_job(params.grid, sizes, [&](u32, u32 job) {
    for (const u32 side : {0, 1}) {
      if (!is_searched(jobs[job].kind, total_counts[job], side, params.min_data_in_leaf)) continue;
      for (const u32 number : std::span(feature_list + launch.params.first, launch.params.count)) {
        if (survives_screen(params, 2 * job + side, number, gain_upper_bounds, gain_lower_bounds))
          survivors.emplace_back(2 * job + side, number);
      }
    }
  });
  launch.thread_pool.ranges(survivors.size(), 4, [&](std::size_t begin, std::size_t end) {
    for (const auto& [node, number] : std::span(survivors).subspan(begin, end - begin)) {
      const SplitParams p = for_tree(params, scales[node / 2 / params.grid.max_jobs]);
      const Job& job = jobs[node / 2];
      const ChildCounts counts = total_counts[node / 2];
      const Feature& feature = features[number];
      const u64 histogram = histogram_of(&job, counts, node % 2);
      const HistogramBin* bins = pool + histogram * p.total_bins + feature.bin_offset;
      const FeatureScan scan = start_scan(p, job.nodes[node % 2], counts.rows[node % 2], feature,
                                          number, bins[feature.most_freq_bin]);
      const SplitCandidate best = Categorical
                                      ? scan_categorical(p, scan, node, bins, category_lists)
                                      : scan_numerical(p, scan, bins, threshold_bounds);
      splittable[histogram * p.features + number] = u8(best.kind != split_none);
      candidates[u64{node} * p.features + number] = best;
    }
  });
}

template <bool Searches>
static void run_on_cpu(CpuLaunch<SelectBestSplits<Searches>> launch, const WaveSize* sizes,
                       const TreeScale* scales, const Job* jobs, const ChildCounts* worker_counts,
                       const ChildCounts* total_counts, const u32* bitsets, const u32* feature_list,
                       const Feature* features, const HistogramBin* pool,
                       const f32* gain_upper_bounds, const f32* gain_lower_bounds,
                       const u32* category_lists, u8* splittable, SplitCandidate* candidates,
                       BestSplit* best_splits, u32* left_bins) {
  const SplitParams& p = launch.params.split_params;
  if (Searches) {
    run_on_cpu(
        CpuLaunch<SearchFeatures<false>>{{p, 0, launch.params.numericals}, 0, launch.thread_pool},
        sizes, scales, jobs, total_counts, nullptr, feature_list, features, pool, gain_upper_bounds,
        gain_lower_bounds, splittable, nullptr, nullptr, candidates);
  }
  const std::size_t grain = 1 + 2048 / (p.listed + 1);
  const std::vector<u32> numbers = jobs_of(p.grid, sizes);
  launch.thread_pool.ranges(2 * numbers.size(), grain, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      const u32 node = 2 * numbers[i / 2] + i % 2;
      const BestFeature winner =
          best_feature_among(p, node, 0, 1, jobs, total_counts, bitsets, feature_list, features,
                             gain_upper_bounds, gain_lower_bounds, candidates);
      write_best_split(p, node, winner, jobs, worker_counts, total_counts, features, candidates,
                       category_lists, best_splits, left_bins);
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

SplitParams params_of(const Layout& layout, const Parameters& p) {
  u32 flags = 0;
  if (p.lambda_l1 > 0) flags |= use_l1;
  if (p.max_delta_step > 0) flags |= use_max_delta_step;
  if (real(p.path_smooth) > epsilon()) flags |= use_path_smooth;
  if (!p.monotone_constraints.empty()) flags |= use_monotone;
  SplitParams params{};
  params.regulariser = {real(p.lambda_l1),
                        real(p.lambda_l2),
                        real(p.max_delta_step),
                        real(p.path_smooth),
                        real(0),
                        flags,
                        0};
  params.min_gain_to_split = real(p.min_gain_to_split);
  params.min_sum_hessian = real(p.min_sum_hessian_in_leaf);
  // Sums of levels are not padded, so nothing else keeps a divisor above zero.
  if (p.use_quantized_grad) params.min_sum_hessian = max_of(params.min_sum_hessian, epsilon());
  params.cat_smooth = real(p.cat_smooth);
  params.cat_l2 = real(p.cat_l2);
  params.features = u32(layout.used_features.size());
  params.total_bins = layout.total_bins;
  params.min_data_in_leaf = p.min_data_in_leaf;
  params.min_data_per_group = p.min_data_per_group;
  params.max_cat_to_onehot = p.max_cat_to_onehot;
  params.extra_trees = p.extra_trees;
  params.exact_counts = p.counts_exactly();
  // The bounds hold only for plain gains and estimated counts.
  params.screen_params.applies = flags == 0 && !p.extra_trees && p.feature_contri.empty() &&
                                 !p.counts_exactly() && !Cegb::is_used(p);
  return params;
}

}  // namespace

SplitFinder::SplitFinder(Queue& queue, const Layout& layout, const Parameters& parameters,
                         u32 max_jobs)
    : queue_(queue), params_(params_of(layout, parameters)) {
  const auto& monotone = parameters.monotone_constraints;
  const auto& weights = parameters.feature_contri;
  require_one_each("monotone_constraints", monotone, layout);
  require_one_each("feature_contri", weights, layout);
  for (const Layout::UsedFeature& used : layout.used_features) {
    const FeatureBins& bins = layout.features[used.feature];
    features_.push_back({.weight = real(weights.empty() ? 1 : std::max(0.0, weights[used.feature])),
                         .bin_offset = used.bin_offset,
                         .bins = bins.count,
                         .most_freq_bin = bins.most_freq_bin,
                         .zero_bin = bins.zero_bin,
                         .missing = bins.missing,
                         .monotone = monotone.empty() ? 0 : monotone[used.feature],
                         .categorical = bins.categorical ? params_.categoricals : absent,
                         .first_key = params_.category_bins});
    if (!bins.categorical && !has_screen(features_.back())) ++unscreened_;
    if (!bins.categorical) continue;
    if (features_.back().monotone != 0) {
      fail("monotone_constraints cannot apply to feature ", used.feature, ", which is categorical");
    }
    ++params_.categoricals;
    params_.category_bins += bins.count;
    params_.max_left_categories = std::max(
        params_.max_left_categories, std::min<u32>(parameters.max_cat_threshold, bins.count / 2));
  }
  const std::size_t nodes = std::size_t{2} * max_jobs;
  device_features_ = queue.upload(features_);
  feature_list_ = queue.allocate<u32>(features_.size());
  keys_ = queue.allocate<u64>(nodes * params_.category_bins);
  category_lists_ =
      queue.allocate<u32>(nodes * params_.categoricals * 2 * params_.max_left_categories);
  gain_upper_bounds_ = queue.allocate<f32>(nodes * features_.size());
  candidates_ = queue.allocate<SplitCandidate>(nodes * features_.size());
  best_splits_ = queue.allocate<BestSplit>(nodes);
  left_bins_ = queue.allocate<u32>(nodes * params_.max_left_categories);
}

void SplitFinder::select_features(std::span<const u32> features) {
  if (features.size() == features_.size() && params_.listed == features.size()) return;
  std::vector<u32> list(features.begin(), features.end());
  const auto categoricals = std::ranges::stable_partition(
      list, [&](u32 i) { return features_[i].categorical == absent; });
  listed_categoricals_ = u32(categoricals.size());
  params_.listed = u32(list.size());
  queue_.write(feature_list_.subspan(0, list.size()), list.data());
}

void SplitFinder::run(const Wave& wave, Span<HistogramBin> pool, Span<u8> splittable) {
  const u64 units = queue_.capabilities().compute_units;
  const u64 job_features = u64{wave.job_bound} * params_.listed;
  // Both nodes of each job pass over every bin. Most features stop at the float32 screen.
  const double bins = 2.0 * wave.trees * wave.job_bound * params_.total_bins;
  const bool is_screened = params_.screen_params.applies != 0;
  const Cost cost{.operations = 200 * bins, .real_operations = (is_screened ? 2 : 40) * bins};
  // A long launch is cut between groups, so there are enough of them that each has few tasks.
  const u64 limit =
      std::max(SubtractAndScreen::resident_groups * units, wave.trees * job_features / 64);

  SplitParams p = params_;
  p.grid = wave.grid(job_features, limit);
  if (p.exact_counts != 0) {
    launch<CompleteCounts>(queue_, {wave.trees * job_features, p}, wave.sizes, wave.jobs,
                           wave.total_counts, wave.bitsets, feature_list_, device_features_,
                           splittable, pool);
  }
  launch<SubtractAndScreen>(queue_, Cost{.operations = cost.operations}, groups_of(p.grid), p,
                            wave.sizes, wave.scales, wave.jobs, wave.total_counts, wave.bitsets,
                            feature_list_, device_features_, pool, splittable, gain_upper_bounds_,
                            wave.gain_lower_bounds.as<Atomic>());
  const auto search = [&]<class Kernel>(Kernel, u32 first, u32 count) {
    p.grid = wave.grid(divide_up<u64>(u64{2} * wave.job_bound * count, Kernel::warps), limit / 2);
    launch<Kernel>(queue_, cost, groups_of(p.grid), {p, first, count}, wave.sizes, wave.scales,
                   wave.jobs, wave.total_counts, wave.threshold_bounds, feature_list_,
                   device_features_, pool, gain_upper_bounds_, wave.gain_lower_bounds, splittable,
                   keys_, category_lists_, candidates_);
  };
  const u32 numericals = p.listed - listed_categoricals_;
  const auto select = [&]<class Kernel>(Kernel, Cost own_cost) {
    p.grid = wave.grid(u64{2} * wave.job_bound);
    launch<Kernel>(queue_, own_cost, groups_of(p.grid), {p, numericals, 0}, wave.sizes, wave.scales,
                   wave.jobs, wave.worker_counts, wave.total_counts, wave.bitsets, feature_list_,
                   device_features_, pool, gain_upper_bounds_, wave.gain_lower_bounds,
                   category_lists_, splittable, candidates_, best_splits_, left_bins_);
  };
  search(SearchFeatures<true>{}, numericals, listed_categoricals_);
  using Together = SelectBestSplits<true>;
  if (is_screened && numericals <= Together::group_size && unscreened_ <= Together::warps) {
    return select(Together{}, cost);
  }
  search(SearchFeatures<false>{}, 0, numericals);
  select(SelectBestSplits<false>{}, Cost{});
}

}  // namespace tanglewood::boost
