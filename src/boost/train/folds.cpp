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

bool Trainer::can_share_round(std::span<Trainer* const> folds) {
  const Trainer& first = *folds.front();
  const auto is_like_first = [&](const Trainer* fold) {
    for (u32 output = 0; output < fold->outputs(); ++output) {
      if (!fold->learns(output)) return false;
    }
    return fold->fold_learner_ && fold->objective_ && !fold->dropped_ &&
           fold->parameters_ == first.parameters_ &&
           fold->draws_so_far().learner == first.draws_so_far().learner;
  };
  return std::ranges::all_of(folds, is_like_first) && first.fold_learner_->suits(first.parameters_);
}

bool Trainer::start_together(std::span<Trainer* const> folds) {
  const Trainer& first = *folds.front();
  FoldLearner& learner = *first.fold_learner_;
  return attempt(folds, [&] {
    learner.configure(first.parameters_);
    for (Trainer* fold : folds) {
      fold->prepare_next_round();
      learner.set_inputs(fold->fold_, fold->gradients_, fold->hessians_, fold->next_round_->bag);
    }
    const Learner::RandomState state = learner.start(first.learner_->random_state());
    for (Trainer* fold : folds) {
      fold->learner_->set_random_state(state);
      fold->next_round_->is_shared = true;
    }
  });
}

void Trainer::start_round_together(std::span<Trainer* const> folds) {
  std::ranges::for_each(folds, &Trainer::refresh_objective);
  if (std::ranges::any_of(folds, &Trainer::has_shared_round) || !can_share_round(folds)) return;
  for (Trainer* fold : folds) {
    if (fold->next_round_) fold->abandon_next_round();
  }
  start_together(folds);
}

void Trainer::start_next_round_together(std::span<Trainer* const> folds) {
  const auto is_ready = [](Trainer* fold) {
    return !fold->next_round_ && fold->expects_next_round();
  };
  if (std::ranges::count_if(folds, is_ready) < std::ssize(folds) || !can_share_round(folds) ||
      !start_together(folds))
    return;
  if (!attempt(folds, [&] { std::ranges::for_each(folds, &Trainer::queue_metrics); })) return;
  const Interruptible interruptible;
  read_metrics(folds);
}

}  // namespace tanglewood::boost
