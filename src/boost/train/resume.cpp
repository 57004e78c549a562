// Stopping a run, and taking it up again to the same bits.
#include <algorithm>

#include "boost/train/trainer.h"
#include "kernel/fill.h"

namespace tanglewood::boost {

TrainingState Trainer::state() {
  restore_dropped_rounds();
  TrainingState state = history_;
  state.learner_random = learner_->random_state();
  state.dropout_random = dropout_.random.state();
  state.dropout_weights = dropout_.weights;
  state.dropout_total = dropout_.total_weight;
  state.scores = queue_->download(training().scores().as<double>());
  return state;
}

void Trainer::resume(const Model& reached, const TrainingState& state) {
  if (!history_.draws.empty()) fail("a checkpoint can be resumed only before the first round");
  const u32 own = reached.rounds() - inherited_rounds_;
  if (reached.loss.outputs != outputs() || reached.feature_infos != model_.feature_infos ||
      reached.rounds() < inherited_rounds_ || state.scores.size() != training().scores().size() ||
      state.dropout_weights.size() != (parameters_.boosting == "dart" ? own : 0)) {
    fail("the checkpoint was made with other data or parameters");
  }

  fill_zero(*queue_, gradients_);
  fill_zero(*queue_, hessians_);
  auto change = state.changes.begin();
  for (u64 draw = 0;; ++draw) {
    for (; change != state.changes.end() && change->first <= draw; ++change) {
      reset_parameters(change->second);
    }
    if (draw == state.draws.size()) break;
    draw_bag(state.draws[draw]);
  }
  learner_->set_random_state(state.learner_random);
  dropout_ = {Random(int(state.dropout_random)), state.dropout_weights, state.dropout_total};
  queue_->write(training().scores().as<double>(), state.scores.data());

  model_.trees = reached.trees;
  for (ScoredSet& set : std::span(sets_).subspan(1)) {
    if (is_forest()) rescale(*queue_, set.scores(), inherited_rounds_, 0);
    catch_up(set);
  }
}

}  // namespace tanglewood::boost
