// A GPU grows the next round's first trees while the caller looks at this round. Growing changes no
// score, so the work can be abandoned, and this round's metrics come back in the same wait.
#include "boost/train/trainer.h"
#include "runtime/interrupt.h"

namespace tanglewood::boost {

Trainer::~Trainer() {
  // Trees that were started, even abandoned ones, still read the data set, whose memory another
  // queue may use again.
  try {
    queue_->wait();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the device is gone, or was forked
  }
}

void Trainer::start_next_round() {
  const std::set<std::size_t> sets = std::exchange(evaluated_sets_, {});
  // A caller who changed something before this round is likely to do so before the next.
  if (std::exchange(was_disturbed_, false) || queue_->capabilities().runs_cpu_loops ||
      !objective_ || training().data().targets().shard.collective ||
      training().table().is_paged() || trained_rounds() == u32(parameters_.num_iterations)) {
    return;
  }
  u32 first = 0;
  while (first < outputs() && batch_size(first) == 0) ++first;
  if (first == outputs()) return;

  const Interruptible never(false);
  NextRound& next = next_round_.emplace(NextRound{draws()});
  const Array<Real> scores = training().scores();
  try {
    if (parameters_.boosting == "dart") {
      Dart dart = dart_;
      const Dart::Choice choice = dart.choose(parameters_);
      next.dropout = {std::move(dart), choice, training().copy_of_scores()};
      training().replace_scores(next.dropout->scores);
      subtract_rounds(choice);
    }
    objective_->set_round(u32(sampled_rounds_.size()));
    objective_->gradients(is_random_forest() ? forest_scores_ : training().scores(), gradients_,
                          hessians_);
    training().replace_scores(scores);
    next.bag = sampler_->sample(trained_rounds(), gradients_, hessians_);
    start_trees(first, next.bag);
    for (const std::size_t set : sets) {
      // Binding the metrics anew may warn or throw, and is for the caller to ask for.
      if (!sets_[set].has_current_metrics()) continue;
      next.metrics[set] = {sets_[set].data().revision(),
                           sets_[set].queue_metric_sums(parameters_, model_.loss.link())};
    }
  } catch (const Error&) {
    // This round stands. The call that asks for the work will meet the error itself.
    training().replace_scores(scores);
    abandon_next_round();
  } catch (...) {
    training().replace_scores(scores);
    abandon_next_round();
    throw;
  }
}

void Trainer::go_back_to(const Draws& draws) {
  sampler_->go_back_to(draws.sampler);
  learner_->set_random_state(draws.learner);
}

void Trainer::abandon_next_round() {
  was_disturbed_ = true;
  if (!next_round_) return;
  go_back_to(next_round_->before);
  next_round_.reset();
}

/// A schedule of learning rates changes no tree before its shrinkage, unless something is drawn.
bool Trainer::keeps_next_round(const Parameters& next) const {
  Parameters rate_aside = next;
  rate_aside.learning_rate = parameters_.learning_rate;
  return rate_aside == parameters_ && next.boosting != "dart" &&
         next.data_sample_strategy != "goss" && next.feature_fraction >= 1;
}

std::vector<MetricValue> Trainer::evaluate(std::size_t set) {
  const Interruptible interruptible;
  make_room_to_measure(set);
  ScoreUpdater& own = set_at(set);
  evaluated_sets_.insert(set);
  if (!next_round_) {
    return own.metric_values(
        queue_->download(own.queue_metric_sums(parameters_, model_.loss.link())));
  }
  auto& queued = next_round_->metrics;
  if (!queued.contains(set) || queued[set].revision != own.data().revision()) {
    queued[set] = {own.data().revision(), own.queue_metric_sums(parameters_, model_.loss.link())};
  }
  std::vector<Readback> copies;
  for (auto& [number, each] : queued) {
    each.sums.resize(std::max(each.sums.size(), each.on_device.size()));
    copies.emplace_back(each.on_device, each.sums.data());
  }
  learner_->read_with_trees(copies);
  for (auto& [number, each] : queued) each.on_device = {};
  return own.metric_values(queued[set].sums);
}

}  // namespace tanglewood::boost
