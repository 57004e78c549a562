// Saving a trainer's state for a checkpoint, and resuming from it to the same bits.
#include <algorithm>
#include <cmath>

#include "boost/io/archive.h"
#include "boost/train/trainer.h"
#include "kernel/fill.h"

namespace tanglewood::boost {

namespace {

struct TrainingState {
  std::vector<u32> sampled_rounds;
  std::vector<std::pair<u64, Settings>> changes;
  Learner::RandomState learner_random{};
  u32 dart_random = 0;
  std::vector<double> dart_weights;
  double dart_total_weight = 0;
  std::vector<double> scores;  // of the training set, unless its trees add up to the same bits
};

void fields(auto& archive, TrainingState& s) {
  archive(s.sampled_rounds, s.changes, s.learner_random[0], s.learner_random[1], s.dart_random,
          s.dart_weights, s.dart_total_weight, s.scores);
}

bool differ_by_rounding(const std::vector<double>& scores, const std::vector<double>& others) {
  const auto [least, greatest] = std::ranges::minmax(scores);
  const double slack = 1e-9 * std::max(-least, greatest);
  return std::ranges::equal(scores, others,
                            [&](double a, double b) { return std::abs(a - b) <= slack; });
}

}  // namespace

std::string Trainer::state() {
  restore_dropped_rounds();
  std::vector<double> scores;
  if (parameters_.boosting != "gbdt" || scores_have_drifted_) {
    if (training().data().targets().shard.collective) {
      fail("checkpoint cannot run across workers with boosting=", parameters_.boosting,
           scores_have_drifted_ ? " once a round has been undone" : "");
    }
    scores = queue_->download(training().scores().as<double>());
  }
  return serialize(
      TrainingState{sampled_rounds_, changes_,
                    next_round_ ? next_round_->learner_before : learner_->random_state(),
                    dart_.random.state(), dart_.weights, dart_.total_weight, std::move(scores)});
}

void Trainer::resume(const Model& checkpoint, std::string_view packed_state) {
  const auto state = deserialize<TrainingState>(packed_state);
  if (!sampled_rounds_.empty()) fail("a checkpoint can be resumed only before the first round");
  const u32 own = checkpoint.rounds() - init_rounds_;
  if (checkpoint.loss.outputs != outputs() || checkpoint.feature_infos != model_.feature_infos ||
      checkpoint.rounds() < init_rounds_ ||
      (!state.scores.empty() && state.scores.size() != training().scores().size()) ||
      state.dart_weights.size() != (parameters_.boosting == "dart" ? own : 0)) {
    fail("the checkpoint was made with other data or parameters");
  }

  fill_zero(*queue_, gradients_);
  fill_zero(*queue_, hessians_);
  auto change = state.changes.begin();
  for (u64 draw = 0;; ++draw) {
    for (; change != state.changes.end() && change->first <= draw; ++change) {
      reset_parameters(change->second);
    }
    if (draw == state.sampled_rounds.size()) break;
    sample_rows(state.sampled_rounds[draw]);
  }
  learner_->set_random_state(state.learner_random);
  dart_ = {Random(int(state.dart_random)), state.dart_weights, state.dart_total_weight};

  model_.trees = checkpoint.trees;
  for (ScoreUpdater& set : sets_) {
    if (is_random_forest()) rescale(*queue_, set.scores(), init_rounds_, 0);
    add_trained_rounds(set);
  }
  // The stored scores are of no use for other rows, or for the same ones in another order.
  const Span<double> scores = training().scores().as<double>();
  scores_have_drifted_ =
      !state.scores.empty() && differ_by_rounding(queue_->download(scores), state.scores);
  if (scores_have_drifted_) queue_->write(scores, state.scores.data());
}

}  // namespace tanglewood::boost
