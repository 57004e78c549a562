#include "boost/objective/target_checks.h"

#include "boost/data/finite.h"
#include "boost/log.h"

namespace tanglewood::boost {

void TargetChecks::require(std::string_view field, const std::vector<f32>& values,
                           std::vector<f32>::const_iterator refused,
                           std::string_view wanted) const {
  check_on_all_workers(collective(), [&] {
    if (refused == values.end()) return;
    fail(user_, " needs each ", field, " to be ", wanted, ", but ", field, "[",
         row_at(refused - values.begin()), "] is ", *refused);
  });
}

void TargetChecks::labels_are_finite() const {
  check_on_all_workers(collective(), [&] {
    check_finite<f32>(thread_pool_, "label", targets_.labels, targets_.labels.size(), ", for ",
                      user_);
  });
}

void TargetChecks::labels_are_set() const {
  if (!on_any_worker(collective(), !targets_.lower_bounds.empty())) return;
  const auto is_set = [](f32 label) { return label != 0; };
  if (on_any_worker(collective(), std::ranges::any_of(targets_.labels, is_set))) return;
  fail(user_, " needs a label, but the data set has only bounds, which are for objective=aft");
}

void TargetChecks::whole_labels_below(u64 bound, std::string_view reason) const {
  labels(concat("a whole number in [0, ", bound, ") ", reason), [&](f32 label) {
    return label >= 0 && label < double(bound) && label == f32(i64(label));
  });
}

void TargetChecks::labels_are_probabilities() const {
  labels("in [0, 1]", [](f32 label) { return label >= 0 && label <= 1; });
}

void TargetChecks::classes_do_not_merge() const {
  const std::vector<f32>& own = targets_.labels;
  const auto is_positive = [](f32 label) { return label > 0; };
  const bool has_positives = on_any_worker(collective(), std::ranges::any_of(own, is_positive));
  const bool has_negatives = on_any_worker(collective(), !std::ranges::all_of(own, is_positive));
  if (has_positives && has_negatives) return;
  const auto firsts =
      all_gather_values<f32>(collective(), {own.begin(), own.begin() + !own.empty()});
  labels("0 or 1, since all those above 0 make one class",
         [&](f32 label) { return label == firsts[0]; });
}

void TargetChecks::warn_of_label(std::vector<f32>::const_iterator suspect,
                                 std::string_view remark) const {
  if (suspect == targets_.labels.end()) return;
  warn(user_, ' ', remark, "; label[",
       targets_.shard.first_row + row_at(suspect - targets_.labels.begin()), "] is ", *suspect);
}

void TargetChecks::warn_unless_labels_are_binary() const {
  warn_of_label(first_refused(targets_.labels, [](f32 label) { return is_binary_label(label); }),
                "counts every label above 0 as 1 and the others as 0");
}

void TargetChecks::warn_of_negative_labels() const {
  warn_of_label(first_refused(targets_.labels, [](f32 label) { return !(label < 0); }),
                "is meant for labels of 0 or more");
}

void TargetChecks::weights_are_not_negative() const {
  weights("0 or more", [](f32 weight) { return weight >= 0; });
}

void TargetChecks::has_queries() const {
  check_on_all_workers(collective(), [&] {
    if (targets_.query_offsets.empty() && !targets_.labels.empty()) {
      fail("Ranking tasks require query information: ", user_, " needs the data set's `group`");
    }
  });
}

double TargetChecks::total_weight() const {
  const std::vector<f32>& weights = targets_.weights;
  const double total = weights.empty() ? exact_sum(thread_pool_, collective(), 1,
                                                   [&](u64) { return targets_.rows(); })
                                       : exact_sum(thread_pool_, collective(), weights.size(),
                                                   [&](u64 i) { return weights[i]; });
  if (!(total > 0)) fail(user_, " needs weights whose sum is above 0, but it is ", total);
  return total;
}

}  // namespace tanglewood::boost
