// The metric `concordance`. It depends on all rows, so workers gather the scores.
#include "boost/survival/concordance.kernel.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <numeric>

#include "boost/data/shards.h"
#include "boost/metric/families.h"
#include "boost/ranking/order.h"
#include "boost/sum/prefix.h"
#include "boost/survival/times.h"

namespace tanglewood::boost {
namespace {

std::vector<f32> distinct_ends(const SurvivalTimes& times) {
  std::vector<f32> ends;
  std::ranges::copy_if(times.upper, std::back_inserter(ends),
                       [](f32 end) { return std::isfinite(end); });
  std::ranges::sort(ends);
  ends.erase(std::unique(ends.begin(), ends.end()), ends.end());
  return ends;
}

class ConcordanceMetric : public Metric {
 public:
  explicit ConcordanceMetric(const MetricInputs& in)
      : Metric({{in.name, true}}),
        queue_(in.queue),
        shard_(in.targets.shard),
        scores_are_risks_(in.parameters.objective != "aft") {
    const SurvivalTimes times = SurvivalTimes::of(in.targets, in.check).all_gathered(in.targets);
    const Real scale = fixed_scale(real(in.check.total_weight()));
    const std::vector<f32> ends = distinct_ends(times);
    const auto below = [&](f32 time) {
      return u32(std::ranges::lower_bound(ends, time) - ends.begin());
    };
    std::vector<Lifetime> rows;
    std::vector<i64> outliving(ends.size() + 1);
    for (u32 row = 0; row < times.rows(); ++row) {
      // A row that is censored at the time of an event has outlived it.
      const f32 lower = times.lower[row];
      const u32 passed = below(times.is_exact(row) ? lower : std::nextafter(lower, INFINITY));
      const u32 end = std::isfinite(times.upper[row]) ? below(times.upper[row]) : UINT32_MAX;
      rows.push_back({fixed_weight(times.weight(row), scale), passed, end});
      outliving[passed] += rows.back().weight;
    }
    std::partial_sum(outliving.rbegin(), outliving.rend(), outliving.rbegin());
    unit_ = 1 / scale.value;
    pair_weight_ = exact_sum(queue_.thread_pool(), nullptr, rows.size(), [&](u64 i) {
      if (rows[i].end == UINT32_MAX) return 0.0;
      return double(outliving[rows[i].end + 1]) * unit_ * (double(rows[i].weight) * unit_);
    });
    bits_ = std::bit_width(ends.size());
    by_row_ = queue_.upload(rows);
  }

  void add_to_sums(Span<const Real> scores, Link /*link*/, Span<ExactSum> sums) const override {
    if (pair_weight_ == 0) return;
    const auto all = all_gather_scores(queue_, shard_, scores, 1);
    const u64 count = all.size();
    const auto order = descending_order(queue_, all);
    const auto questions = queue_.allocate<Question>(count);
    const auto terms = queue_.allocate<Real>(count);
    auto rows = queue_.allocate<Lifetime>(count);
    auto next_rows = queue_.allocate<Lifetime>(count);
    auto tallies = queue_.allocate<WeightSums>(count);
    auto next_tallies = queue_.allocate<WeightSums>(count);
    launch<StartConcordance>(queue_, Cost{.operations = 500 * double(count)}, {count, bits_ - 1},
                             order, all, by_row_, rows, tallies, questions);
    for (u64 bit = bits_; bit-- > 0;) {
      accumulate<WeightSums>(queue_, tallies);
      launch<StepConcordance>(queue_, {count, bit, real(unit_)}, rows, tallies, questions,
                              next_rows, next_tallies, terms);
      std::swap(rows, next_rows);
      std::swap(tallies, next_tallies);
    }
    add_exactly(queue_, terms, sums);
  }

  [[nodiscard]] std::vector<double> values(std::vector<ExactSum> sums) const override {
    if (pair_weight_ == 0) return {real_nan().value};
    const double share = rounded(nullptr, std::move(sums))[0] / (2 * pair_weight_);
    return {scores_are_risks_ ? 1 - share : share};
  }

 private:
  Queue& queue_;
  Shard shard_;
  bool scores_are_risks_;
  u64 bits_;
  double unit_;
  double pair_weight_;  // of the pairs whose order is known
  Array<Lifetime> by_row_;
};

}  // namespace

std::unique_ptr<Metric> make_concordance_metric(const MetricInputs& in) {
  if (in.name != "concordance") return nullptr;
  in.require_model({"cox", "aft"}, 1);
  return std::make_unique<ConcordanceMetric>(in);
}

}  // namespace tanglewood::boost
