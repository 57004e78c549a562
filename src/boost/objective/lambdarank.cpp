#include "boost/objective/lambdarank.kernel.h"

#include "boost/objective/derivatives.h"
#include "boost/objective/families.h"
#include "boost/ranking/dcg.h"
#include "boost/ranking/order.h"
#include "runtime/interrupt.h"
#include "runtime/launch.h"
#include "runtime/simd.h"

namespace tanglewood::boost {
namespace {

constexpr u32 places_between_polls = 32;

/// One query by place, on the CPU, which takes each pair once and gives to both of its rows.
struct Placed {
  explicit Placed(u64 length)
      : scores(length),
        labels(length),
        gains(length),
        pair_gradients(length),
        pair_hessians(length),
        gradients(length),
        hessians(length) {}

  /// Pairs a place with all later ones, and returns its pull.
  Real pair_up(PairRules rules, const Real* staircase, const Real* discounts, Real inverse_ideal,
               bool by_distance, u64 place, u64 length) {
    const auto ranked = [&](u64 i) {
      return Ranked{real(scores[i]), real(labels[i]), real(gains[i]), real(discounts[i].value)};
    };
    const Ranked own = ranked(place);
    [&](double* __restrict to_gradients, double* __restrict to_hessians,
        f32* __restrict their_gradients, f32* __restrict their_hessians) {
      for (u64 i = place + 1; i < length; ++i) {
        const Derivatives d =
            pair_derivatives(rules, staircase, inverse_ideal, by_distance, own, ranked(i));
        to_gradients[i] = d.gradient.value;
        to_hessians[i] = d.hessian.value;
        their_gradients[i] -= to_f32(d.gradient);
        their_hessians[i] += to_f32(d.hessian);
      }
    }(pair_gradients.data(), pair_hessians.data(), gradients.data(), hessians.data());
    f32 gradient = gradients[place];
    f32 hessian = hessians[place];
    Real pull = real(0);
    for (u64 i = place + 1; i < length; ++i) {
      gradient += f32(pair_gradients[i]);
      hessian += f32(pair_hessians[i]);
      pull = pull + pull_of(real(pair_gradients[i]), own.label, real(labels[i]));
    }
    gradients[place] = gradient;
    hessians[place] = hessian;
    return pull;
  }

  std::vector<double> scores, labels, gains, pair_gradients, pair_hessians;
  std::vector<f32> gradients, hessians;
};

}  // namespace

static void run_on_cpu(CpuLaunch<SumPairs> launch, const Real* scores, const f32* labels,
                       const u32* offsets, const u32* /*queries*/, const u32* order,
                       const Real* gains, const Real* discounts, const Real* inverse_ideals,
                       const Real* staircase, f32* gradients, f32* hessians, Real* pulls) {
  const PairRules rules = launch.params.rules;
  launch.thread_pool.ranges(launch.params.queries, 4, [&](u64 begin, u64 end) {
    u32 longest = 0;
    for (u64 q = begin; q < end; ++q) longest = std::max(longest, offsets[q + 1] - offsets[q]);
    Placed placed(longest);
    for (u64 query = begin; query < end; ++query) {
      const u32* rows = order + offsets[query];
      const u32 length = offsets[query + 1] - offsets[query];
      if (length == 0) continue;
      for (u32 i = 0; i < length; ++i) {
        placed.scores[i] = scores[rows[i]].value;
        placed.labels[i] = labels[rows[i]];
        placed.gains[i] = gains[u32(labels[rows[i]])].value;
        placed.gradients[i] = placed.hessians[i] = 0;
      }
      const bool by_distance =
          rules.normalise != 0 && placed.scores[0] != placed.scores[length - 1];
      const u32 places = std::min(length, rules.truncation);
      for (u32 first = 0; first < places; first += places_between_polls) {
        with_simd([&](auto) {
          for (u32 place = first; place < std::min(places, first + places_between_polls); ++place) {
            pulls[offsets[query] + place] = placed.pair_up(
                rules, staircase, discounts, inverse_ideals[query], by_distance, place, length);
          }
        });
        poll_in_task();
      }
      for (u32 i = 0; i < length; ++i) {
        gradients[rows[i]] = placed.gradients[i];
        hessians[rows[i]] = placed.hessians[i];
      }
    }
  });
}

namespace {

PairRules rules_of(const Parameters& p) {
  const double lowest = -50 / p.sigmoid / 2;
  return {real(p.sigmoid), real(lowest), real(double(sigmoid_steps) / (-2 * lowest)),
          u32(p.lambdarank_truncation_level), p.lambdarank_norm};
}

std::vector<Real> staircase_of(const ThreadPool& thread_pool, PairRules rules) {
  std::vector<Real> steps(sigmoid_steps);
  thread_pool.ranges(steps.size(), 1 << 14, [&](u64 begin, u64 end) {
    with_simd([=, to = steps.data()](auto) {
      for (auto i = i32(begin); i < i32(end); ++i) {
        to[i].value =
            logistic(-((real(i) / rules.steps_per_unit + rules.lowest) * rules.slope)).value;
      }
    });
  });
  return steps;
}

class LambdaRank : public Objective {
 public:
  explicit LambdaRank(const ObjectiveInputs& in)
      : queue_(in.queue),
        rules_(rules_of(in.parameters)),
        queries_(queue_, in.targets),
        targets_{queue_.upload(in.targets.labels), queue_.upload(in.targets.weights)} {
    const Dcg dcg(in.parameters, in.check, queries_.longest);
    (void)in.check.total_weight();
    gains_ = queue_.upload(dcg.gains);
    discounts_ = queue_.upload(dcg.discounts);
    inverse_ideals_ =
        queue_.upload(dcg.inverse_ideals(queue_.thread_pool(), in.targets, rules_.truncation));
    staircase_ = queue_.upload(staircase_of(queue_.thread_pool(), rules_));
    pulls_ = queue_.allocate<Real>(targets_.rows());
    factors_ = queue_.allocate<Real>(queries_.count);
  }

  void gradients(Span<const Real> scores, Span<f32> gradients, Span<f32> hessians) override {
    // Both rows of a pair work it out.
    const double pairs =
        2.0 * double(targets_.rows()) * std::min(rules_.truncation, queries_.longest);
    launch<SumPairs>(queue_, Cost{.real_operations = 25 * pairs},
                     {targets_.rows(), queries_.count, rules_}, scores, targets_.labels,
                     queries_.offsets, queries_.of_rows, queries_.order(queue_, scores), gains_,
                     discounts_, inverse_ideals_, staircase_, gradients, hessians, pulls_);
    launch<DampQueries>(queue_, {queries_.count, rules_}, queries_.offsets, pulls_, factors_);
    launch<ScalePairSums>(queue_, {targets_.rows(), targets_.weighted()}, queries_.of_rows,
                          factors_, targets_.weights, gradients, hessians);
  }

 private:
  Queue& queue_;
  PairRules rules_;
  Queries queries_;
  DeviceTargets targets_;
  Array<Real> gains_, discounts_, inverse_ideals_, staircase_, pulls_, factors_;
};

}  // namespace

std::unique_ptr<Objective> make_lambdarank(const ObjectiveInputs& in) {
  return std::make_unique<LambdaRank>(in);
}

}  // namespace tanglewood::boost
