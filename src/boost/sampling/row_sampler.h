#pragma once

#include <memory>

#include "boost/data/targets.h"
#include "boost/sampling/bag.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

struct Parameters;

/// Chooses each round's rows, by bagging or GOSS. The queue and the targets must outlive it.
class RowSampler {
 public:
  /// `by_class` says that the objective is binary, so that `pos_bagging_fraction` and
  /// `neg_bagging_fraction` apply.
  RowSampler(Queue& queue, u32 rows, const Targets& targets, const Parameters& parameters,
             bool by_class);
  RowSampler(const RowSampler&) = delete;
  RowSampler& operator=(const RowSampler&) = delete;
  ~RowSampler();

  /// The generators start again only if a fraction or the frequency has changed.
  void reset_parameters(const Parameters& parameters);

  /// The bag of a round, valid until the next call. `round` counts from 0 in this run of training.
  /// Gradients and hessians are [output][row]; GOSS scales some of them up, in place.
  Bag sample(u32 round, Span<f32> gradients, Span<f32> hessians);

  /// All that `sample` changes.
  struct Position {
    u64 drawn = 0;
    Array<u32> listed;
  };
  [[nodiscard]] Position position() const;
  void go_back_to(Position position);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tanglewood::boost
