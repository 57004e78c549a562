#pragma once

#include <memory>
#include <span>
#include <vector>

#include "boost/data/dataset.h"
#include "boost/train/lockstep.h"

namespace tanglewood::boost {

/// A data set as parts of consecutive rows and whole queries, one for each rank. A part may have no
/// rows.
class DividedDataset {
 public:
  /// Moves the whole table to the host. Each part moves to the device that first asks for it.
  DividedDataset(std::shared_ptr<const Dataset> whole, const Lockstep& lockstep, u32 parts,
                 const ThreadPool& thread_pool);

  [[nodiscard]] const std::shared_ptr<const Dataset>& whole() const { return whole_; }
  [[nodiscard]] std::shared_ptr<const Dataset> part(u32 rank) const { return parts_[rank]; }

  /// Gives the parts any new targets of the whole. Returns false if a query now spans two of them.
  [[nodiscard]] bool update_targets();

  /// A part's share of values that are laid out as [output][row].
  template <class T>
  [[nodiscard]] std::vector<T> share_of(std::span<const T> values, u32 rank) const {
    std::vector<T> share;
    for (std::size_t first = 0; first < values.size(); first += whole_->rows()) {
      share.insert(share.end(), values.data() + first + cuts_[rank],
                   values.data() + first + cuts_[rank + 1]);
    }
    return share;
  }

  /// The reverse.
  [[nodiscard]] std::vector<double> joined(std::span<const std::vector<double>> shares) const;

 private:
  [[nodiscard]] Targets targets_of(u32 rank, std::shared_ptr<Collective> collective) const;

  std::shared_ptr<const Dataset> whole_;
  u64 revision_;
  std::vector<u32> cuts_;  // each part's first row, and then the end of the last
  std::vector<std::shared_ptr<Dataset>> parts_;
};

}  // namespace tanglewood::boost
