// What objectives and metrics ask of labels and weights. Each is a collective call.
#pragma once

#include <cmath>
#include <string_view>

#include "boost/data/first_where.h"
#include "boost/data/targets.h"

namespace tanglewood::boost {

/// Whether a label is one of the conventional ones for two classes.
inline bool is_binary_label(f32 label) { return int(label == 0) + int(std::abs(label) == 1) != 0; }

/// The targets of a data set, as one objective or metric sees them.
class TargetChecks {
 public:
  /// `user` is such as "objective=poisson".
  TargetChecks(const ThreadPool& thread_pool, const Targets& targets, std::string user)
      : thread_pool_(thread_pool), targets_(targets), user_(std::move(user)) {}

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
  /// The weighted mean of one value for each row.
  [[nodiscard]] double mean_of(const std::vector<f32>& values) const;

  [[nodiscard]] const std::string& user() const { return user_; }
  [[nodiscard]] Collective* collective() const { return targets_.shard.collective.get(); }

 private:
  template <class Accept>
  [[nodiscard]] std::vector<f32>::const_iterator first_refused(const std::vector<f32>& values,
                                                               const Accept& accept) const {
    return values.begin() +
           i64(first_where<f32>(thread_pool_, values, [&](f32 x) { return !accept(x); }));
  }

  void require(std::string_view field, const std::vector<f32>& values,
               std::vector<f32>::const_iterator refused, std::string_view wanted) const;
  void warn_of_label(std::vector<f32>::const_iterator suspect, std::string_view remark) const;

  const ThreadPool& thread_pool_;
  const Targets& targets_;
  std::string user_;
};

}  // namespace tanglewood::boost
