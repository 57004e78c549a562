#include "boost/metric/metric.h"

#include <algorithm>

#include "boost/log.h"
#include "boost/metric/families.h"
#include "boost/text.h"
#include "kernel/fill.h"

namespace tanglewood::boost {
namespace {

std::unique_ptr<Metric> make_metric(const MetricInputs& in) {
  const u32 columns = in.targets.agreed_label_columns();
  for (const auto make :
       {make_distribution_metric, make_cox_metric, make_aft_metric, make_concordance_metric}) {
    if (auto metric = make(in)) return metric;
  }
  const bool is_single = in.outputs == 1 || measures_classes(in.name);
  if (!is_single) return make_metric_over_outputs(in);
  if (columns > 1)
    fail(in.check.user(), " needs one column of labels for this model, but has ", columns);
  return make_single_metric(in);
}

}  // namespace

void MetricInputs::require_model(std::initializer_list<std::string_view> objectives,
                                 u32 count) const {
  const std::string& objective = parameters.objective;
  if (objective == "custom" ? outputs == count : std::ranges::count(objectives, objective) != 0)
    return;
  std::string names;
  append_joined(names, objectives, " or ", [](std::string_view each) { return std::string(each); });
  fail(check.user(), " needs objective=", names, ", or a custom one of ", count,
       " outputs, but objective=", objective, " has ", outputs);
}

std::unique_ptr<Metric> make_single_metric(const MetricInputs& in) {
  for (const auto make : {make_row_metric, make_curve_metric, make_query_metric}) {
    if (auto metric = make(in)) {
      in.check.labels_are_set();
      in.check.labels_are_finite();
      return metric;
    }
  }
  return nullptr;
}

Metrics::Metrics(Queue& queue, const Parameters& parameters, const Targets& targets, u32 outputs)
    : queue_(&queue) {
  std::optional<DeviceTargets> on_device;
  for (const std::string& name : parameters.metric) {
    if (name == "custom") continue;
    const TargetChecks check(queue.thread_pool(), targets, "metric=" + name);
    std::unique_ptr<Metric> metric =
        make_metric({name, queue, parameters, targets, outputs, on_device, check});
    if (!metric) {
      warn("Unknown metric: ", name);
      continue;
    }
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
