#include "boost/objective/target_checks.h"

#include "boost/sum/exact.h"

namespace tanglewood::boost {

void TargetChecks::require(std::string_view field, const std::vector<f32>& values,
                           std::vector<f32>::const_iterator refused,
                           std::string_view wanted) const {
  check_together(collective(), [&] {
    if (refused == values.end()) return;
    fail(user_, " needs each ", field, " to be ", wanted, ", but ", field, "[",
         refused - values.begin(), "] is ", *refused);
  });
}

void TargetChecks::whole_labels_below(u64 bound, std::string_view reason) const {
  labels(concat("a whole number in [0, ", bound, ") ", reason), [&](f32 label) {
    return label >= 0 && label < double(bound) && label == f32(i64(label));
  });
}

void TargetChecks::labels_are_probabilities() const {
  labels("in [0, 1]", [](f32 label) { return label >= 0 && label <= 1; });
}

void TargetChecks::weights_are_not_negative() const {
  weights("0 or more", [](f32 weight) { return weight >= 0; });
}

void TargetChecks::has_queries() const {
  check_together(collective(), [&] {
    if (targets_.query_offsets.empty() && !targets_.labels.empty()) {
      fail("Ranking tasks require query information: ", user_, " needs the data set's `group`");
    }
  });
}

double TargetChecks::total_weight() const {
  const std::vector<f32>& weights = targets_.weights;
  const double total =
      weights.empty()
          ? exact_sum(workers_, collective(), 1, [&](u64) { return targets_.labels.size(); })
          : exact_sum(workers_, collective(), weights.size(), [&](u64 i) { return weights[i]; });
  if (!(total > 0)) fail(user_, " needs weights whose sum is above 0, but it is ", total);
  return total;
}

double TargetChecks::mean_of(const std::vector<f32>& values) const {
  const std::vector<f32>& weights = targets_.weights;
  const double sum = exact_sum(workers_, collective(), values.size(), [&](u64 i) {
    return weights.empty() ? values[i] : double(values[i]) * weights[i];
  });
  return sum / total_weight();
}

}  // namespace tanglewood::boost
