#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "boost/data/dataset.h"
#include "boost/metric/metric.h"
#include "boost/model/tree.h"

namespace tanglewood::boost {

/// Multiplies each score, and then adds to it.
void rescale(Queue& queue, Span<Real> scores, double factor, double shift);

struct MetricValue {
  MetricName metric;
  double value = 0;
};

/// A data set in training, with the raw score of each of its rows on the device.
class ScoreUpdater {
 public:
  /// Starts from the data set's initial scores. The queue must outlive it. With
  /// `window_bytes`, the table is paged.
  ScoreUpdater(Queue& queue, std::shared_ptr<const Dataset> data, u32 outputs, u64 window_bytes);

  [[nodiscard]] const Dataset& data() const { return *data_; }
  [[nodiscard]] const BinnedTable& table() const { return *table_; }
  /// The table as it would be with another window.
  [[nodiscard]] std::shared_ptr<const BinnedTable> table_with(u64 window_bytes) const {
    return window_bytes == table_->window_bytes ? table_ : data_->table(*queue_, window_bytes);
  }
  void replace_table(std::shared_ptr<const BinnedTable> table) { table_ = std::move(table); }
  /// [output][row]
  [[nodiscard]] const Array<Real>& scores() const { return scores_; }
  [[nodiscard]] Span<Real> scores(u32 output) const;

  /// Brings the raw values to the device, for linear trees. Throws if the data set has none.
  void load_raw_values();
  /// Throws unless they are loaded.
  [[nodiscard]] const DeviceRawValues& raw_values() const;

  void add(const Tree& tree, u32 output);
  /// The same, where each row's leaf is known.
  void add(const Tree& tree, u32 output, Span<const u32> leaves);
  [[nodiscard]] Array<Real> copy_of_scores() const;
  void replace_scores(Array<Real> scores) { scores_ = std::move(scores); }

  [[nodiscard]] bool has_current_metrics() const {
    return metrics_ && metrics_revision_ == data_->revision();
  }
  /// Binds the metrics to the targets as they now are, and throws if they do not suit.
  void prepare_metrics(const Parameters& parameters);
  Array<ExactSum> queue_metric_sums(const Parameters& parameters, Link link);
  [[nodiscard]] std::vector<MetricValue> metric_values(std::span<const ExactSum> sums) const;
  /// [output][row], on the host.
  [[nodiscard]] std::vector<double> predictions(Link link) const;

 private:
  Queue* queue_;
  std::shared_ptr<const Dataset> data_;
  std::shared_ptr<const BinnedTable> table_;
  std::optional<DeviceRawValues> raw_values_;
  u32 outputs_;
  Array<Real> scores_;
  std::optional<Metrics> metrics_;
  u64 metrics_revision_ = 0;
};

}  // namespace tanglewood::boost
