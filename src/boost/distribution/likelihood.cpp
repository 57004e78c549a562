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

double log_of(double x) { return logarithm(real(x)).value; }

/// What the kernels take for the labels. Throws unless those suit the family.
std::vector<Real> values_of(const Targets& targets, const TargetChecks& check, u32 family) {
  check.weights_are_not_negative();
  if (family == link_lognormal) check.labels("above 0", [](f32 label) { return label > 0; });
  if (family == link_negative_binomial)
    check.labels("0 or more", [](f32 label) { return label >= 0; });
  std::vector<Real> values(targets.rows());
  std::ranges::transform(targets.labels, values.begin(), [&](f32 label) {
    return real(family == link_lognormal ? log_of(label) : label);
  });
  return values;
}

/// The scores that have the mean and the variance of the values.
std::array<double, 2> starting_scores(const std::vector<Real>& values, const TargetChecks& check,
                                      u32 family) {
  const double mean = check.mean_over_rows([&](u64 row) { return values[row].value; });
  const double variance = check.mean_over_rows([&](u64 row) {
    const double deviation = values[row].value - mean;
    return deviation * deviation;
  });
  if (family != link_negative_binomial) {
    return {mean, log_of(std::max({variance, 1e-14 * mean * mean, 1e-60})) / 2};
  }
  if (!(mean > 0)) fail(check.user(), " needs labels whose mean is above 0, but it is ", mean);
  return {log_of(mean), log_of(std::max(variance - mean, mean / 8) / (mean * mean))};
}

/// A worker's rows, on a device.
struct Observations {
  Observations(Queue& queue, u32 family, const std::vector<Real>& own_values,
               const std::vector<f32>& own_weights)
      : queue(queue),
        params{own_values.size(), family, !own_weights.empty(), {}},
        values(queue.upload(own_values)),
        weights(queue.upload(own_weights)) {}

  template <class Kernel>
  void run(Span<const Real> scores, auto... results) const {
    launch<Kernel>(queue, cost_of_formulas(8 * params.count), params, scores, values, weights,
                   results...);
  }

  Queue& queue;
  DistributionParams params;
  Array<Real> values;
  Array<f32> weights;
};

class DistributionLoss : public Objective {
 public:
  DistributionLoss(const ObjectiveInputs& in, u32 family, const std::vector<Real>& values)
      : rows_(in.queue, family, values, in.targets.weights),
        starts_(starting_scores(values, in.check, family)) {
    rows_.params.unit = {real(starts_[1]), exponential(real(-2 * starts_[1]))};
  }

  void gradients(Span<const Real> scores, Span<f32> gradients, Span<f32> hessians) override {
    rows_.run<DistributionDerivatives>(scores, gradients, hessians);
  }

  [[nodiscard]] double starting_score(u32 output) const override { return starts_[output]; }

 private:
  Observations rows_;
  std::array<double, 2> starts_;
};

class DistributionMetric : public MeanMetric {
 public:
  DistributionMetric(const MetricInputs& in, u32 family)
      : MeanMetric(in),
        rows_(in.queue, family, values_of(in.targets, in.check, family), in.targets.weights) {}

  void add_to_sums(Span<const Real> scores, Link /*link*/, Span<ExactSum> sums) const override {
    const auto terms = rows_.queue.allocate<Real>(rows_.values.size());
    rows_.run<DistributionLosses>(scores, Span<Real>(terms));
    add_exactly(rows_.queue, terms, sums);
  }

 private:
  Observations rows_;
};

}  // namespace

std::unique_ptr<Objective> make_distribution(const ObjectiveInputs& in) {
  const u32 family = Loss{in.parameters.objective}.link().kind;
  return std::make_unique<DistributionLoss>(in, family, values_of(in.targets, in.check, family));
}

std::unique_ptr<Metric> make_distribution_metric(const MetricInputs& in) {
  for (const char* objective : {"normal", "lognormal", "negative_binomial"}) {
    if (in.name != concat(objective, "_nll")) continue;
    in.require_model({objective}, 2);
    if (in.targets.label_columns != 1) {
      fail(in.check.user(), " needs one column of labels, but has ", in.targets.label_columns);
    }
    in.check.labels_are_finite();
    return std::make_unique<DistributionMetric>(in, Loss{objective}.link().kind);
  }
  return nullptr;
}

}  // namespace tanglewood::boost
