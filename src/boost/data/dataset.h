#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "boost/data/binned_table.h"
#include "boost/data/host_dataset.h"
#include "boost/data/host_panels.h"
#include "boost/data/matrix.h"
#include "boost/data/targets.h"
#include "runtime/fork_safe_mutex.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

struct Batches;
struct Parameters;

/// A table's bins, with its targets and the names of its features. It keeps the raw values only
/// for `linear_tree`, or if its reference does.
class Dataset {
 public:
  static constexpr u32 max_features = 1 << 26;
  static constexpr u32 max_label_columns = 1 << 16;

  /// Finds bins from a sample of the rows, and bins them all on the matrix's device, or else on the
  /// one that the parameters name. With a collective, the matrix is this worker's part of the
  /// table, and may have no rows.
  Dataset(const Matrix& matrix, std::span<const u32> categorical, const Parameters& parameters,
          std::shared_ptr<Collective> collective = {});
  /// Uses the bins and names of `reference`.
  Dataset(const Matrix& matrix, const Dataset& reference, const Parameters& parameters);
  /// Each gives what it would for all the batches in one matrix, and holds only the sampled rows.
  Dataset(const Batches& batches, std::span<const u32> categorical, const Parameters& parameters,
          std::shared_ptr<Collective> collective = {});
  Dataset(const Batches& batches, const Dataset& reference, const Parameters& parameters);
  /// Some rows of `whole`, or none, with their targets.
  Dataset(const Dataset& whole, std::span<const u32> rows);
  /// Throws unless the contents are consistent.
  explicit Dataset(const HostDataset& contents);

  [[nodiscard]] HostDataset to_host() const;

  [[nodiscard]] u32 rows() const { return rows_; }
  /// One for each column of the user's table.
  [[nodiscard]] const std::vector<FeatureBins>& features() const { return bins_->features; }
  [[nodiscard]] const Layout& layout() const { return *bins_; }
  /// How many bins the table stores, which for a sparse one is far below rows times features.
  [[nodiscard]] u64 cells() const { return cells_; }
  [[nodiscard]] const RawValues& raw_values() const { return raw_; }
  /// Whether a tree grown on one can be applied to the bins of the other.
  [[nodiscard]] bool has_bins_of(const Dataset& other) const;

  /// The rows of `whole` that this was made from, or none if it was not.
  [[nodiscard]] std::span<const u32> rows_in(const Dataset& whole) const {
    return whole_identity_ == whole.identity_ ? rows_in_whole_ : std::span<const u32>();
  }

  /// The table on the queue's device, ready for use. It moves there if it lives elsewhere. With
  /// `window_bytes` it moves to the host instead, and the result is paged. Without, the
  /// panels that a paged fit has left are freed.
  [[nodiscard]] std::shared_ptr<const BinnedTable> table(Queue& queue, u64 window_bytes = 0) const;

  [[nodiscard]] const std::vector<std::string>& feature_names() const { return names_; }
  /// White space becomes `_`. Throws unless the names then are distinct and printable.
  void set_feature_names(std::vector<std::string> names);

  /// There is always a label for each row, 0 until set.
  [[nodiscard]] const Targets& targets() const { return targets_; }
  /// Changes whenever the targets do.
  [[nodiscard]] u64 revision() const { return revision_; }

  // Each checks its values, and changes nothing if it throws. No values clear a field.
  /// Several columns lie one after another.
  void set_labels(std::span<const f32> labels, u64 columns = 1);
  void set_lower_bounds(std::span<const f32> bounds);
  void set_upper_bounds(std::span<const f32> bounds);
  void set_weights(std::span<const f32> weights);
  void set_init_scores(std::span<const double> scores);
  void set_query_sizes(std::span<const i64> sizes);
  void set_positions(std::span<const i32> positions);
  /// Checks nothing.
  void replace_targets(Targets targets) {
    targets_ = std::move(targets);
    ++revision_;
  }

 private:
  /// A table and a queue on its device.
  struct DeviceTable {
    std::shared_ptr<Queue> queue;
    std::shared_ptr<const BinnedTable> table;
  };

  void bin(const std::shared_ptr<Queue>& queue, const Batches& batches, u64 entries,
           const std::shared_ptr<const Layout>& layout, const Parameters& parameters,
           Collective* collective = nullptr);
  void keep_raw_values(const Queue& queue, const Batches& batches);
  void adopt_table(std::shared_ptr<Queue> queue, BinnedTable table);
  [[nodiscard]] std::shared_ptr<const BinnedTable> moved_to(Queue& queue) const;

  u32 rows_ = 0;
  u64 cells_ = 0;
  std::shared_ptr<const Layout> bins_;
  std::vector<std::string> names_;
  RawValues raw_;
  Targets targets_;
  u64 revision_ = 0;
  // An address that no other data set gets, even after this one is gone.
  std::shared_ptr<const void> identity_ = std::make_shared<char>();
  std::shared_ptr<const void> whole_identity_;
  std::vector<u32> rows_in_whole_;
  mutable ForkSafeMutex resident_mutex_;
  mutable DeviceTable resident_;
  std::shared_ptr<SparePanels> spare_panels_ = std::make_shared<SparePanels>();
};

}  // namespace tanglewood::boost
