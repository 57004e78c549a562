#include "boost/learner/grow/wave_executor.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "boost/learner/histogram/histogram.h"
#include "boost/learner/partition/partition.h"
#include "boost/parameters.h"
#include "kernel/fill.h"

namespace tanglewood::boost {

Workshop::Workshop(Queue& queue, const BinnedTable& table, Span<u32> order, Collective* collective)
    : queue_(queue),
      table_(table),
      collective_(collective),
      quantiser_(queue, table.rows, collective),
      tiles_(queue, table),
      order_(order) {}

void Workshop::configure(const Parameters& parameters) {
  // Each job takes one more histogram. Workers must agree on this, whatever their devices.
  const double megabytes =
      parameters.histogram_pool_size > 0 ? parameters.histogram_pool_size : 1024;
  const double bytes_each = sizeof(Bin) * (table_.layout->slots + 1.0);
  const double fitting =
      megabytes * (1 << 20) / bytes_each / (parameters.exact_leaf_counts ? 2 : 1);
  const u32 leaves = parameters.num_leaves;
  const u32 most_jobs = u32(std::clamp<double>(fitting, 1, std::clamp(leaves / 2, 1U, 256U)));
  if (parameters.exact_leaf_counts && ones_.empty()) {
    const auto ones = queue_.allocate<Pair>(table_.rows);
    fill(queue_, ones, Pair{0, 1});
    ones_ = ones;
  }
  searcher_ = std::make_unique<Searcher>(queue_, *table_.layout, parameters, most_jobs);
  most_jobs_ = most_jobs;
  // Only the best of the leaves can still be split, and only they keep their histograms.
  expected_histograms_ = (std::min(leaves / 2, 2 * most_jobs) + most_jobs / 2 + 2) * places_each();
}

Root Workshop::start_tree(Span<const f32> gradients, Span<const f32> hessians, const Bag& bag,
                          std::span<const u32> features) {
  histograms_taken_ = 0;
  free_histograms_.clear();
  tiles_.hold(features);
  const Root root = quantiser_.run(gradients, hessians, bag, order_);
  constant_hessian_ = root.constant_hessian;
  searcher_->start_tree(root.units);
  return root;
}

u32 Workshop::take_histogram() {
  if (free_histograms_.empty())
    return std::exchange(histograms_taken_, histograms_taken_ + places_each());
  const u32 histogram = free_histograms_.back();
  free_histograms_.pop_back();
  return histogram;
}

Span<Bin> Workshop::fresh_bins(const Job& job) const {
  const std::size_t slots = table_.layout->slots;
  return pool_.subspan(job.fresh * slots, places_each() * slots);
}

void Workshop::make_room_in_pool() {
  if (histograms_taken_ <= pool_size_) return;
  const u32 size = std::max(expected_histograms_, histograms_taken_ + histograms_taken_ / 2);
  const auto enlarged = [&]<class T>(const Array<T>& old, std::size_t each) {
    auto array = queue_.allocate<T>(size * each);
    copy<T>(queue_, old, array.subspan(0, old.size()));
    return array;
  };
  const auto pool = enlarged(pool_, table_.layout->slots);
  splittable_ = enlarged(splittable_, table_.layout->places.size());
  pool_ = pool;  // only now, so that a failure leaves the two alike
  pool_size_ = size;
}

WaveBuffers Workshop::upload(const Wave& wave) {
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
  const auto own_tallies = append(wave.own_tallies);
  const auto tallies = collective_ != nullptr ? append(wave.own_tallies) : own_tallies;
  const auto words = append(wave.words);
  const auto slot_bounds = append(wave.slot_bounds);
  const auto bars = append(std::vector<f32>(2 * wave.jobs.size()));
  if (device_plan_.size() < plan_.size()) {
    device_plan_ = queue_.allocate<u8>(std::max(2 * plan_.size(), std::size_t{1} << 16));
  }
  queue_.write(device_plan_.subspan(0, plan_.size()), plan_.data());
  return {jobs(), own_tallies(), tallies(), words(), slot_bounds(), bars()};
}

void Workshop::share_histograms(const Wave& wave) {
  const std::size_t slots = std::size_t{places_each()} * table_.layout->slots;
  std::vector<Span<Bin>> fresh;
  for (const Job& job : wave.jobs) {
    if (job.fresh != absent) fresh.push_back(fresh_bins(job));
  }
  if (fresh.empty()) return;
  const auto all = queue_.allocate<Bin>(fresh.size() * slots);
  for (std::size_t i = 0; i < fresh.size(); ++i) {
    copy<Bin>(queue_, fresh[i], all.subspan(i * slots, slots));
  }
  collective_->sum(queue_, all.as<i64>());
  for (std::size_t i = 0; i < fresh.size(); ++i) {
    copy<Bin>(queue_, all.subspan(i * slots, slots), fresh[i]);
  }
}

void Workshop::run(Wave& wave, u32 tree_features) {
  const bool sharded = collective_ != nullptr;
  const u32 blocks = plan_partition(wave.jobs);
  const HistogramPlan plan = plan_histograms(queue_, tiles_, wave.jobs, sharded);
  make_room_in_pool();
  const WaveBuffers buffers = upload(wave);

  partition(queue_, table_, buffers, blocks, order_);
  if (sharded) {
    // Both counts stay below 2^31, so they add as one number.
    copy<Tally>(queue_, buffers.own_tallies, buffers.tallies);
    collective_->sum(queue_, buffers.tallies.as<i64>());
    // Slots that no kernel writes are sent too.
    for (const Job& job : wave.jobs) {
      if (job.fresh != absent) fill_zero(queue_, fresh_bins(job));
    }
  }
  const u32 least_in_leaf = searcher_->rules().least_in_leaf;
  sum_histograms(queue_,
                 {table_, tiles_, order_, quantiser_.pairs(), least_in_leaf, constant_hessian_},
                 buffers, plan, pool_);
  if (searcher_->rules().exact_counts != 0) {
    const std::size_t slots = table_.layout->slots;
    sum_histograms(queue_, {table_, tiles_, order_, ones_, least_in_leaf, 1}, buffers, plan,
                   pool_.subspan(slots, pool_.size() - slots));
  }
  if (sharded) share_histograms(wave);
  searcher_->run(buffers, tree_features, pool_, splittable_);
}

}  // namespace tanglewood::boost
