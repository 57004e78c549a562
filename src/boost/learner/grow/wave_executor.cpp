#include "boost/learner/grow/wave_executor.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "boost/learner/histogram/histogram.h"
#include "boost/learner/partition/partition.h"
#include "boost/parameters.h"
#include "kernel/fill.h"

namespace tanglewood::boost {

WaveExecutor::WaveExecutor(Queue& queue, const BinnedTable& table, Span<u32> row_index,
                           Collective* collective)
    : queue_(queue),
      table_(table),
      collective_(collective),
      quantiser_(queue, table.rows, collective),
      packed_bins_(queue, table),
      row_index_(row_index) {}

void WaveExecutor::configure(const Parameters& parameters) {
  // Each job takes one more histogram. Workers must agree on this, whatever their devices.
  const double megabytes =
      parameters.histogram_pool_size > 0 ? parameters.histogram_pool_size : 1024;
  const double bytes_each = sizeof(HistogramBin) * (table_.layout->total_bins + 1.0);
  const double fitting =
      megabytes * (1 << 20) / bytes_each / (parameters.exact_leaf_counts ? 2 : 1);
  const u32 leaves = parameters.num_leaves;
  const u32 max_jobs = u32(std::clamp<double>(fitting, 1, std::clamp(leaves / 2, 1U, 256U)));
  if (parameters.exact_leaf_counts && ones_.empty()) {
    const auto ones = queue_.allocate<GradientPair>(table_.rows);
    fill(queue_, ones, GradientPair{0, 1});
    ones_ = ones;
  }
  split_finder_ = std::make_unique<SplitFinder>(queue_, *table_.layout, parameters, max_jobs);
  max_jobs_ = max_jobs;
  // Only the best of the leaves can still be split, and only they keep their histograms.
  expected_histograms_ =
      (std::min(leaves / 2, 2 * max_jobs) + max_jobs / 2 + 2) * histograms_per_node();
}

RootStats WaveExecutor::start_tree(Span<const f32> gradients, Span<const f32> hessians,
                                   const Bag& bag, std::span<const u32> features) {
  histograms_taken_ = 0;
  free_histograms_.clear();
  packed_bins_.select_features(features);
  const SplitParams& p = split_finder_->params();
  const double min_divisor = (p.min_sum_hessian + p.regulariser.l2).value;
  const RootStats root = quantiser_.run(gradients, hessians, bag, min_divisor, row_index_);
  has_high_words_ = root.has_high_words;
  constant_hessian_ = root.constant_hessian;
  split_finder_->start_tree(root.units);
  return root;
}

u32 WaveExecutor::take_histogram() {
  if (free_histograms_.empty())
    return std::exchange(histograms_taken_, histograms_taken_ + histograms_per_node());
  const u32 histogram = free_histograms_.back();
  free_histograms_.pop_back();
  return histogram;
}

Span<HistogramBin> WaveExecutor::built_bins(const Job& job) const {
  const std::size_t total_bins = table_.layout->total_bins;
  return pool_.subspan(job.built_histogram * total_bins, histograms_per_node() * total_bins);
}

void WaveExecutor::grow_pool() {
  if (histograms_taken_ <= pool_size_) return;
  const u32 size = std::max(expected_histograms_, histograms_taken_ + histograms_taken_ / 2);
  const auto enlarged = [&]<class T>(const Array<T>& old, std::size_t each) {
    auto array = queue_.allocate<T>(size * each);
    copy<T>(queue_, old, array.subspan(0, old.size()));
    return array;
  };
  const auto pool = enlarged(pool_, table_.layout->total_bins);
  splittable_ = enlarged(splittable_, table_.layout->used_features.size());
  pool_ = pool;  // last, so that a failure leaves both pools the same size
  pool_size_ = size;
}

WaveBuffers WaveExecutor::upload(const Wave& wave) {
  plan_.clear();
  const auto append = [this]<class T>(const std::vector<T>& values) {
    const std::size_t start = divide_up<std::size_t>(plan_.size(), 16) * 16;
    const auto* bytes = reinterpret_cast<const u8*>(values.data());
    plan_.resize(start);
    plan_.insert(plan_.end(), bytes, bytes + values.size() * sizeof(T));
    return [this, start, size = values.size() * sizeof(T)] {
      return device_plan_.subspan(start, size).template as<T>();
    };
  };
  const auto jobs = append(wave.jobs);
  const auto worker_counts = append(wave.worker_counts);
  const auto total_counts = collective_ != nullptr ? append(wave.worker_counts) : worker_counts;
  const auto bitsets = append(wave.bitsets);
  const auto threshold_bounds = append(wave.threshold_bounds);
  const auto gain_lower_bounds = append(std::vector<f32>(2 * wave.jobs.size()));
  if (device_plan_.size() < plan_.size()) {
    device_plan_ = queue_.allocate<u8>(std::max(2 * plan_.size(), std::size_t{1} << 16));
  }
  queue_.write(device_plan_.subspan(0, plan_.size()), plan_.data());
  return {jobs(),    worker_counts(),    total_counts(),
          bitsets(), threshold_bounds(), gain_lower_bounds()};
}

void WaveExecutor::allreduce_histograms(const Wave& wave) {
  const std::size_t total_bins = std::size_t{histograms_per_node()} * table_.layout->total_bins;
  std::vector<Span<HistogramBin>> built;
  for (const Job& job : wave.jobs) {
    if (job.built_histogram != absent) built.push_back(built_bins(job));
  }
  if (built.empty()) return;
  const auto all = queue_.allocate<HistogramBin>(built.size() * total_bins);
  for (std::size_t i = 0; i < built.size(); ++i) {
    copy<HistogramBin>(queue_, built[i], all.subspan(i * total_bins, total_bins));
  }
  collective_->all_reduce(queue_, all.as<i64>());
  for (std::size_t i = 0; i < built.size(); ++i) {
    copy<HistogramBin>(queue_, all.subspan(i * total_bins, total_bins), built[i]);
  }
}

void WaveExecutor::run(Wave& wave, u32 tree_features) {
  const bool sharded = collective_ != nullptr;
  const u32 blocks = plan_partition(wave.jobs);
  const HistogramPlan plan = plan_histograms(queue_, packed_bins_, wave.jobs, sharded);
  grow_pool();
  const WaveBuffers buffers = upload(wave);

  partition(queue_, table_, buffers, blocks, row_index_);
  if (sharded) {
    // Both counts stay below 2^31, so they add as one number.
    copy<ChildCounts>(queue_, buffers.worker_counts, buffers.total_counts);
    collective_->all_reduce(queue_, buffers.total_counts.as<i64>());
    // Bins that no kernel writes are sent too.
    for (const Job& job : wave.jobs) {
      if (job.built_histogram != absent) fill_zero(queue_, built_bins(job));
    }
  }
  const u32 min_data_in_leaf = split_finder_->params().min_data_in_leaf;
  build_histograms(
      queue_,
      {table_, packed_bins_, row_index_, quantiser_.pairs(), min_data_in_leaf, constant_hessian_},
      buffers, plan, pool_);
  if (has_high_words_) {
    build_histograms(
        queue_,
        {table_, packed_bins_, row_index_, quantiser_.high_words(), min_data_in_leaf, 0, word_bits},
        buffers, plan, pool_);
  }
  if (split_finder_->params().exact_counts != 0) {
    const std::size_t total_bins = table_.layout->total_bins;
    build_histograms(queue_, {table_, packed_bins_, row_index_, ones_, min_data_in_leaf, 1},
                     buffers, plan, pool_.subspan(total_bins, pool_.size() - total_bins));
  }
  if (sharded) allreduce_histograms(wave);
  split_finder_->run(buffers, tree_features, pool_, splittable_);
}

}  // namespace tanglewood::boost
