// The objective `aft` and its metric.
#include "boost/survival/aft.kernel.h"

#include "boost/costs.h"
#include "boost/metric/families.h"
#include "boost/objective/families.h"
#include "boost/survival/times.h"
#include "runtime/launch.h"

namespace tanglewood::boost {
namespace {

std::vector<Bounds> log_bounds(const Targets& targets, const TargetChecks& check) {
  const SurvivalTimes times = SurvivalTimes::of(targets, check);
  times.require(check, "times above 0, as labels or as label_lower_bound and label_upper_bound",
                [](f32 /*lower*/, f32 upper) { return upper > 0; });
  std::vector<Bounds> logs(times.rows());
  for (u32 row = 0; row < times.rows(); ++row) {
    logs[row] = {logarithm(real(times.lower[row])), logarithm(real(times.upper[row]))};
  }
  return logs;
}

/// A worker's rows, on a device.
struct Intervals {
  Intervals(Queue& queue, const Parameters& p, const std::vector<Bounds>& logs,
            const std::vector<f32>& own_weights)
      : queue(queue),
        params{logs.size(),
               p.aft_loss_distribution == "normal"     ? noise_normal
               : p.aft_loss_distribution == "logistic" ? noise_logistic
                                                       : noise_extreme,
               !own_weights.empty(), real(p.aft_loss_distribution_scale)},
        bounds(queue.upload(logs)),
        weights(queue.upload(own_weights)) {}

  template <class Kernel>
  void run(Span<const Real> scores, auto... results) const {
    launch<Kernel>(queue, cost_of_formulas(16 * params.count), params, scores, bounds, weights,
                   results...);
  }

  Queue& queue;
  AftParams params;
  Array<Bounds> bounds;
  Array<f32> weights;
};

/// The mean of the middles of the bounds, where an open end is left out.
double typical_log_time(const std::vector<Bounds>& logs, const TargetChecks& check) {
  const auto is_bounded = [&](u64 row) {
    return is_finite(logs[row].lower) || is_finite(logs[row].upper);
  };
  const double share = check.mean_over_rows([&](u64 row) { return double(is_bounded(row)); });
  if (share == 0) fail("objective=aft needs a bound on some time, but all run from 0 to infinity");
  return check.mean_over_rows([&](u64 row) {
    const auto [lower, upper] = logs[row];
    if (!is_bounded(row)) return 0.0;
    return ((is_finite(lower) ? lower : upper) + (is_finite(upper) ? upper : lower)).value / 2;
  }) / share;
}

class AftLoss : public Objective {
 public:
  AftLoss(const ObjectiveInputs& in, const std::vector<Bounds>& logs)
      : intervals_(in.queue, in.parameters, logs, in.targets.weights),
        start_(typical_log_time(logs, in.check)) {}

  void gradients(Span<const Real> scores, Span<f32> gradients, Span<f32> hessians) override {
    intervals_.run<AftDerivatives>(scores, gradients, hessians);
  }

  [[nodiscard]] double starting_score(u32 /*output*/) const override { return start_; }

 private:
  Intervals intervals_;
  double start_;
};

class AftMetric : public MeanMetric {
 public:
  explicit AftMetric(const MetricInputs& in)
      : MeanMetric(in),
        intervals_(in.queue, in.parameters, log_bounds(in.targets, in.check), in.targets.weights) {}

  void add_to_sums(Span<const Real> scores, Link /*link*/, Span<ExactSum> sums) const override {
    const auto terms = intervals_.queue.allocate<Real>(scores.size());
    intervals_.run<AftLosses>(scores, Span<Real>(terms));
    add_exactly(intervals_.queue, terms, sums);
  }

 private:
  Intervals intervals_;
};

}  // namespace

std::unique_ptr<Objective> make_aft(const ObjectiveInputs& in) {
  return std::make_unique<AftLoss>(in, log_bounds(in.targets, in.check));
}

std::unique_ptr<Metric> make_aft_metric(const MetricInputs& in) {
  if (in.name != "aft_nll") return nullptr;
  in.require_model({"aft"}, 1);
  return std::make_unique<AftMetric>(in);
}

}  // namespace tanglewood::boost
