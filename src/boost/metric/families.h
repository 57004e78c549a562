// The factory of each family of metrics. Each returns null for a name that is not its own.
#pragma once

#include "boost/metric/metric.h"
#include "boost/objective/derivatives.h"
#include "boost/objective/target_checks.h"
#include "boost/parameters.h"

namespace tanglewood::boost {

class Metric {
 public:
  explicit Metric(std::vector<MetricName> names) : names_(std::move(names)) {}
  Metric(const Metric&) = delete;
  Metric& operator=(const Metric&) = delete;
  virtual ~Metric() = default;

  [[nodiscard]] const std::vector<MetricName>& names() const { return names_; }
  /// How many sums over rows its values are made from.
  [[nodiscard]] virtual std::size_t sum_count() const { return names_.size(); }
  virtual void add_to_sums(Span<const Real> scores, Link link, Span<ExactSum> sums) const = 0;
  /// A value for each name, over the rows of all workers.
  [[nodiscard]] virtual std::vector<double> values(std::vector<ExactSum> sums) const = 0;

 private:
  std::vector<MetricName> names_;
};

struct MetricInputs {
  const std::string& name;
  Queue& queue;
  const Parameters& parameters;
  const Targets& targets;
  const DeviceTargets& on_device;
  TargetChecks check;
};

std::unique_ptr<Metric> make_row_metric(const MetricInputs& in);
std::unique_ptr<Metric> make_curve_metric(const MetricInputs& in);
std::unique_ptr<Metric> make_query_metric(const MetricInputs& in);

}  // namespace tanglewood::boost
