// A GPU grows the next round's first trees while the caller looks at this round. Growing changes no
// score, so the work can be abandoned, and this round's metrics come back in the same wait.
#include <algorithm>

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

bool Trainer::expects_next_round() {
  // A caller who changed something before this round is likely to do so before the next.
  return !std::exchange(was_disturbed_, false) &&
         trained_rounds() != u32(parameters_.num_iterations);
}

/// Queues the gradients and the bag, and leaves the scores as they were.
void Trainer::prepare_next_round() {
  NextRound& next = next_round_.emplace(NextRound{draws(), starting_scores()});
  const auto put_back = [this](Array<Real>* scores) { training().replace_scores(*scores); };
  Array<Real> scores = training().scores();
  const std::unique_ptr<Array<Real>, decltype(put_back)> borrowed(&scores, put_back);
  if (model_.trees.empty() || parameters_.boosting == "dart") {
    training().replace_scores(training().copy_of_scores());
  }
  for (u32 output = 0; output < outputs() && !is_random_forest(); ++output) {
    training().add(constant_tree(next.starts[output], 0), output);
  }
  if (parameters_.boosting == "dart") {
    Dart dart = dart_;
    const Dart::Choice choice = dart.choose(parameters_);
    subtract_rounds(choice);
    next.dropout = {std::move(dart), choice, training().scores()};
  }
  objective_->set_round(u32(sampled_rounds_.size()));
  queue_gradients(is_random_forest() ? forest_scores_ : training().scores());
  next.bag = sampler_->sample(trained_rounds(), gradients_, hessians_);
}

/// Of the sets that were evaluated after the last round.
void Trainer::queue_metrics() {
  for (const std::size_t set : std::exchange(evaluated_sets_, {})) {
    // Binding the metrics anew may warn or throw, and is for the caller to ask for.
    if (!sets_[set].has_current_metrics()) continue;
    next_round_->metrics[set] = {sets_[set].data().revision(),
                                 sets_[set].queue_metric_sums(parameters_, model_.loss.link())};
  }
}

void Trainer::start_next_round() {
  if (!expects_next_round() || queue_->capabilities().runs_cpu_loops || !objective_ ||
      training().data().targets().shard.collective || training().table().is_paged()) {
    return;
  }
  u32 first = 0;
  while (first < outputs() && batch_size(first) == 0) ++first;
  if (first == outputs()) return;
  attempt({{this}}, [&] {
    prepare_next_round();
    start_trees(first, next_round_->bag);
    queue_metrics();
  });
}

/// Returns whether the work ahead was queued. If it was not, the call that asks for it will meet
/// the error itself.
bool Trainer::attempt(std::span<Trainer* const> trainers, const std::function<void()>& work) {
  const Interruptible never(false);
  try {
    work();
    return true;
  } catch (const Error&) {
    std::ranges::for_each(trainers, &Trainer::abandon_next_round);
    return false;
  } catch (...) {
    std::ranges::for_each(trainers, &Trainer::abandon_next_round);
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
  read_metrics({{this}});
  return own.metric_values(queued[set].sums);
}

/// Reads the queued sums of trainers that share a queue, in the wait for their next trees.
void Trainer::read_metrics(std::span<Trainer* const> trainers) {
  std::vector<Readback> copies;
  for (Trainer* trainer : trainers) {
    for (auto& [set, each] : trainer->next_round_->metrics) {
      each.sums.resize(std::max(each.sums.size(), each.on_device.size()));
      copies.emplace_back(each.on_device, each.sums.data());
    }
  }
  const Trainer& first = *trainers.front();
  first.next_round_->is_shared ? first.fold_learner_->read_with_trees(copies)
                               : first.learner_->read_with_trees(copies);
  for (Trainer* trainer : trainers) {
    for (auto& [set, each] : trainer->next_round_->metrics) each.on_device = {};
  }
}

}  // namespace tanglewood::boost
