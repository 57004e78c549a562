#pragma once

#include <memory>
#include <string>
#include <vector>

#include "boost/data/targets.h"
#include "boost/objective/loss.h"
#include "boost/sum/exact.h"

namespace tanglewood::boost {

/// One value that `Metrics` gives.
struct MetricName {
  std::string name;  // such as "auc" or "ndcg@3"
  bool higher_is_better = false;
};

class Metric;

/// The metrics that `parameters.metric` names, bound to the targets of one data set, as they now
/// are. They and the queue must outlive it.
class Metrics {
 public:
  /// Throws if a label or a weight does not suit a metric.
  Metrics(Queue& queue, const Parameters& parameters, const Targets& targets, u32 outputs);
  Metrics(Metrics&&) noexcept;
  Metrics& operator=(Metrics&&) noexcept;
  ~Metrics();

  [[nodiscard]] const std::vector<MetricName>& names() const { return names_; }

  /// Queues the sums that the values are made from. `scores` are raw, as [output][row], and `link`
  /// is the model's.
  [[nodiscard]] Array<ExactSum> queue_sums(Span<const Real> scores, Link link) const;
  /// A value for each name.
  [[nodiscard]] std::vector<double> values(std::span<const ExactSum> sums) const;

 private:
  Queue* queue_;
  std::vector<std::unique_ptr<Metric>> metrics_;
  std::vector<MetricName> names_;
};

}  // namespace tanglewood::boost
