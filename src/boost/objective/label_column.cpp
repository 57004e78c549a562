#include "boost/objective/label_column.h"

#include <cmath>

#include "boost/objective/label_column.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

LabelColumn::LabelColumn(Queue& queue, const Targets& all, u32 column)
    : queue_(queue), column_(column) {
  const std::span<const f32> labels = all.label_column(column);
  const auto is_odd = [](f32 label) { return !std::isfinite(label); };
  if (first_where(queue.thread_pool(), labels, is_odd) == labels.size()) {
    targets_.labels.assign(labels.begin(), labels.end());
    targets_.weights = all.weights;
  } else {
    std::vector<u32> places(labels.size(), unlabelled);
    for (u32 row = 0; row < labels.size(); ++row) {
      if (std::isnan(labels[row])) continue;
      places[row] = u32(rows_.size());
      rows_.push_back(row);
      targets_.labels.push_back(labels[row]);
      if (!all.weights.empty()) targets_.weights.push_back(all.weights[row]);
    }
    places_ = queue.upload(places);
  }
  targets_.shard = Shard::of(all.shard.collective, targets_.rows());
}

TargetChecks LabelColumn::checks(const std::string& user) const {
  TargetChecks check(queue_.thread_pool(), targets_,
                     concat(user, ", on column ", column_, " of the label,"), rows_);
  check.labels("finite or NaN", [](f32 label) { return std::isfinite(label); });
  return check;
}

Array<const Real> LabelColumn::pack(Span<const Real> scores) const {
  if (has_every_row()) return {{}, scores};
  const auto packed = queue_.allocate<Real>(targets_.rows());
  launch<PackScores>(queue_, {places_.size()}, places_, scores, packed);
  return {packed.owner(), packed};
}

Array<u32> LabelColumn::pack(Span<const u32> leaves, const Bag& bag) const {
  auto packed = queue_.allocate<u32>(targets_.rows());
  launch<PackLeaves>(queue_, {places_.size(), !bag.rows.empty()}, places_, bag.rows, bag.size,
                     leaves, packed);
  return packed;
}

void LabelColumn::unpack(Span<const f32> packed, Span<f32> gradients, Span<f32> hessians) const {
  launch<UnpackDerivatives>(queue_, {places_.size(), targets_.rows()}, places_, packed.as<u32>(),
                            gradients.as<u32>(), hessians.as<u32>());
}

}  // namespace tanglewood::boost
