// The folds of a cross-validation have their next round started together, in shared waves. As with
// any round that is started ahead, a fold that is changed drops its part, and grows its own trees.
#include <algorithm>

#include "boost/train/trainer.h"
#include "runtime/interrupt.h"

namespace tanglewood::boost {

void Trainer::join(std::shared_ptr<FoldLearner> learner) {
  fold_ = learner->add_fold(training().data());
  fold_learner_ = std::move(learner);
}

bool Trainer::can_share_round_with(const Trainer& other) const {
  for (u32 output = 0; output < outputs(); ++output) {
    if (!learns(output)) return false;
  }
  return fold_learner_ && objective_ && !dropped_ &&
         !sets_.front().table().layout->used_features.empty() && parameters_ == other.parameters_ &&
         learner_->random_state() == other.learner_->random_state();
}

bool Trainer::start_together(std::span<Trainer* const> folds) {
  const Trainer& first = *folds.front();
  if (!std::ranges::all_of(folds, [&](Trainer* fold) { return fold->can_share_round_with(first); }))
    return false;
  FoldLearner& learner = *first.fold_learner_;
  bool is_suited = false;
  return attempt(folds,
                 [&] {
                   is_suited = learner.configure(first.parameters_);
                   if (!is_suited) return;
                   for (Trainer* fold : folds) {
                     fold->prepare_next_round();
                     learner.set_inputs(fold->fold_, fold->gradients_, fold->hessians_,
                                        fold->next_round_->bag);
                   }
                   const Learner::RandomState state = learner.start(first.learner_->random_state());
                   for (Trainer* fold : folds) {
                     fold->learner_->set_random_state(state);
                     fold->next_round_->is_shared = true;
                   }
                 }) &&
         is_suited;
}

void Trainer::start_round_together(std::span<Trainer* const> folds) {
  std::ranges::for_each(folds, &Trainer::refresh_objective);
  const auto has_started = [](const Trainer* fold) { return fold->next_round_.has_value(); };
  if (std::ranges::none_of(folds, has_started)) start_together(folds);
}

void Trainer::start_next_round_together(std::span<Trainer* const> folds) {
  const auto is_ready = [](Trainer* fold) {
    return !fold->next_round_ && fold->expects_next_round();
  };
  if (std::ranges::count_if(folds, is_ready) < std::ssize(folds) || !start_together(folds)) return;
  if (!attempt(folds, [&] { std::ranges::for_each(folds, &Trainer::queue_metrics); })) return;
  const Interruptible interruptible;
  read_metrics(folds);
}

}  // namespace tanglewood::boost
