// auc, average_precision and auc_mu. They depend on the order of all rows, so workers gather the
// scores, labels and weights.
#include "boost/metric/curves.kernel.h"

#include <numeric>

#include "boost/constants.kernel.h"
#include "boost/data/shards.h"
#include "boost/metric/families.h"
#include "boost/ranking/order.h"
#include "boost/sum/exact.h"
#include "boost/sum/prefix.h"
#include "runtime/launch.h"

namespace tanglewood::boost {
namespace {

/// Rows whose label is above 0 are positive. `negative` and `positive` are the total weights.
void add_area_under_curve(Queue& queue, Span<const Real> scores, const DeviceTargets& targets,
                          double negative, double positive, bool precision, Span<ExactSum> sum) {
  if (positive == 0 || negative == 0) return;
  const u64 rows = scores.size();
  const Real positive_scale = fixed_scale(real(positive));
  const Real negative_scale = fixed_scale(real(negative));
  const auto keys = queue.allocate<u64>(rows);
  const auto weight_sums = queue.allocate<WeightSums>(rows);
  launch<GatherSortedWeights>(queue, {rows, targets.weighted(), positive_scale, negative_scale},
                              descending_order(queue, scores), scores, targets.labels,
                              targets.weights, keys, weight_sums);
  accumulate<WeightSums>(queue, weight_sums);
  const auto terms = queue.allocate<Real>(rows);
  launch<AreaTerms>(queue, {rows, precision, real(1) / positive_scale, real(1) / negative_scale},
                    keys, weight_sums, terms);
  add_exactly(queue, terms, sum);
}

/// The targets of all workers' rows, by class.
class CurveMetric : public Metric {
 protected:
  template <class ClassOf>
  CurveMetric(const MetricInputs& in, u32 classes, const ClassOf& class_of)
      : Metric({{in.name, true}}),
        queue_(in.queue),
        shard_(in.targets.shard),
        targets_(in.shared_targets()) {
    in.check.weights_are_not_negative();
    (void)in.check.total_weight();
    labels_ = all_gather_values(shard_.collective.get(), in.targets.labels);
    const auto weights = all_gather_weights(in.targets);
    if (shard_.collective) targets_ = {queue_.upload(labels_), queue_.upload(weights)};
    std::vector<ExactSum> sums(classes);
    for (u64 i = 0; i < labels_.size(); ++i) {
      sums[class_of(labels_[i])].add(window_of(real(weights.empty() ? 1 : weights[i])));
    }
    totals_ = rounded(nullptr, std::move(sums));
  }

  /// All workers' scores, as [output][row].
  [[nodiscard]] Array<const Real> gathered(Span<const Real> scores, u32 outputs) const {
    return all_gather_scores(queue_, shard_, scores, outputs);
  }

  Queue& queue_;
  Shard shard_;
  DeviceTargets targets_;
  std::vector<f32> labels_;
  std::vector<double> totals_;
};

class BinaryCurveMetric : public CurveMetric {
 public:
  explicit BinaryCurveMetric(const MetricInputs& in)
      : CurveMetric(in, 2, [](f32 label) { return label > 0 ? 1 : 0; }),
        precision_(in.name != "auc") {
    in.check.warn_unless_labels_are_binary();
  }

  void add_to_sums(Span<const Real> scores, Link /*link*/, Span<ExactSum> sums) const override {
    add_area_under_curve(queue_, gathered(scores, 1), targets_, totals_[0], totals_[1], precision_,
                         sums);
  }

  [[nodiscard]] std::vector<double> values(std::vector<ExactSum> sums) const override {
    if (totals_[0] == 0 || totals_[1] == 0) return {1};
    return {rounded(nullptr, std::move(sums))[0] /
            (precision_ ? totals_[1] : totals_[1] * totals_[0])};
  }

 private:
  bool precision_;
};

std::vector<Real> costs_of(const Parameters& p) {
  const u64 classes = p.num_class;
  if (!p.auc_mu_weights.empty() && p.auc_mu_weights.size() != classes * classes) {
    fail("auc_mu_weights must have ", classes * classes, " elements, but found ",
         p.auc_mu_weights.size());
  }
  std::vector<Real> costs(classes * classes, real(0));
  for (u64 i = 0; i < costs.size(); ++i) {
    if (i / classes == i % classes) continue;
    costs[i] = real(p.auc_mu_weights.empty() ? 1 : p.auc_mu_weights[i]);
    if (absolute(costs[i]) < zero_threshold()) {
      fail("auc_mu_weights may be 0 only on its diagonal, but is 0 at position ", i);
    }
  }
  return costs;
}

/// The mean AUC of all pairs of classes (Kleiman and Page, "AUC mu", 2019).
class AucMuMetric : public CurveMetric {
 public:
  explicit AucMuMetric(const MetricInputs& in)
      : CurveMetric(in, in.parameters.num_class, [](f32 label) { return u32(label); }),
        offsets_(totals_.size() + 1),
        costs_(queue_.upload(costs_of(in.parameters))) {
    for (const f32 label : labels_) ++offsets_[u32(label) + 1];
    std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
    std::vector<u32> next = offsets_;
    std::vector<u32> rows(labels_.size());
    for (u32 row = 0; row < rows.size(); ++row) rows[next[u32(labels_[row])]++] = row;
    by_class_ = queue_.upload(rows);
    device_offsets_ = queue_.upload(offsets_);
  }

  void add_to_sums(Span<const Real> scores, Link /*link*/, Span<ExactSum> sums) const override {
    if (std::ranges::count(totals_, 0.0) != 0) return;
    const auto classes = u32(totals_.size());
    const auto all = gathered(scores, classes);
    std::size_t pairs = 0;
    for (u32 i = 0; i < classes; ++i) {
      for (u32 j = i + 1; j < classes; ++j) {
        const u32 rows = offsets_[i + 1] - offsets_[i] + offsets_[j + 1] - offsets_[j];
        const auto projected = queue_.allocate<Real>(rows);
        const DeviceTargets pair{queue_.allocate<f32>(rows), queue_.allocate<f32>(rows)};
        launch<ProjectPair>(queue_, {rows, targets_.rows(), classes, targets_.weighted(), i, j},
                            all, targets_.weights, costs_, by_class_, device_offsets_, projected,
                            pair.labels, pair.weights);
        add_area_under_curve(queue_, projected, pair, totals_[i], totals_[j], false,
                             sums.subspan(pairs++, 1));
      }
    }
  }

  [[nodiscard]] std::size_t sum_count() const override {
    return totals_.size() * (totals_.size() - 1) / 2;
  }

  [[nodiscard]] std::vector<double> values(std::vector<ExactSum> sums) const override {
    if (std::ranges::count(totals_, 0.0) != 0) return {real_nan().value};
    const auto classes = u32(totals_.size());
    const std::vector<double> areas = rounded(nullptr, std::move(sums));
    auto area = areas.begin();
    double sum = 0;
    for (u32 i = 0; i < classes; ++i) {
      for (u32 j = i + 1; j < classes; ++j) sum += *area++ / (totals_[j] * totals_[i]);
    }
    return {2 * sum / classes / (classes - 1)};
  }

 private:
  std::vector<u32> offsets_;
  Array<Real> costs_;
  Array<u32> by_class_, device_offsets_;
};

}  // namespace

std::unique_ptr<Metric> make_curve_metric(const MetricInputs& in) {
  if (in.name == "auc" || in.name == "average_precision")
    return std::make_unique<BinaryCurveMetric>(in);
  if (in.name != "auc_mu") return nullptr;
  constexpr int max_classes = 4096;
  if (in.parameters.num_class > max_classes) {
    fail("metric=auc_mu compares all pairs of classes, and takes at most ", max_classes);
  }
  in.check.whole_labels_below(in.parameters.num_class, "as num_class says");
  return std::make_unique<AucMuMetric>(in);
}

}  // namespace tanglewood::boost
