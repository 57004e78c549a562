// The objectives with one output, whose labels are quantities or probabilities.
#include <cmath>

#include "boost/log.h"
#include "boost/objective/derivatives.h"
#include "boost/objective/families.h"
#include "boost/objective/percentile.h"
#include "boost/sum/exact.h"

namespace tanglewood::boost {
namespace {

struct LossFormula {
  Formula formula;
  Coefficients coefficients{};
};

/// Leaves take Newton steps.
class RegressionLoss : public Objective {
 public:
  RegressionLoss(Queue& queue, DeviceTargets targets, LossFormula loss, double start)
      : queue_(queue), targets_(std::move(targets)), loss_(loss), start_(start) {}

  void gradients(Span<const Real> scores, Span<f32> gradients, Span<f32> hessians) override {
    row_derivatives(queue_, loss_.formula, loss_.coefficients, targets_, scores, gradients,
                    hessians);
  }

  [[nodiscard]] double starting_score(u32 /*output*/) const override { return start_; }

 private:
  Queue& queue_;
  DeviceTargets targets_;
  LossFormula loss_;
  double start_;
};

/// L1, MAPE and quantile: the loss has a kink at the label, and leaves take percentiles.
class QuantileLoss : public RegressionLoss {
 public:
  QuantileLoss(DeviceTargets targets, LossFormula loss, const Percentiles& percentiles)
      : RegressionLoss(percentiles.queue, std::move(targets), loss, percentiles.of_labels()),
        percentiles_(percentiles) {}

  [[nodiscard]] bool renews_leaves() const override { return true; }

  void renew_leaves(u32 /*output*/, Tree& tree, Span<const u32> leaves_of_rows, const Bag& bag,
                    Span<const Real> scores) override {
    const auto values =
        percentiles_.of_leaves(u32(tree.leaves.size()), leaves_of_rows, bag, scores);
    for (std::size_t leaf = 0; leaf < values.size(); ++leaf) {
      if (!std::isnan(values[leaf])) tree.leaves[leaf].value = values[leaf];
    }
  }

 private:
  Percentiles percentiles_;
};

/// `labels` are on the scale of the scores.
std::unique_ptr<Objective> make_quantile_loss(const ObjectiveInputs& in,
                                              const std::vector<f32>& labels,
                                              const DeviceTargets& targets, LossFormula loss,
                                              double alpha) {
  in.check.weights_are_not_negative();
  const std::vector<f32>& weights = in.targets.weights;
  const double total = in.check.total_weight();
  Collective* collective = in.check.collective();
  const bool weighted = on_any_worker(collective, !weights.empty());
  Percentiles percentiles{in.queue,        collective,           targets.labels,
                          targets.weights, weighted ? total : 0, alpha};
  if (weighted && weights.empty()) {  // as on a worker whose own are all 1
    percentiles.weights = in.queue.upload(std::vector<f32>(labels.size(), 1));
  }
  if (loss.formula == formula_mape) {
    if (std::ranges::any_of(labels, [](f32 label) { return std::abs(label) < 1; })) {
      warn("objective=mape divides by 1 in place of each label that lies between -1 and 1");
    }
    std::vector<f32> relative(labels.size());
    for (u64 i = 0; i < labels.size(); ++i) {
      relative[i] = to_f32(mape_weight(real(labels[i]), real(weights.empty() ? 1 : weights[i])));
    }
    percentiles.weights = in.queue.upload(relative);
    percentiles.total_weight = exact_sum(in.queue.thread_pool(), collective, relative.size(),
                                         [&](u64 i) { return relative[i]; });
  }
  return std::make_unique<QuantileLoss>(targets, loss, percentiles);
}

std::vector<f32> signed_square_roots(std::vector<f32> labels) {
  for (f32& label : labels) label = std::copysign(std::sqrt(std::abs(label)), label);
  return labels;
}

}  // namespace

std::unique_ptr<Objective> make_regression(const ObjectiveInputs& in) {
  const Parameters& p = in.parameters;
  const std::string& name = p.objective;
  const bool uses_sqrt = Loss::of(p, 1).fits_square_root;
  if (p.reg_sqrt && !uses_sqrt)
    warn("reg_sqrt does not apply to objective=", name, ", and is ignored");
  const auto roots = uses_sqrt ? signed_square_roots(in.targets.labels) : std::vector<f32>();
  const std::vector<f32>& labels = uses_sqrt ? roots : in.targets.labels;
  DeviceTargets targets = device_targets(in.queue, in.targets);
  if (uses_sqrt) targets.labels = in.queue.upload(roots);

  if (name == "regression_l1") return make_quantile_loss(in, labels, targets, {formula_l1}, 0.5);
  if (name == "mape") return make_quantile_loss(in, labels, targets, {formula_mape}, 0.5);
  if (name == "quantile") {
    const auto alpha = f32(p.alpha[0]);
    if (!(alpha > 0 && alpha < 1))
      fail("objective=quantile needs alpha in (0, 1), but alpha=", p.alpha[0]);
    return make_quantile_loss(in, labels, targets,
                              {formula_quantile, {real(1 - alpha), real(-alpha), {}, {}}}, alpha);
  }

  const double mean = in.check.mean_over_rows([&](u64 row) { return labels[row]; });
  const auto make_loss = [&](Formula formula, double start, double a = 0, double b = 0) {
    return std::make_unique<RegressionLoss>(
        in.queue, targets, LossFormula{formula, {real(a), real(b), {}, {}}}, start);
  };
  if (name == "regression") return make_loss(formula_l2, mean);
  if (name == "huber") return make_loss(formula_huber, mean, p.alpha[0]);
  if (name == "fair") return make_loss(formula_fair, mean, p.fair_c);
  if (name == "cross_entropy") {
    in.check.labels_are_probabilities();
    in.check.weights_are_not_negative();
    return make_loss(formula_cross_entropy, log_odds(mean));
  }
  if (name == "cross_entropy_lambda") {
    in.check.labels_are_probabilities();
    in.check.weights("above 0", [](f32 weight) { return weight > 0; });
    return make_loss(on_any_worker(in.check.collective(), targets.weighted() != 0)
                         ? formula_cross_entropy_lambda
                         : formula_logistic,
                     logarithm(exp_minus_one(max_of(real(mean), epsilon()))).value);
  }

  in.check.labels("0 or more", [](f32 label) { return label >= 0; });
  if (!(mean > 0))
    fail("objective=", name, " needs labels whose mean is above 0, but it is ", mean);
  const double start = logarithm(real(mean)).value;
  if (name == "gamma") return make_loss(formula_gamma, start);
  if (name == "tweedie") {
    return make_loss(formula_tweedie, start, 1 - p.tweedie_variance_power,
                     2 - p.tweedie_variance_power);
  }
  return make_loss(formula_poisson, start, exponential(real(p.poisson_max_delta_step)).value);
}

}  // namespace tanglewood::boost
