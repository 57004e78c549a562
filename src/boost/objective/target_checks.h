// What objectives and metrics ask of labels and weights. Each is a collective call.
#pragma once

#include <cmath>
#include <string_view>

#include "boost/data/first_where.h"
#include "boost/data/targets.h"
#include "boost/sum/exact.h"

namespace tanglewood::boost {

/// Whether a label is one of the conventional ones for two classes.
inline bool is_binary_label(f32 label) { return int(label == 0) + int(std::abs(label) == 1) != 0; }

/// The targets of a data set, as one objective or metric sees them.
class TargetChecks {
 public:
  /// `user` is such as "objective=poisson". If the targets are those of some rows, messages name
  /// them by `rows`.
  TargetChecks(const ThreadPool& thread_pool, const Targets& targets, std::string user,
               std::span<const u32> rows = {})
      : thread_pool_(thread_pool), targets_(targets), user_(std::move(user)), rows_(rows) {}

  /// Throws unless every label is accepted. `wanted` says which are.
  template <class Accept>
  void labels(std::string_view wanted, const Accept& accept) const {
    require("label", targets_.labels, first_refused(targets_.labels, accept), wanted);
  }

  template <class Accept>
  void weights(std::string_view wanted, const Accept& accept) const {
    require("weight", targets_.weights, first_refused(targets_.weights, accept), wanted);
  }

  /// A data set may have missing labels, for a custom objective or metric.
  void labels_are_finite() const;
  /// Labels are 0 until set, which is easily forgotten beside the bounds of survival times.
  void labels_are_set() const;
  void whole_labels_below(u64 bound, std::string_view reason) const;
  void labels_are_probabilities() const;
  /// Any label above 0 is positive. Throws if that makes one class of labels that differ.
  void classes_do_not_merge() const;
  void warn_unless_labels_are_binary() const;
  void warn_of_negative_labels() const;
  void weights_are_not_negative() const;
  void has_queries() const;

  /// Throws unless it is above 0.
  [[nodiscard]] double total_weight() const;
  /// The weighted mean of `value(row)`.
  [[nodiscard]] double mean_over_rows(const auto& value) const {
    const std::vector<f32>& weights = targets_.weights;
    const double sum = exact_sum(thread_pool_, collective(), targets_.rows(), [&](u64 row) {
      return weights.empty() ? double(value(row)) : double(value(row)) * weights[row];
    });
    return sum / total_weight();
  }

  [[nodiscard]] const std::string& user() const { return user_; }
  [[nodiscard]] Collective* collective() const { return targets_.shard.collective.get(); }

 private:
  template <class Accept>
  [[nodiscard]] std::vector<f32>::const_iterator first_refused(const std::vector<f32>& values,
                                                               const Accept& accept) const {
    return values.begin() +
           i64(first_where<f32>(thread_pool_, values, [&](f32 x) { return !accept(x); }));
  }

  [[nodiscard]] i64 row_at(i64 place) const { return rows_.empty() ? place : rows_[place]; }
  void require(std::string_view field, const std::vector<f32>& values,
               std::vector<f32>::const_iterator refused, std::string_view wanted) const;
  void warn_of_label(std::vector<f32>::const_iterator suspect, std::string_view remark) const;

  const ThreadPool& thread_pool_;
  const Targets& targets_;
  std::string user_;
  std::span<const u32> rows_;
};

}  // namespace tanglewood::boost
