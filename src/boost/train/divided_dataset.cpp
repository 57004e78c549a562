#include "boost/train/divided_dataset.h"

#include <algorithm>
#include <numeric>

#include "runtime/backend.h"

namespace tanglewood::boost {

DividedDataset::DividedDataset(std::shared_ptr<const Dataset> whole, const Lockstep& lockstep,
                               u32 parts, const ThreadPool& thread_pool)
    : whole_(std::move(whole)), revision_(whole_->revision()) {
  const std::vector<u32>& queries = whole_->targets().query_offsets;
  for (u32 rank = 0; rank <= parts; ++rank) {
    const auto even = u32(u64{whole_->rows()} * rank / parts);
    cuts_.push_back(queries.empty() ? even : *std::ranges::lower_bound(queries, even));
  }
  (void)whole_->table(*open_queue("cpu", {.thread_pool = thread_pool}));
  for (u32 rank = 0; rank < parts; ++rank) {
    std::vector<u32> rows(cuts_[rank + 1] - cuts_[rank]);
    std::iota(rows.begin(), rows.end(), cuts_[rank]);
    parts_.push_back(std::make_shared<Dataset>(*whole_, rows));
    parts_.back()->replace_targets(targets_of(rank, lockstep.collective(rank)));
  }
}

Targets DividedDataset::targets_of(u32 rank, std::shared_ptr<Collective> collective) const {
  const Targets& all = whole_->targets();
  const u32 first = cuts_[rank];
  const u32 end = cuts_[rank + 1];
  // Queries without rows count too, so each goes to exactly one part.
  std::vector<u32> offsets;
  if (const std::vector<u32>& queries = all.query_offsets; !queries.empty()) {
    const auto from = std::ranges::lower_bound(queries, first);
    const auto to =
        rank + 2 == cuts_.size() ? queries.end() - 1 : std::ranges::lower_bound(queries, end);
    if (from != to) offsets.assign(from, to + 1);
    for (u32& offset : offsets) offset -= first;
  }
  return {share_of<f32>(all.labels, rank),
          share_of<f32>(all.weights, rank),
          share_of<double>(all.init_scores, rank),
          std::move(offsets),
          Shard{std::move(collective), first, whole_->rows() - (end - first)},
          share_of<i32>(all.positions, rank),
          all.label_columns,
          share_of<f32>(all.lower_bounds, rank),
          share_of<f32>(all.upper_bounds, rank)};
}

bool DividedDataset::update_targets() {
  if (revision_ == whole_->revision()) return true;
  const std::vector<u32>& queries = whole_->targets().query_offsets;
  const auto starts_query = [&](u32 row) { return std::ranges::binary_search(queries, row); };
  if (!queries.empty() && !std::ranges::all_of(cuts_, starts_query)) return false;
  for (u32 rank = 0; rank < parts_.size(); ++rank) {
    parts_[rank]->replace_targets(targets_of(rank, parts_[rank]->targets().shard.collective));
  }
  revision_ = whole_->revision();
  return true;
}

std::vector<double> DividedDataset::joined(std::span<const std::vector<double>> shares) const {
  std::size_t count = 0;
  for (const std::vector<double>& share : shares) count += share.size();
  std::vector<double> values;
  values.reserve(count);
  for (std::size_t output = 0; output < count / whole_->rows(); ++output) {
    for (u32 rank = 0; rank < shares.size(); ++rank) {
      const std::size_t rows = parts_[rank]->rows();
      const double* own = shares[rank].data() + output * rows;
      values.insert(values.end(), own, own + rows);
    }
  }
  return values;
}

}  // namespace tanglewood::boost
