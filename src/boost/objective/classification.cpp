#include <cmath>
#include <mutex>
#include <numeric>

#include "boost/log.h"
#include "boost/objective/derivatives.h"
#include "boost/objective/families.h"
#include "boost/sum/exact.h"

namespace tanglewood::boost {
namespace {

/// The size of each class, over all workers.
struct ClassCounts {
  std::vector<i64> rows;
  std::vector<double> shares;  // by weight
};

template <class ClassOf>
ClassCounts count_classes(const ObjectiveInputs& in, u32 classes, const ClassOf& class_of) {
  const bool has_weights = !in.targets.weights.empty();
  ClassCounts counts{std::vector<i64>(classes), {}};
  std::vector<ExactSum> sums(classes);
  std::mutex mutex;
  const u64 grain = std::max<u64>(1 << 16, u64{64} * classes);
  in.queue.thread_pool().ranges(in.targets.labels.size(), grain, [&](u64 begin, u64 end) {
    std::vector<i64> rows(classes);
    std::vector<ExactSum> own(has_weights ? classes : 0);
    for (u64 i = begin; i < end; ++i) {
      const u32 k = class_of(in.targets.labels[i]);
      ++rows[k];
      if (has_weights) own[k].add(window_of(real(in.targets.weights[i])));
    }
    const std::lock_guard lock(mutex);
    for (u32 k = 0; k < classes; ++k) {
      counts.rows[k] += rows[k];
      if (has_weights) sums[k] += own[k];
    }
  });
  for (u32 k = 0; k < classes && !has_weights; ++k) sums[k].add(window_of(real(counts.rows[k])));
  all_reduce_on_host(in.check.collective(), counts.rows);
  counts.shares = rounded(in.check.collective(), std::move(sums));
  const double total = in.check.total_weight();
  for (double& share : counts.shares) share /= total;
  return counts;
}

ClassCounts count_multiclass(const ObjectiveInputs& in) {
  in.check.whole_labels_below(in.parameters.num_class, "as num_class says");
  return count_classes(in, in.parameters.num_class, [](f32 label) { return u32(label); });
}

ClassCounts count_binary(const ObjectiveInputs& in) {
  in.check.classes_do_not_merge();
  in.check.warn_unless_labels_are_binary();
  return count_classes(in, 2, [](f32 label) { return u32(label > 0); });
}

/// A logistic loss for each output: one for `binary`, or one for each class.
class OneVsAll : public Objective {
 public:
  explicit OneVsAll(const ObjectiveInputs& in)
      : queue_(in.queue), targets_(device_targets(in.queue, in.targets)) {
    const Parameters& p = in.parameters;
    if (p.is_unbalance && std::abs(p.scale_pos_weight - 1) > 1e-6) {
      fail("Cannot set is_unbalance and scale_pos_weight at the same time");
    }
    const bool binary = p.objective == "binary";
    const ClassCounts counts = binary ? count_binary(in) : count_multiclass(in);
    const i64 rows = std::reduce(counts.rows.begin(), counts.rows.end());
    for (u32 k = binary ? 1 : 0; k < counts.rows.size(); ++k) {
      const i64 positives = counts.rows[k];
      const i64 negatives = rows - positives;
      const bool mixed = positives != 0 && negatives != 0;
      if (!mixed) warn("Contains only one class");
      log_info("Number of positive: ", positives, ", number of negative: ", negatives);
      const auto weight_of = [&](i64 count) {
        if (!mixed) return 0.0;
        return p.is_unbalance ? double(std::max(positives, negatives)) / double(count) : 1.0;
      };
      outputs_.push_back(
          {{real(p.sigmoid), real(weight_of(negatives)),
            real(weight_of(positives) * p.scale_pos_weight), binary ? real(-1) : real(k)},
           log_odds(counts.shares[k]) / p.sigmoid,
           mixed});
    }
  }

  void gradients(Span<const Real> scores, Span<f32> gradients, Span<f32> hessians) override {
    const u64 rows = targets_.rows();
    for (u64 k = 0; k < outputs_.size(); ++k) {
      row_derivatives(queue_, formula_binary, outputs_[k].coefficients, targets_,
                      scores.subspan(k * rows, rows), gradients.subspan(k * rows, rows),
                      hessians.subspan(k * rows, rows));
    }
  }

  [[nodiscard]] double starting_score(u32 output) const override { return outputs_[output].start; }
  [[nodiscard]] bool needs_training(u32 output) const override { return outputs_[output].mixed; }

 private:
  struct Output {
    Coefficients coefficients;
    double start;
    bool mixed;
  };

  Queue& queue_;
  DeviceTargets targets_;
  std::vector<Output> outputs_;
};

class Softmax : public Objective {
 public:
  explicit Softmax(const ObjectiveInputs& in)
      : queue_(in.queue),
        targets_(device_targets(in.queue, in.targets)),
        shares_(count_multiclass(in).shares) {}

  void gradients(Span<const Real> scores, Span<f32> gradients, Span<f32> hessians) override {
    softmax_derivatives(queue_, u32(shares_.size()), targets_, scores, gradients, hessians);
  }

  [[nodiscard]] double starting_score(u32 output) const override {
    return logarithm(max_of(epsilon(), real(shares_[output]))).value;
  }

  [[nodiscard]] bool needs_training(u32 output) const override {
    const double share = std::abs(shares_[output]);
    return share > epsilon().value && share < 1 - epsilon().value;
  }

 private:
  Queue& queue_;
  DeviceTargets targets_;
  std::vector<double> shares_;
};

}  // namespace

std::unique_ptr<Objective> make_one_vs_all(const ObjectiveInputs& in) {
  return std::make_unique<OneVsAll>(in);
}

std::unique_ptr<Objective> make_softmax(const ObjectiveInputs& in) {
  return std::make_unique<Softmax>(in);
}

}  // namespace tanglewood::boost
