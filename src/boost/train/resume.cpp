// Saving a trainer's state for a checkpoint, and resuming from it to the same bits.
#include <algorithm>
#include <cmath>

#include "boost/data/shards.h"
#include "boost/io/archive.h"
#include "boost/log.h"
#include "boost/train/trainer.h"
#include "kernel/fill.h"

namespace tanglewood::boost {

static void fields(auto& archive, TrainingState& s) {
  archive(s.sampled_rounds, s.changes, s.learner_random[0], s.learner_random[1], s.dart_random,
          s.dart_weights, s.dart_total_weight, s.scores);
  if (archive.version() >= 2)
    archive(s.position_biases, s.last_output, s.paid_features, s.paid_rows);
}

namespace {

u64 words_in_row(const Dataset& data) {
  return divide_up<u64>(data.layout().used_features.size(), 32);
}

bool differ_by_rounding(const std::vector<double>& scores, const std::vector<double>& others) {
  const auto [least, greatest] = std::ranges::minmax(scores);
  const double slack = 1e-9 * std::max(-least, greatest);
  return std::ranges::equal(scores, others,
                            [&](double a, double b) { return std::abs(a - b) <= slack; });
}

}  // namespace

TrainingState TrainingState::unpacked(std::string_view bytes, u32 version) {
  return deserialize<TrainingState>(bytes, version);
}

u32 TrainingState::version() const {
  return position_biases.empty() && last_output == 0 && paid_features.empty() && paid_rows.empty()
             ? 1
             : 2;
}

std::string TrainingState::packed() && {
  const u32 own = version();
  return serialize(std::move(*this), own);
}

TrainingState Trainer::state_without_scores() const {
  TrainingState state{sampled_rounds_,      changes_,      draws_so_far().learner,
                      dart_.random.state(), dart_.weights, dart_.total_weight};
  if (position_bias_) state.position_biases = position_bias_->biases();
  state.last_output = history_.last_output;
  state.paid_features = history_.paid_features;
  if (!history_.paid_rows.empty()) {
    const Dataset& data = sets_.front().data();
    state.paid_rows =
        queue_->download(history_.paid_rows.subspan(0, data.rows() * words_in_row(data)));
  }
  return state;
}

TrainingState Trainer::state() {
  restore_dropped_rounds();
  TrainingState state = state_without_scores();
  if (!history_.paid_rows.empty()) {
    state.paid_rows = all_gather_values(training().data().targets().shard.collective.get(),
                                        std::move(state.paid_rows));
  }
  if (state_has_scores()) {
    state.scores = all_gather_rows(training().data().targets().shard,
                                   queue_->download(training().scores().as<double>()), outputs());
  }
  return state;
}

void Trainer::resume_history(const TrainingState& state) {
  const Dataset& data = training().data();
  const Shard& shard = data.targets().shard;
  const u64 words = words_in_row(data);
  if ((!state.paid_features.empty() &&
       state.paid_features.size() != data.layout().used_features.size()) ||
      (!state.paid_rows.empty() &&
       state.paid_rows.size() != (data.rows() + shard.rows_elsewhere) * words)) {
    fail("the checkpoint was made with other data or parameters");
  }
  history_ = {state.last_output, state.paid_features};
  if (!state.paid_rows.empty()) {
    history_.paid_rows = zeros<u32>(*queue_, std::max(data.rows(), 1U) * words);
    queue_->write(history_.paid_rows.subspan(0, data.rows() * words),
                  state.paid_rows.data() + shard.first_row * words);
  }
  if (state.position_biases.empty()) return;
  if (position_bias_ && position_bias_->size() == state.position_biases.size()) {
    return position_bias_->set_biases(state.position_biases);
  }
  log_message(LogLevel::alert,
              concat("The biases of ", state.position_biases.size(),
                     " positions are dropped, since the data now has other positions or none."));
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
  resume_history(state);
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
