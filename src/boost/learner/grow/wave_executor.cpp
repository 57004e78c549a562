#include "boost/learner/grow/wave_executor.h"

#include <algorithm>

#include "boost/learner/partition/partition.h"
#include "boost/parameters.h"
#include "kernel/fill.h"

namespace tanglewood::boost {

GrowthLimits::GrowthLimits(const Layout& layout, const Parameters& parameters)
    : leaves(parameters.num_leaves),
      depth(parameters.max_depth > 0 ? u32(parameters.max_depth) : ~0U),
      histograms_per_node(parameters.exact_leaf_counts ? 2 : 1) {
  if (depth < 31) leaves = std::min(leaves, 1U << depth);
  // Each job takes one more histogram.
  const double megabytes =
      parameters.histogram_pool_size > 0 ? parameters.histogram_pool_size : 1024;
  const double bytes_each = sizeof(HistogramBin) * (layout.total_bins + 1.0) * histograms_per_node;
  jobs = u32(std::clamp<double>(megabytes * (1 << 20) / bytes_each, 1,
                                std::clamp<u32>(leaves / 2, 1, max_wave_jobs)));
  // Only the best of the leaves can still be split, and only they keep their histograms.
  expected_histograms = (std::min(leaves / 2, 2 * jobs) + jobs / 2 + 2) * histograms_per_node;
}

WaveExecutor::WaveExecutor(Queue& queue, const BinnedTable& table, const Parameters& parameters,
                           u32 max_trees, Span<u32> row_index, Collective* collective)
    : queue_(queue),
      table_(table),
      collective_(collective),
      max_trees_(max_trees),
      limits_(*table.layout, parameters),
      quantiser_(queue, table.rows, max_trees, collective),
      packed_bins_(queue, table),
      row_index_(row_index) {}

void WaveExecutor::configure(const Parameters& parameters) {
  const GrowthLimits limits(*table_.layout, parameters);
  if (parameters.exact_leaf_counts && ones_.empty()) {
    const auto ones = queue_.allocate<GradientPair>(table_.rows);
    fill(queue_, ones, GradientPair{0, 1});
    ones_ = ones;
  }
  HistogramBuilder builder(queue_, max_trees_ * limits.jobs);
  split_finder_ =
      std::make_unique<SplitFinder>(queue_, *table_.layout, parameters, max_trees_ * limits.jobs);
  builder_ = std::move(builder);
  limits_ = limits;
}

void WaveExecutor::reserve_histograms(u64 count) {
  if (count <= pool_size_) return;
  const auto pool = enlarged(queue_, pool_, count * table_.layout->total_bins);
  splittable_ = enlarged(queue_, splittable_, count * table_.layout->used_features.size());
  pool_ = pool;  // last, so that a failure leaves both pools the same size
  pool_size_ = u32(count);
}

void WaveExecutor::build_all_histograms(const Wave& wave) {
  const HistogramInputs inputs{table_, packed_bins_, row_index_,
                               split_finder_->params().min_data_in_leaf,
                               variant_for(queue_, packed_bins_.shape(), wave)};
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
  WaveSize size{};
  std::vector<Job> jobs(wave.job_bound);
  queue_.read_all(
      {{{wave.sizes.subspan(0, 1), &size}, {wave.jobs.subspan(0, jobs.size()), jobs.data()}}});
  if (size.jobs == 0) return;
  partition(queue_, table_, wave, row_index_);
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
  if (wave.may_partition) partition(queue_, table_, wave, row_index_);
  if (wave.may_build) build_all_histograms(wave);
  split_finder_->run(wave, pool_, splittable_);
}

}  // namespace tanglewood::boost
