// Saving a trainer's state for a checkpoint, and resuming from it to the same bits.
#include <algorithm>
#include <cmath>

#include "boost/data/shards.h"
#include "boost/io/archive.h"
#include "boost/train/trainer.h"
#include "kernel/fill.h"

namespace tanglewood::boost {

static void fields(auto& archive, TrainingState& s) {
  archive(s.sampled_rounds, s.changes, s.learner_random[0], s.learner_random[1], s.dart_random,
          s.dart_weights, s.dart_total_weight, s.scores);
}

namespace {

bool differ_by_rounding(const std::vector<double>& scores, const std::vector<double>& others) {
  const auto [least, greatest] = std::ranges::minmax(scores);
  const double slack = 1e-9 * std::max(-least, greatest);
  return std::ranges::equal(scores, others,
                            [&](double a, double b) { return std::abs(a - b) <= slack; });
}

}  // namespace

TrainingState TrainingState::unpacked(std::string_view bytes) {
  return deserialize<TrainingState>(bytes);
}

std::string TrainingState::packed() && { return serialize(std::move(*this)); }

TrainingState Trainer::state_without_scores() const {
  return {sampled_rounds_,      changes_,      draws_so_far().learner,
          dart_.random.state(), dart_.weights, dart_.total_weight};
}

TrainingState Trainer::state() {
  restore_dropped_rounds();
  TrainingState state = state_without_scores();
  if (state_has_scores()) {
    state.scores = all_gather_rows(training().data().targets().shard,
                                   queue_->download(training().scores().as<double>()), outputs());
  }
  return state;
}

void Trainer::resume(const Model& checkpoint, const TrainingState& state) {
  if (!sampled_rounds_.empty()) fail("a checkpoint can be resumed only before the first round");
  const u32 own = checkpoint.rounds() - init_rounds_;
  const u64 rows = training().data().rows();
  const Shard& shard = training().data().targets().shard;
  if (checkpoint.loss.outputs != outputs() || checkpoint.feature_infos != model_.feature_infos ||
      checkpoint.rounds() < init_rounds_ ||
      (!parameters_.linear_tree &&
       std::ranges::any_of(checkpoint.trees_of({init_rounds_}), &Tree::is_linear)) ||
      (!state.scores.empty() && state.scores.size() != (rows + shard.rows_elsewhere) * outputs()) ||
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
  scores_have_drifted_ = false;
  if (state.scores.empty()) return;
  // The stored scores are of no use for other rows, or for the same ones in another order.
  const Span<double> scores = training().scores().as<double>();
  const std::vector<double> stored = own_rows(shard, rows, state.scores);
  const bool misfit = rows > 0 && !differ_by_rounding(queue_->download(scores), stored);
  scores_have_drifted_ = !on_any_worker(shard.collective.get(), misfit);
  if (scores_have_drifted_ && rows > 0) queue_->write(scores, stored.data());
}

}  // namespace tanglewood::boost
