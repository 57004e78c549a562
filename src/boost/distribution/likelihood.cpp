// The objectives that fit a distribution to each row, and their metrics.
#include "boost/distribution/likelihood.kernel.h"

#include <algorithm>
#include <array>

#include "boost/costs.h"
#include "boost/metric/families.h"
#include "boost/objective/families.h"
#include "runtime/launch.h"

namespace tanglewood::boost {
namespace {

void check_labels(const TargetChecks& check, u32 family) {
  check.weights_are_not_negative();
  if (family == link_lognormal) check.labels("above 0", [](f32 label) { return label > 0; });
  if (family == link_negative_binomial)
    check.labels("0 or more", [](f32 label) { return label >= 0; });
}

Cost cost_of(u64 rows) { return cost_of_formulas(8 * rows); }

/// The scores that have the mean and the variance of the labels.
std::array<double, 2> starting_scores(const ObjectiveInputs& in, u32 family) {
  const auto log = [](double x) { return logarithm(real(x)).value; };
  const auto value = [&](u64 row) {
    return family == link_lognormal ? log(in.targets.labels[row]) : in.targets.labels[row];
  };
  const double mean = in.check.mean_over_rows(value);
  const double variance =
      in.check.mean_over_rows([&](u64 row) { return (value(row) - mean) * (value(row) - mean); });
  if (family != link_negative_binomial) {
    return {mean, log(std::max({variance, 1e-14 * mean * mean, 1e-60})) / 2};
  }
  if (!(mean > 0)) fail(in.check.user(), " needs labels whose mean is above 0, but it is ", mean);
  return {log(mean), log(std::max(variance - mean, mean / 8) / (mean * mean))};
}

class DistributionLoss : public Objective {
 public:
  DistributionLoss(const ObjectiveInputs& in, u32 family)
      : queue_(in.queue),
        targets_(device_targets(in.queue, in.targets)),
        family_(family),
        starts_(starting_scores(in, family)) {}

  void gradients(Span<const Real> scores, Span<f32> gradients, Span<f32> hessians) override {
    launch<DistributionDerivatives>(
        queue_, cost_of(targets_.rows()),
        {targets_.rows(), family_, targets_.weighted(), real(starts_[1])}, scores, targets_.labels,
        targets_.weights, gradients, hessians);
  }

  [[nodiscard]] double starting_score(u32 output) const override { return starts_[output]; }

 private:
  Queue& queue_;
  DeviceTargets targets_;
  u32 family_;
  std::array<double, 2> starts_;
};

class DistributionMetric : public MeanMetric {
 public:
  DistributionMetric(const MetricInputs& in, u32 family)
      : MeanMetric(in), queue_(in.queue), targets_(in.shared_targets()), family_(family) {}

  void add_to_sums(Span<const Real> scores, Link /*link*/, Span<ExactSum> sums) const override {
    const auto terms = queue_.allocate<Real>(targets_.rows());
    launch<DistributionLosses>(queue_, cost_of(terms.size()),
                               {terms.size(), family_, targets_.weighted(), real(0)}, scores,
                               targets_.labels, targets_.weights, terms);
    add_exactly(queue_, terms, sums);
  }

 private:
  Queue& queue_;
  DeviceTargets targets_;
  u32 family_;
};

}  // namespace

std::unique_ptr<Objective> make_distribution(const ObjectiveInputs& in) {
  const u32 family = Loss{in.parameters.objective}.link().kind;
  check_labels(in.check, family);
  return std::make_unique<DistributionLoss>(in, family);
}

std::unique_ptr<Metric> make_distribution_metric(const MetricInputs& in) {
  for (const char* objective : {"normal", "lognormal", "negative_binomial"}) {
    if (in.name != concat(objective, "_nll")) continue;
    in.require_model({objective}, 2);
    if (in.targets.label_columns != 1) {
      fail(in.check.user(), " needs one column of labels, but has ", in.targets.label_columns);
    }
    const u32 family = Loss{objective}.link().kind;
    in.check.labels_are_finite();
    check_labels(in.check, family);
    return std::make_unique<DistributionMetric>(in, family);
  }
  return nullptr;
}

}  // namespace tanglewood::boost
