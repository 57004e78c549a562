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

constexpr u32 positions_between_polls = 32;

/// One query in score order, for the CPU, which visits each pair once and adds to both rows.
struct RankedQuery {
  explicit RankedQuery(u64 length)
      : scores(length),
        labels(length),
        gains(length),
        pair_gradients(length),
        pair_hessians(length),
        gradients(length),
        hessians(length) {}

  /// Pairs a position with all later ones, and returns the sum of their lambdas.
  Real add_pairs(LambdaRankOptions options, const Real* sigmoid_table, const Real* discounts,
                 Real inverse_max_dcg, bool by_distance, u64 position, u64 length) {
    const auto ranked = [&](u64 i) {
      return RankedRow{real(scores[i]), real(labels[i]), real(gains[i]), real(discounts[i].value)};
    };
    const RankedRow own = ranked(position);
    [&](double* __restrict to_gradients, double* __restrict to_hessians,
        f32* __restrict their_gradients, f32* __restrict their_hessians) {
      for (u64 i = position + 1; i < length; ++i) {
        const Derivatives d =
            pair_derivatives(options, sigmoid_table, inverse_max_dcg, by_distance, own, ranked(i));
        to_gradients[i] = d.gradient.value;
        to_hessians[i] = d.hessian.value;
        their_gradients[i] -= to_f32(d.gradient);
        their_hessians[i] += to_f32(d.hessian);
      }
    }(pair_gradients.data(), pair_hessians.data(), gradients.data(), hessians.data());
    f32 gradient = gradients[position];
    f32 hessian = hessians[position];
    Real lambda_sum = real(0);
    for (u64 i = position + 1; i < length; ++i) {
      gradient += f32(pair_gradients[i]);
      hessian += f32(pair_hessians[i]);
      lambda_sum = lambda_sum + lambda_of(real(pair_gradients[i]), own.label, real(labels[i]));
    }
    gradients[position] = gradient;
    hessians[position] = hessian;
    return lambda_sum;
  }

  std::vector<double> scores, labels, gains, pair_gradients, pair_hessians;
  std::vector<f32> gradients, hessians;
};

}  // namespace

static void run_on_cpu(CpuLaunch<SumPairs> launch, const Real* scores, const f32* labels,
                       const u32* offsets, const u32* /*queries*/, const u32* order,
                       const Real* gains, const Real* discounts, const Real* inverse_max_dcgs,
                       const Real* sigmoid_table, f32* gradients, f32* hessians,
                       Real* lambda_sums) {
  const LambdaRankOptions options = launch.params.options;
  launch.thread_pool.ranges(launch.params.queries, 4, [&](u64 begin, u64 end) {
    u32 longest = 0;
    for (u64 q = begin; q < end; ++q) longest = std::max(longest, offsets[q + 1] - offsets[q]);
    RankedQuery ranked_query(longest);
    for (u64 query = begin; query < end; ++query) {
      const u32* rows = order + offsets[query];
      const u32 length = offsets[query + 1] - offsets[query];
      if (length == 0) continue;
      for (u32 i = 0; i < length; ++i) {
        ranked_query.scores[i] = scores[rows[i]].value;
        ranked_query.labels[i] = labels[rows[i]];
        ranked_query.gains[i] = gains[u32(labels[rows[i]])].value;
        ranked_query.gradients[i] = ranked_query.hessians[i] = 0;
      }
      const bool by_distance =
          options.normalise != 0 && ranked_query.scores[0] != ranked_query.scores[length - 1];
      const u32 positions = std::min(length, options.truncation);
      for (u32 first = 0; first < positions; first += positions_between_polls) {
        with_simd([&](auto) {
          for (u32 position = first;
               position < std::min(positions, first + positions_between_polls); ++position) {
            lambda_sums[offsets[query] + position] =
                ranked_query.add_pairs(options, sigmoid_table, discounts, inverse_max_dcgs[query],
                                       by_distance, position, length);
          }
        });
        poll_in_task();
      }
      for (u32 i = 0; i < length; ++i) {
        gradients[rows[i]] = ranked_query.gradients[i];
        hessians[rows[i]] = ranked_query.hessians[i];
      }
    }
  });
}

namespace {

LambdaRankOptions options_of(const Parameters& p) {
  const double lowest = -50 / p.sigmoid / 2;
  return {real(p.sigmoid), real(lowest), real(double(sigmoid_steps) / (-2 * lowest)),
          u32(p.lambdarank_truncation_level), p.lambdarank_norm};
}

std::vector<Real> sigmoid_table_of(const ThreadPool& thread_pool, LambdaRankOptions options) {
  std::vector<Real> steps(sigmoid_steps);
  thread_pool.ranges(steps.size(), 1 << 14, [&](u64 begin, u64 end) {
    with_simd([=, to = steps.data()](auto) {
      for (auto i = i32(begin); i < i32(end); ++i) {
        to[i].value =
            logistic(-((real(i) / options.steps_per_unit + options.lowest) * options.slope)).value;
      }
    });
  });
  return steps;
}

class LambdaRank : public Objective {
 public:
  explicit LambdaRank(const ObjectiveInputs& in)
      : queue_(in.queue),
        options_(options_of(in.parameters)),
        queries_(queue_, in.targets),
        targets_(device_targets(queue_, in.targets)) {
    const Dcg dcg(in.parameters, in.check, queries_.longest);
    (void)in.check.total_weight();
    gains_ = queue_.upload(dcg.gains);
    discounts_ = queue_.upload(dcg.discounts);
    inverse_max_dcgs_ =
        queue_.upload(dcg.inverse_max_dcgs(queue_.thread_pool(), in.targets, options_.truncation));
    sigmoid_table_ = queue_.upload(sigmoid_table_of(queue_.thread_pool(), options_));
    lambda_sums_ = queue_.allocate<Real>(targets_.rows());
    factors_ = queue_.allocate<Real>(queries_.count);
  }

  void gradients(Span<const Real> scores, Span<f32> gradients, Span<f32> hessians) override {
    // A GPU computes each pair twice, once for each row.
    const double pairs =
        2.0 * double(targets_.rows()) * std::min(options_.truncation, queries_.longest);
    launch<SumPairs>(
        queue_, Cost{.real_operations = 25 * pairs}, {targets_.rows(), queries_.count, options_},
        scores, targets_.labels, queries_.offsets, queries_.of_rows, queries_.order(queue_, scores),
        gains_, discounts_, inverse_max_dcgs_, sigmoid_table_, gradients, hessians, lambda_sums_);
    launch<QueryNormalisers>(queue_, {queries_.count, options_}, queries_.offsets, lambda_sums_,
                             factors_);
    launch<ScalePairSums>(queue_, {targets_.rows(), targets_.weighted()}, queries_.of_rows,
                          factors_, targets_.weights, gradients, hessians);
  }

 private:
  Queue& queue_;
  LambdaRankOptions options_;
  Queries queries_;
  DeviceTargets targets_;
  Array<Real> gains_, discounts_, inverse_max_dcgs_, sigmoid_table_, lambda_sums_, factors_;
};

}  // namespace

std::unique_ptr<Objective> make_lambdarank(const ObjectiveInputs& in) {
  return std::make_unique<LambdaRank>(in);
}

}  // namespace tanglewood::boost
