// Stopping a run, and taking it up again to the same bits.
#include <algorithm>
#include <cmath>

#include "boost/io/archive.h"
#include "boost/train/trainer.h"
#include "kernel/fill.h"

namespace tanglewood::boost {

namespace {

struct TrainingState {
  std::vector<u32> draws;
  std::vector<std::pair<u64, Settings>> changes;
  Learner::RandomState learner_random{};
  u32 dropout_random = 0;
  std::vector<double> dropout_weights;
  double dropout_total = 0;
  std::vector<double> scores;  // of the training set, unless its trees add up to the same bits
};

void fields(auto& archive, TrainingState& s) {
  archive(s.draws, s.changes, s.learner_random[0], s.learner_random[1], s.dropout_random,
          s.dropout_weights, s.dropout_total, s.scores);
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
  return packed(TrainingState{draws_, changes_, learner_->random_state(), dart_.random.state(),
                              dart_.weights, dart_.total_weight, std::move(scores)});
}

void Trainer::resume(const Model& reached, std::string_view packed_state) {
  const auto state = unpacked<TrainingState>(packed_state);
  if (!draws_.empty()) fail("a checkpoint can be resumed only before the first round");
  const u32 own = reached.rounds() - inherited_rounds_;
  if (reached.loss.outputs != outputs() || reached.feature_infos != model_.feature_infos ||
      reached.rounds() < inherited_rounds_ ||
      (!state.scores.empty() && state.scores.size() != training().scores().size()) ||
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
  dart_ = {Random(int(state.dropout_random)), state.dropout_weights, state.dropout_total};

  model_.trees = reached.trees;
  for (ScoredSet& set : sets_) {
    if (is_forest()) rescale(*queue_, set.scores(), inherited_rounds_, 0);
    catch_up(set);
  }
  // The stored scores are of no use for other rows, or for the same ones in another order.
  const Span<double> scores = training().scores().as<double>();
  scores_have_drifted_ =
      !state.scores.empty() && differ_by_rounding(queue_->download(scores), state.scores);
  if (scores_have_drifted_) queue_->write(scores, state.scores.data());
}

}  // namespace tanglewood::boost
