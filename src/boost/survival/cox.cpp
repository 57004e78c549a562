// The objective `cox` and its metric. They depend on all rows, so workers gather the scores.
#include "boost/survival/cox.kernel.h"

#include <algorithm>
#include <numeric>

#include "boost/costs.h"
#include "boost/data/shards.h"
#include "boost/metric/families.h"
#include "boost/objective/families.h"
#include "boost/sum/prefix.h"
#include "boost/survival/times.h"

namespace tanglewood::boost {
namespace {

std::vector<Subject> by_falling_time(const SurvivalTimes& times) {
  std::vector<std::pair<f32, u32>> order;
  order.reserve(times.rows());
  for (u32 row = 0; row < times.rows(); ++row) order.emplace_back(-times.lower[row], row);
  std::ranges::sort(order);
  std::vector<Subject> subjects;
  subjects.reserve(order.size());
  for (u32 first = 0, last = 0; first < order.size(); first = ++last) {
    while (last + 1 < order.size() && order[last + 1].first == order[first].first) ++last;
    for (u32 i = first; i <= last; ++i) {
      const u32 row = order[i].second;
      const f32 weight = times.weight(row);
      subjects.push_back({real(weight), row, first, last, times.is_exact(row) && weight > 0});
    }
  }
  return subjects;
}

/// The subjects of all workers, on a device.
struct RiskSets {
  RiskSets(Queue& queue, const Targets& targets, const TargetChecks& check)
      : queue(queue), shard(targets.shard) {
    SurvivalTimes times = SurvivalTimes::of(targets, check);
    times.require(check, "each time to be exact or censored on the right",
                  [](f32 lower, f32 upper) { return lower == upper || std::isinf(upper); });
    const auto all = by_falling_time(std::move(times).all_gathered(targets));
    event_weight = exact_sum(queue.thread_pool(), nullptr, all.size(), [&](u64 i) {
      return all[i].has_event != 0 ? all[i].weight.value : 0;
    });
    subjects = queue.upload(all);
  }

  /// For each place, the risk of the subjects up to it.
  [[nodiscard]] Array<Real> at_risk(Span<const Real> all_scores) const {
    auto risks = queue.allocate<Real>(subjects.size());
    launch<CoxRisks>(queue, cost_of_formulas(risks.size()), {risks.size()}, subjects, all_scores,
                     risks);
    accumulate<Real>(queue, risks);
    return risks;
  }

  Queue& queue;
  Shard shard;
  Array<Subject> subjects;
  double event_weight;
};

class CoxLoss : public Objective {
 public:
  explicit CoxLoss(const ObjectiveInputs& in) : sets_(in.queue, in.targets, in.check) {
    if (sets_.event_weight == 0) fail("objective=cox needs an event, but every time is censored");
  }

  void gradients(Span<const Real> scores, Span<f32> gradients, Span<f32> hessians) override {
    Queue& queue = sets_.queue;
    const auto all = all_gather_scores(queue, sets_.shard, scores, 1);
    const u64 count = all.size();
    const auto hazards = queue.allocate<Real>(2 * count);
    launch<CoxHazards>(queue, cost_of_formulas(count), {count}, sets_.subjects, sets_.at_risk(all),
                       hazards);
    accumulate<Real>(queue, hazards.subspan(0, count));
    accumulate<Real>(queue, hazards.subspan(count, count));
    launch<CoxDerivatives>(queue, cost_of_formulas(count),
                           {count, u32(sets_.shard.first_row), u32(scores.size())}, sets_.subjects,
                           all, hazards, gradients, hessians);
  }

 private:
  RiskSets sets_;
};

class CoxMetric : public Metric {
 public:
  explicit CoxMetric(const MetricInputs& in)
      : Metric({{in.name}}), sets_(in.queue, in.targets, in.check) {}

  void add_to_sums(Span<const Real> scores, Link /*link*/, Span<ExactSum> sums) const override {
    Queue& queue = sets_.queue;
    const auto all = all_gather_scores(queue, sets_.shard, scores, 1);
    const auto terms = queue.allocate<Real>(all.size());
    launch<CoxLosses>(queue, cost_of_formulas(all.size()), {all.size()}, sets_.subjects, all,
                      sets_.at_risk(all), terms);
    add_exactly(queue, terms, sums);
  }

  [[nodiscard]] std::vector<double> values(std::vector<ExactSum> sums) const override {
    if (sets_.event_weight == 0) return {0};
    return {rounded(nullptr, std::move(sums))[0] / sets_.event_weight};
  }

 private:
  RiskSets sets_;
};

}  // namespace

std::unique_ptr<Objective> make_cox(const ObjectiveInputs& in) {
  return std::make_unique<CoxLoss>(in);
}

std::unique_ptr<Metric> make_cox_metric(const MetricInputs& in) {
  if (in.name != "cox_nll") return nullptr;
  in.require_model({"cox"}, 1);
  return std::make_unique<CoxMetric>(in);
}

}  // namespace tanglewood::boost
