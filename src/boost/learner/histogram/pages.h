#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "boost/data/host_panels.h"
#include "boost/learner/grow/wave.h"
#include "boost/learner/histogram/packed_bins.h"

namespace tanglewood::boost {

/// Stands in for `PackedBins` where the device has no room for them all. As many panels as fit are
/// *resident*. In each wave the others pass through one buffer, a *page* of panels at a time. They
/// are packed from the device's codes or, if the table is paged, sent from a copy on the host.
class Pages {
 public:
  /// It takes at most `row_words` words for each row.
  Pages(Queue& queue, const BinnedTable& table, u32 row_words);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  /// Leaves the host's copy with the table.
  ~Pages();

  void select_features(std::span<const u32> features);

  /// Has the next pages of a paged table hold the rows that a wave sums, once it has partitioned.
  /// It waits, unless kernels read the host's copy themselves.
  void select_rows(const Wave& wave, Span<const u32> row_index, u32 min_data_in_leaf);

  /// Calls `use` at least once, on views that cover the selected columns. Each is valid only for
  /// the work that `use` queues.
  void for_each(const std::function<void(const PackedView&)>& use);

  /// Room for at least eight columns of codes, until `for_each`.
  [[nodiscard]] Span<u8> scratch() const { return page_.as<u8>(); }

 private:
  [[nodiscard]] u64 panel_size() const { return u64{table_.rows} * panel_words_; }
  [[nodiscard]] PackedView view(u32 first_panel, u32 panels, Span<const u64> words) const;
  [[nodiscard]] bool is_mapped() const { return !on_host_.mapped_by.empty(); }
  [[nodiscard]] Span<u32> marks() const {
    return selection_.subspan(0, divide_up(table_.rows, 32U));
  }
  void pack_on_host(const std::vector<u32>& sources, std::span<const PackedColumn> columns);
  void load(u32 first_panel, u32 panels, Span<u64> to);
  void load_marked_rows(u32 first_panel, u32 panels);
  void load_listed_rows(u32 first_panel, u32 panels);

  Queue& queue_;
  const BinnedTable& table_;
  u32 panel_words_;
  u32 page_panels_;
  u32 resident_panels_;

  std::vector<u32> sources_;
  u32 panels_ = 0;  // of the sources
  Array<PackedColumn> columns_;
  Array<u64> resident_;
  Array<u64> page_;

  // For a paged table.
  std::shared_ptr<SparePanels> spare_;
  HostPanels on_host_;
  /// A bit for each selected row, and then their list if the host gathers them.
  Array<u32> selection_;
  bool has_list_ = false;
  std::vector<u32> list_;  // ascending, so that the host reads its copy in order
  std::vector<u64> gathered_;
  Array<u64> window_;
};

}  // namespace tanglewood::boost
