#include "boost/metric/metric.h"

#include "boost/log.h"
#include "boost/metric/families.h"
#include "kernel/fill.h"

namespace tanglewood::boost {

Metrics::Metrics(Queue& queue, const Parameters& parameters, const Targets& targets)
    : queue_(&queue) {
  std::optional<DeviceTargets> on_device;
  for (const std::string& name : parameters.metric) {
    if (name == "custom") continue;
    if (!on_device) on_device = device_targets(queue, targets);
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

Array<ExactSum> Metrics::queue_sums(Span<const Real> scores, Link link) const {
  std::size_t count = 0;
  for (const auto& metric : metrics_) count += metric->sum_count();
  Array<ExactSum> sums = zeros<ExactSum>(*queue_, count);
  std::size_t first = 0;
  for (const auto& metric : metrics_) {
    metric->add_to_sums(scores, link, sums.subspan(first, metric->sum_count()));
    first += metric->sum_count();
  }
  return sums;
}

std::vector<double> Metrics::values(std::span<const ExactSum> sums) const {
  std::vector<double> values;
  for (const auto& metric : metrics_) {
    const auto own = sums.first(metric->sum_count());
    for (const double value : metric->values({own.begin(), own.end()})) values.push_back(value);
    sums = sums.subspan(own.size());
  }
  return values;
}

}  // namespace tanglewood::boost
