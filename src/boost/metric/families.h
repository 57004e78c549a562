// The factory of each family of metrics. Each returns null for a name that is not its own.
#pragma once

#include <optional>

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
  u32 outputs;  // of the model
  std::optional<DeviceTargets>& on_device;
  TargetChecks check;

  /// The labels and weights, which the metrics of a data set share.
  [[nodiscard]] const DeviceTargets& shared_targets() const {
    if (!on_device) on_device = device_targets(queue, targets);
    return *on_device;
  }

  /// Throws unless the objective is one of these or a custom one, with so many outputs.
  void require_model(std::initializer_list<std::string_view> objectives, u32 count) const;
};

/// The weighted mean of a loss, of which lower is better.
class MeanMetric : public Metric {
 public:
  explicit MeanMetric(const MetricInputs& in)
      : Metric({{in.name}}),
        collective_(in.targets.shard.collective),
        weight_(in.check.total_weight()) {}

  [[nodiscard]] std::vector<double> values(std::vector<ExactSum> sums) const override {
    return {rounded(collective_.get(), std::move(sums))[0] / weight_};
  }

 private:
  std::shared_ptr<Collective> collective_;
  double weight_;
};

/// Any metric of one column of labels, and of one output or of classes.
std::unique_ptr<Metric> make_single_metric(const MetricInputs& in);
std::unique_ptr<Metric> make_metric_over_outputs(const MetricInputs& in);

std::unique_ptr<Metric> make_row_metric(const MetricInputs& in);
std::unique_ptr<Metric> make_curve_metric(const MetricInputs& in);
std::unique_ptr<Metric> make_query_metric(const MetricInputs& in);
std::unique_ptr<Metric> make_distribution_metric(const MetricInputs& in);
std::unique_ptr<Metric> make_cox_metric(const MetricInputs& in);
std::unique_ptr<Metric> make_aft_metric(const MetricInputs& in);
std::unique_ptr<Metric> make_concordance_metric(const MetricInputs& in);

}  // namespace tanglewood::boost
