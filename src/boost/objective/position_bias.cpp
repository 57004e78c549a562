#include "boost/objective/position_bias.h"

#include <algorithm>

#include "boost/data/positions.h"
#include "boost/parameters.h"
#include "kernel/fill.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

std::unique_ptr<PositionBias> PositionBias::of(Queue& queue, const Parameters& parameters,
                                               const Targets& targets) {
  // A random forest takes all its gradients before the first step.
  if (parameters.objective != "lambdarank" || parameters.boosting == "rf" ||
      !on_any_worker(targets.shard.collective.get(), !targets.positions.empty())) {
    return nullptr;
  }
  check_on_all_workers(targets.shard.collective.get(), [&] {
    if (targets.positions.size() == targets.labels.size()) return;
    fail("position is set on some workers, but not on all that have rows");
  });
  return std::make_unique<PositionBias>(queue, parameters, targets);
}

PositionBias::PositionBias(Queue& queue, const Parameters& parameters, const Targets& targets)
    : queue_(queue), collective_(targets.shard.collective) {
  PositionNumbers own;
  own.of(targets.positions);
  PositionNumbers all;
  all.of(all_gather_values(collective_.get(), own.distinct()));
  const std::vector<i32> numbers = all.of(targets.positions);
  const std::size_t count = all.distinct().size();

  std::vector<i64> row_counts(count);
  for (const i32 number : numbers) ++row_counts[number];
  std::vector<u32> places(count);
  std::vector<PositionRun> runs;
  for (u32 position = 0, begin = 0; position < count; ++position) {
    places[position] = begin;
    for (const u32 end = begin + u32(row_counts[position]); begin < end; begin = runs.back().end) {
      runs.push_back({position, begin, std::min(end, begin + SumByPosition::run_rows)});
    }
  }
  std::vector<u32> sorted_rows(numbers.size());
  for (u32 row = 0; row < numbers.size(); ++row) sorted_rows[places[numbers[row]]++] = row;
  all_reduce_on_host(collective_.get(), row_counts);

  step_ = {count, real(parameters.learning_rate),
           real(parameters.lambdarank_position_bias_regularization), real(0.001)};
  positions_ = queue.upload(std::vector<u32>(numbers.begin(), numbers.end()));
  sorted_rows_ = queue.upload(sorted_rows);
  runs_ = queue.upload(runs);
  row_counts_ = queue.upload(row_counts);
  sums_ = queue.allocate<i64>(2 * count * float_sum_words);
  biased_scores_ = queue.allocate<Real>(numbers.size());
  biases_ = zeros<f32>(queue, count);
  stepped_ = queue.allocate<f32>(count);
}

void PositionBias::gradients(Objective& objective, Span<const Real> scores, Span<f32> gradients,
                             Span<f32> hessians) {
  launch<AddPositionBias>(queue_, {positions_.size()}, scores, positions_, biases_, biased_scores_);
  objective.gradients(biased_scores_, gradients, hessians);
  fill_zero(queue_, sums_);
  launch<SumByPosition>(queue_, Cost{.operations = 40.0 * double(positions_.size())},
                        {2 * runs_.size()}, runs_, sorted_rows_, gradients, hessians,
                        sums_.as<Atomic>());
  if (collective_) collective_->all_reduce(queue_, sums_);
  launch<StepPositionBias>(queue_, step_, sums_, row_counts_, biases_, stepped_);
}

void PositionBias::continue_from(const PositionBias& other) {
  if (other.size() != size()) return;
  step_ = other.step_;
  copy<f32>(queue_, other.biases_, biases_);
}

}  // namespace tanglewood::boost
