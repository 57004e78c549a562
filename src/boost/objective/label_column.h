#pragma once

#include <string>
#include <vector>

#include "boost/objective/target_checks.h"
#include "boost/sampling/bag.h"
#include "kernel/real.kernel.h"

namespace tanglewood::boost {

/// One of several columns of labels, as the targets of those rows for which it is not NaN.
class LabelColumn {
 public:
  /// A collective call. The queue must outlive it.
  LabelColumn(Queue& queue, const Targets& all, u32 column);

  [[nodiscard]] const Targets& targets() const { return targets_; }
  /// Checks whose messages name the column, and count all rows.
  [[nodiscard]] TargetChecks checks(const std::string& user) const;
  /// Whether no worker has a row for it.
  [[nodiscard]] bool is_empty() const {
    return targets_.rows() + targets_.shard.rows_elsewhere == 0;
  }
  [[nodiscard]] bool has_every_row() const { return places_.empty(); }

  /// The scores of its own rows.
  [[nodiscard]] Array<const Real> pack(Span<const Real> scores) const;

  // These two are for a column that lacks some rows.

  /// The leaves of its own rows, with `no_leaf` for those out of the bag.
  [[nodiscard]] Array<u32> pack(Span<const u32> leaves, const Bag& bag) const;
  /// Takes its own rows' gradients and then their hessians. The other rows get zeros.
  void unpack(Span<const f32> packed, Span<f32> gradients, Span<f32> hessians) const;

 private:
  Queue& queue_;
  u32 column_;
  Targets targets_;
  std::vector<u32> rows_;  // this and the next are empty if it has them all
  Array<u32> places_;
};

}  // namespace tanglewood::boost
