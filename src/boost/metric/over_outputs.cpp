// A metric of one output, on a model of several that are not classes: its mean over the columns of
// labels or over the quantiles, or its value for the median or for a distribution's mean.
#include <algorithm>

#include "boost/metric/families.h"
#include "boost/objective/label_column.h"
#include "kernel/fill.h"

namespace tanglewood::boost {
namespace {

struct Part {
  u32 output;
  std::unique_ptr<LabelColumn> column;  // null if there is only one
  std::unique_ptr<Metric> metric;
};

class MeanOverOutputs : public Metric {
 public:
  MeanOverOutputs(Queue& queue, std::vector<Part> parts)
      : Metric(parts.front().metric->names()), queue_(queue), parts_(std::move(parts)) {}

  [[nodiscard]] std::size_t sum_count() const override { return parts_.size() * sums_each(); }

  void add_to_sums(Span<const Real> scores, Link link, Span<ExactSum> sums) const override {
    const u64 rows = scores.size() / link.outputs;
    Array<Real> predictions;
    if (needs_whole_row(link)) {
      predictions = queue_.allocate<Real>(scores.size());
      copy(queue_, scores, predictions);
      apply_link(queue_, link, predictions, ScoreOrder::by_output);
      scores = predictions;
      link.kind = link_identity;
    }
    link.outputs = 1;
    for (std::size_t i = 0; const Part& part : parts_) {
      const Array<const Real> all{{}, scores.subspan(part.output * rows, rows)};
      part.metric->add_to_sums(part.column ? part.column->pack(all) : all, link,
                               sums.subspan(i++ * sums_each(), sums_each()));
    }
  }

  [[nodiscard]] std::vector<double> values(std::vector<ExactSum> sums) const override {
    std::vector<double> means(names().size());
    for (std::size_t i = 0; const Part& part : parts_) {
      const auto own = std::span(sums).subspan(i++ * sums_each(), sums_each());
      std::ranges::transform(means, part.metric->values({own.begin(), own.end()}), means.begin(),
                             std::plus{});
    }
    for (double& mean : means) mean /= double(parts_.size());
    return means;
  }

 private:
  [[nodiscard]] std::size_t sums_each() const { return parts_.front().metric->sum_count(); }

  Queue& queue_;
  std::vector<Part> parts_;
};

/// A column that no row has is left out.
std::vector<Part> of_columns(const MetricInputs& in) {
  std::vector<Part> parts;
  for (u32 i = 0; i < in.outputs; ++i) {
    auto column = std::make_unique<LabelColumn>(in.queue, in.targets, i);
    if (column->is_empty()) continue;
    std::optional<DeviceTargets> on_device;
    auto metric = make_single_metric({in.name, in.queue, in.parameters, column->targets(), 1,
                                      on_device, column->checks(in.check.user())});
    parts.push_back({i, std::move(column), std::move(metric)});
  }
  if (parts.empty()) fail(in.check.user(), " needs some label that is not missing (NaN)");
  return parts;
}

std::vector<Part> of_quantiles(const MetricInputs& in) {
  std::vector<Part> parts;
  Parameters own = in.parameters;
  for (u32 i = 0; i < in.outputs; ++i) {
    const double alpha = in.parameters.alpha[i];
    if (in.name != "quantile" && alpha != 0.5) continue;
    own.alpha = {alpha};
    parts.push_back(
        {i, nullptr,
         make_single_metric({in.name, in.queue, own, in.targets, 1, in.on_device, in.check})});
  }
  if (parts.empty()) fail(in.check.user(), " measures the median, so alpha must include 0.5");
  return parts;
}

}  // namespace

std::unique_ptr<Metric> make_metric_over_outputs(const MetricInputs& in) {
  const bool is_distribution = Loss{in.parameters.objective}.is_distribution();
  const bool has_quantiles = in.parameters.alpha.size() == in.outputs;
  const u32 wanted = is_distribution || has_quantiles ? 1 : in.outputs;
  if (in.targets.label_columns != wanted) {
    fail(in.check.user(), " needs a label of ", wanted, " columns for this model, but it has ",
         in.targets.label_columns);
  }
  if (wanted > 1 && (in.name == "ndcg" || in.name == "map")) {
    fail(in.check.user(), " needs one column of labels, but has ", wanted);
  }
  std::vector<Part> parts;
  if (is_distribution) {
    parts.push_back({0, nullptr, make_single_metric(in)});
  } else {
    parts = has_quantiles ? of_quantiles(in) : of_columns(in);
  }
  if (!parts.front().metric) return nullptr;
  return std::make_unique<MeanOverOutputs>(in.queue, std::move(parts));
}

}  // namespace tanglewood::boost
