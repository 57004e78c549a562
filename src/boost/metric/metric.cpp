#include "boost/metric/metric.h"

#include "boost/log.h"
#include "boost/metric/families.h"

namespace tanglewood::boost {

Metrics::Metrics(Queue& queue, const Parameters& parameters, const Targets& targets) {
  std::optional<DeviceTargets> on_device;
  for (const std::string& name : parameters.metric) {
    if (name == "custom") continue;
    if (!on_device) on_device = {queue.upload(targets.labels), queue.upload(targets.weights)};
    const MetricInputs in{name,    queue,      parameters,
                          targets, *on_device, {queue.thread_pool(), targets, "metric=" + name}};
    std::unique_ptr<Metric> metric = make_row_metric(in);
    if (!metric) metric = make_curve_metric(in);
    if (!metric) metric = make_query_metric(in);
    if (!metric) {
      warn("Unknown metric: ", name);
      continue;
    }
    if (metrics_.empty()) in.check.labels_are_finite();
    names_.insert(names_.end(), metric->names().begin(), metric->names().end());
    metrics_.push_back(std::move(metric));
  }
}

Metrics::Metrics(Metrics&&) noexcept = default;
Metrics& Metrics::operator=(Metrics&&) noexcept = default;
Metrics::~Metrics() = default;

std::vector<double> Metrics::evaluate(Span<const Real> scores, Link link) const {
  std::vector<double> values;
  for (const auto& metric : metrics_) {
    for (const double value : metric->evaluate(scores, link)) values.push_back(value);
  }
  return values;
}

}  // namespace tanglewood::boost
