#pragma once

#include <memory>
#include <span>
#include <vector>

#include "boost/objective/objective.h"
#include "boost/objective/position_bias.kernel.h"

namespace tanglewood::boost {

/// What `lambdarank` learns of the positions at which its rows were shown. The biases are in the
/// order in which the positions first occur in the whole table, however it is shared.
class PositionBias {
 public:
  /// Null unless there are biases to learn. A collective call.
  static std::unique_ptr<PositionBias> of(Queue& queue, const Parameters& parameters,
                                          const Targets& targets);
  PositionBias(Queue& queue, const Parameters& parameters, const Targets& targets);

  /// Queues the objective's derivatives at the biased scores, and the step that they call for.
  void gradients(Objective& objective, Span<const Real> scores, Span<f32> gradients,
                 Span<f32> hessians);
  /// Takes that step. Until then the derivatives may be dropped, or taken again.
  void take_step() { std::swap(biases_, stepped_); }

  /// Goes on from one for earlier targets, if that had as many positions.
  void continue_from(const PositionBias& other);
  [[nodiscard]] std::size_t size() const { return biases_.size(); }
  [[nodiscard]] std::vector<f32> biases() const { return queue_.download(biases_); }
  void set_biases(std::span<const f32> biases) { queue_.write(biases_, biases.data()); }

 private:
  Queue& queue_;
  std::shared_ptr<Collective> collective_;
  StepPositionBias::Params step_{};
  Array<u32> positions_;    // of the rows
  Array<u32> sorted_rows_;  // by position
  Array<PositionRun> runs_;
  Array<i64> row_counts_;  // over all workers
  Array<i64> sums_;
  Array<Real> biased_scores_;
  Array<f32> biases_, stepped_;
};

}  // namespace tanglewood::boost
