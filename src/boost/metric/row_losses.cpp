#include "boost/metric/row_losses.kernel.h"

#include <cmath>
#include <functional>

#include "boost/costs.h"
#include "boost/metric/families.h"
#include "boost/sum/exact.h"
#include "kernel/fill.h"
#include "runtime/launch.h"

namespace tanglewood::boost {
namespace {

struct KnownMetric {
  std::string_view name;
  RowLoss kind;
};

constexpr KnownMetric known_metrics[] = {
    {"l2", loss_squared},
    {"rmse", loss_squared},
    {"r2", loss_squared},
    {"l1", loss_absolute},
    {"quantile", loss_quantile},
    {"huber", loss_huber},
    {"fair", loss_fair},
    {"mape", loss_mape},
    {"poisson", loss_poisson},
    {"gamma", loss_gamma},
    {"gamma_deviance", loss_gamma_deviance},
    {"tweedie", loss_tweedie},
    {"binary_logloss", loss_binary_logloss},
    {"binary_error", loss_binary_error},
    {"cross_entropy", loss_cross_entropy},
    {"kullback_leibler", loss_cross_entropy},
    {"cross_entropy_lambda", loss_cross_entropy_lambda},
    {"multi_logloss", loss_multi_logloss},
    {"multi_error", loss_multi_error},
};

bool has_classes(u32 kind) { return kind == loss_multi_logloss || kind == loss_multi_error; }

double option_of(const MetricInputs& in, RowLoss kind) {
  const Parameters& p = in.parameters;
  if (kind == loss_fair) return p.fair_c;
  if (kind == loss_tweedie) return p.tweedie_variance_power;
  if (kind != loss_quantile && kind != loss_huber) return p.multi_error_top_k;
  if (p.alpha.size() > 1) fail(in.check.user(), " needs an output for each value of alpha");
  return p.alpha[0];
}

void check_targets(const MetricInputs& in, RowLoss kind) {
  if (has_classes(kind)) in.check.whole_labels_below(in.parameters.num_class, "as num_class says");
  if (kind == loss_binary_logloss || kind == loss_binary_error)
    in.check.warn_unless_labels_are_binary();
  if (kind == loss_poisson || kind == loss_tweedie) in.check.warn_of_negative_labels();
  if (kind == loss_gamma || kind == loss_gamma_deviance) {
    in.check.labels("above 0", [](f32 label) { return label > 0; });
  }
  if (kind == loss_cross_entropy || kind == loss_cross_entropy_lambda)
    in.check.labels_are_probabilities();
  if (kind == loss_cross_entropy) in.check.weights_are_not_negative();
  if (kind == loss_cross_entropy_lambda)
    in.check.weights("above 0", [](f32 weight) { return weight > 0; });
}

template <class OfLabel>
double weighted_sum(const MetricInputs& in, const OfLabel& of_label) {
  const Targets& targets = in.targets;
  return exact_sum(in.queue.thread_pool(), in.check.collective(), targets.labels.size(),
                   [&](u64 i) {
                     return of_label(double(targets.labels[i])) *
                            (targets.weights.empty() ? 1 : targets.weights[i]);
                   });
}

/// From the sum of the losses to the metric.
std::function<double(double)> finish_of(const MetricInputs& in) {
  const double weight = in.check.total_weight();
  if (in.name == "rmse") return [=](double sum) { return std::sqrt(sum / weight); };
  if (in.name == "gamma_deviance") return [](double sum) { return 2 * sum; };
  if (in.name == "cross_entropy_lambda") {
    const auto rows = double(in.targets.labels.size() + in.targets.shard.rows_elsewhere);
    return [=](double sum) { return sum / rows; };
  }
  if (in.name == "kullback_leibler") {
    const auto part = [](double p) { return p > 0 ? -p * logarithm(real(p)).value : 0; };
    const double entropy =
        weighted_sum(in, [&](double p) { return part(p) + part(1 - p); }) / weight;
    return [=](double sum) { return sum / weight - entropy; };
  }
  if (in.name == "r2") {
    const double mean = in.check.mean_over_rows([&](u64 i) { return in.targets.labels[i]; });
    const double spread = weighted_sum(in, [&](double y) { return (y - mean) * (y - mean); });
    return [=, zero = zero_threshold().value](double sum) {
      if (std::abs(spread) < zero) return std::abs(sum) < zero ? 1.0 : 0.0;
      return 1 - sum / spread;
    };
  }
  return [=](double sum) { return sum / weight; };
}

MetricName name_of(const MetricInputs& in) {
  const int top = in.parameters.multi_error_top_k;
  return {in.name == "multi_error" && top != 1 ? concat(in.name, '@', top) : in.name,
          in.name == "r2"};
}

class RowMetric : public Metric {
 public:
  RowMetric(const MetricInputs& in, const KnownMetric& known)
      : Metric({name_of(in)}),
        queue_(in.queue),
        collective_(in.targets.shard.collective),
        targets_(in.shared_targets()),
        kind_(known.kind),
        option_(option_of(in, known.kind)),
        supplies_link_(known.kind == loss_cross_entropy_lambda &&
                       in.parameters.objective == "custom") {
    check_targets(in, kind_);
    finish_ = finish_of(in);
    // The Tweedie loss divides by 1 - power, and tends to Poisson's up to a constant.
    if (kind_ == loss_tweedie && option_ == 1) kind_ = loss_poisson;
  }

  void add_to_sums(Span<const Real> scores, Link link, Span<ExactSum> sums) const override {
    if (supplies_link_) link.kind = link_softplus;
    const RowLossParams params{targets_.rows(), kind_, targets_.weighted(), real(option_), link};
    const auto terms = queue_.allocate<Real>(targets_.rows());
    if (has_classes(kind_)) {
      const auto probabilities = queue_.allocate<Real>(scores.size());
      copy(queue_, scores, probabilities);
      apply_link(queue_, link, probabilities, ScoreOrder::by_output);
      launch<ClassLosses>(queue_, cost_of_formulas(terms.size()), params, probabilities,
                          targets_.labels, targets_.weights, terms);
    } else {
      launch<RowLosses>(queue_, cost_of_formulas(terms.size()), params, scores, targets_.labels,
                        targets_.weights, terms);
    }
    add_exactly(queue_, terms, sums);
  }

  [[nodiscard]] std::vector<double> values(std::vector<ExactSum> sums) const override {
    return {finish_(rounded(collective_.get(), std::move(sums))[0])};
  }

 private:
  Queue& queue_;
  std::shared_ptr<Collective> collective_;
  DeviceTargets targets_;
  RowLoss kind_;
  double option_;
  bool supplies_link_;
  std::function<double(double)> finish_;
};

}  // namespace

std::unique_ptr<Metric> make_row_metric(const MetricInputs& in) {
  const auto* known = std::ranges::find(known_metrics, in.name, &KnownMetric::name);
  return known == std::end(known_metrics) ? nullptr : std::make_unique<RowMetric>(in, *known);
}

}  // namespace tanglewood::boost
