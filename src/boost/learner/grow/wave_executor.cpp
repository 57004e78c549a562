#include "boost/learner/grow/wave_executor.h"

#include <algorithm>

#include "boost/learner/partition/paged.h"
#include "boost/learner/partition/partition.h"
#include "boost/parameters.h"
#include "kernel/fill.h"

namespace tanglewood::boost {

GrowthLimits::GrowthLimits(const Layout& layout, const Parameters& parameters,
                           const MemoryPlan& plan)
    : leaves(parameters.num_leaves),
      depth(parameters.max_depth > 0 ? u32(parameters.max_depth) : ~0U),
      histograms_per_node(parameters.counts_exactly() ? 2 : 1) {
  if (depth < 31) leaves = std::min(leaves, 1U << depth);
  // Each job takes one more histogram.
  const double megabytes =
      parameters.histogram_pool_size > 0 ? parameters.histogram_pool_size : 1024;
  const double bytes_each = sizeof(HistogramBin) * (layout.total_bins + 1.0) * histograms_per_node;
  jobs = u32(std::clamp<double>(megabytes * (1 << 20) / bytes_each, 1,
                                std::clamp<u32>(leaves / 2, 1, max_wave_jobs)));
  jobs = std::min(jobs, plan.max_jobs);
  // Only the best of the leaves can still be split, and only they keep their histograms.
  expected_histograms = (std::min(leaves / 2, 2 * jobs) + jobs / 2 + 2) * histograms_per_node;
  if (plan.histograms != 0) expected_histograms = plan.histograms;
}

WaveExecutor::WaveExecutor(Queue& queue, const BinnedTable& table, const Parameters& parameters,
                           u32 max_trees, Span<u32> row_index, const MemoryPlan& plan,
                           Collective* collective)
    : queue_(queue),
      table_(table),
      collective_(collective),
      max_trees_(max_trees),
      plan_(plan),
      limits_(*table.layout, parameters, plan),
      quantiser_(queue, table.rows, max_trees, collective),
      packed_bins_(queue, table),
      row_index_(row_index) {}

void WaveExecutor::configure(const Parameters& parameters) {
  const GrowthLimits limits(*table_.layout, parameters, plan_);
  if (parameters.counts_exactly() && ones_.empty()) {
    const auto ones = queue_.allocate<GradientPair>(table_.rows);
    fill(queue_, ones, GradientPair{0, 1});
    ones_ = ones;
  }
  split_finder_ =
      std::make_unique<SplitFinder>(queue_, *table_.layout, parameters, max_trees_ * limits.jobs);
  quantiser_.configure(parameters);
  has_wide_panels_ = wants_wide_panels(*table_.layout, parameters);
  builder_.reset();
  limits_ = limits;
}

void WaveExecutor::select_features(std::span<const u32> features) {
  if (!builder_) builder_.emplace(queue_, max_trees_ * limits_.jobs);
  if (plan_.packed_words != 0 && !pages_) pages_.emplace(queue_, table_, plan_.packed_words);
  constexpr u32 large_leaf_rows = 256;
  pages_ ? pages_->select_features(features)
         : packed_bins_.select_features(features, table_.rows / limits_.leaves >= large_leaf_rows,
                                        has_wide_panels_);
  split_finder_->select_features(features);
}

void WaveExecutor::release_memory() {
  packed_bins_.release();
  pages_.reset();
  pool_ = {};
  splittable_ = {};
  pool_size_ = 0;
}

void WaveExecutor::reserve_histograms(u64 count) {
  if (count <= pool_size_) return;
  count = std::max(count, u64{max_trees_} * plan_.histograms);
  const auto pool = enlarged(queue_, pool_, count * table_.layout->total_bins);
  splittable_ = enlarged(queue_, splittable_, count * table_.layout->used_features.size());
  pool_ = pool;  // last, so that a failure leaves both pools the same size
  pool_size_ = u32(count);
}

void WaveExecutor::keep_feature(u32 histogram, u32 feature) {
  const u64 features = table_.layout->used_features.size();
  fill<u8>(queue_, splittable_.subspan(histogram * features + feature, 1), 1);
}

/// Returns false if the wave is known to build no histogram.
bool WaveExecutor::partition_rows(const Wave& wave) {
  if (table_.is_paged() && pages_) {
    return partition_paged(queue_, table_, wave, row_index_, pages_->scratch());
  }
  partition(queue_, table_, wave, row_index_);
  return true;
}

void WaveExecutor::build_all_histograms(const Wave& wave) {
  if (!pages_) return build_histograms(wave, packed_bins_.view(), true);
  if (table_.is_paged()) {
    pages_->select_rows(wave, row_index_, split_finder_->params().min_data_in_leaf);
  }
  bool is_first = true;
  pages_->for_each([&](const PackedView& page) {
    build_histograms(wave, page, std::exchange(is_first, false));
  });
}

void WaveExecutor::build_histograms(const Wave& wave, const PackedView& packed, bool sums_entries) {
  const HistogramInputs inputs{table_,
                               packed,
                               row_index_,
                               split_finder_->params().min_data_in_leaf,
                               method_for(queue_, packed.shape, wave),
                               sums_entries,
                               quantiser_.levels()};
  builder_->run(inputs, wave, terms_low_words, quantiser_.pairs(), pool_);
  if (quantiser_.has_high_words()) {
    builder_->run(inputs, wave, terms_high_words, quantiser_.high_words(), pool_);
  }
  if (split_finder_->params().exact_counts != 0) {
    const std::size_t total_bins = table_.layout->total_bins;
    builder_->run(inputs, wave, terms_counts, ones_,
                  pool_.subspan(total_bins, pool_.size() - total_bins));
  }
}

/// Workers add up their counts and histograms, for which the host must know the jobs.
void WaveExecutor::run_sharded(const Wave& wave) {
  const auto [sizes, jobs] = PlannedJobs(queue_, wave);
  const WaveSize size = sizes.front();
  if (size.jobs == 0) return;
  partition_rows(wave);
  // Both counts stay below 2^31, so they add as one number.
  const Span<ChildCounts> total_counts = wave.total_counts.subspan(0, size.jobs);
  copy<ChildCounts>(queue_, wave.worker_counts.subspan(0, size.jobs), total_counts);
  collective_->all_reduce(queue_, total_counts.as<i64>());

  const std::size_t total_bins = table_.layout->total_bins;
  const std::size_t each = limits_.histograms_per_node * total_bins;
  std::vector<Span<HistogramBin>> built;
  for (const Job& job : std::span(jobs).first(size.jobs)) {
    if (job.built_histogram == absent) continue;
    // Bins that no kernel writes are sent too.
    fill_zero(queue_, built.emplace_back(pool_.subspan(job.built_histogram * total_bins, each)));
  }
  if (!built.empty()) {
    build_all_histograms(wave);
    const auto all = queue_.allocate<HistogramBin>(built.size() * each);
    for (std::size_t i = 0; i < built.size(); ++i) {
      copy<HistogramBin>(queue_, built[i], all.subspan(i * each, each));
    }
    collective_->all_reduce(queue_, all.as<i64>());
    for (std::size_t i = 0; i < built.size(); ++i) {
      copy<HistogramBin>(queue_, all.subspan(i * each, each), built[i]);
    }
  }
  split_finder_->run(wave, pool_, splittable_);
}

void WaveExecutor::run(const Wave& wave) {
  if (is_sharded()) return run_sharded(wave);
  const bool may_build = !wave.may_partition || partition_rows(wave);
  if (wave.may_build && may_build) build_all_histograms(wave);
  split_finder_->run(wave, pool_, splittable_);
}

}  // namespace tanglewood::boost
