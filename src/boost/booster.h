#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "boost/predict/predictor.h"
#include "boost/train/trainer_group.h"
#include "runtime/fork_safe_mutex.h"

namespace tanglewood::boost {

/// A model, with its trainer while it has one. Threads may share it: predictions run concurrently,
/// and a mutex serialises everything else.
class Booster {
 public:
  explicit Booster(Model model) : model_(std::move(model)) {}
  /// Starts training, on top of the trees of `init_model`. With `folds`, which must take the data,
  /// it is one of them, and shares their queue and their mutex.
  Booster(Model init_model, const Parameters& parameters, std::shared_ptr<const Dataset> data,
          const std::shared_ptr<FoldLearner>& folds = {});

  Booster(const Booster&) = delete;
  Booster& operator=(const Booster&) = delete;
  ~Booster();

  /// Returns `use(model)`.
  auto read(const auto& use) const {
    const std::lock_guard lock(*mutex_);
    check_not_forked_during_edit();
    return use(model_);
  }

  /// Returns `change(model)`.
  auto edit(const auto& change) {
    return changing([&] {
      if (trainer_) trainer_->expect_edit();
      return change(model_);
    });
  }

  /// The same for a change that neither training nor prediction reads.
  void annotate(const auto& change) {
    const std::lock_guard lock(*mutex_);
    check_not_forked_during_edit();
    change(model_);
  }

  /// Returns `use(trainer)`, or throws if training is over.
  auto train(const auto& use) {
    return changing([&] { return use(trainer()); });
  }

  /// The trainer of a fold, for use within `train` of any fold that shares its mutex.
  Trainer& fold() { return trainer().fold(); }

  /// Frees the data sets and the device's memory.
  void end_training();

  /// Of the parameters, only the device, the threads and those for prediction count.
  Predictions predict(const Matrix& matrix, PredictType type, Rounds rounds,
                      const Parameters& parameters) const;

 private:
  auto changing(const auto& change) {
    const std::lock_guard lock(*mutex_);
    check_not_forked_during_edit();
    if (edit_) fail("a signal handler or a logger cannot change a Booster that is being changed");
    // Such a handler may predict, from a model that is about to be out of date.
    const auto leave = [](Booster* booster) {
      booster->edit_.reset();
      booster->predictor_.reset();
    };
    const std::unique_ptr<Booster, decltype(leave)> editing(this, leave);
    edit_.emplace();
    predictor_.reset();
    unprepared_rows_ = 0;
    return change();
  }

  TrainerGroup& trainer();
  void check_not_forked_during_edit() const;

  // Recursive, since a log sink or a signal handler may call back.
  std::shared_ptr<ForkSafeMutex> mutex_ = std::make_shared<ForkSafeMutex>();
  std::optional<ForkGuard> edit_;  // the process in which a change is under way
  Model model_;
  std::unique_ptr<TrainerGroup> trainer_;
  mutable std::shared_ptr<Predictor> predictor_;
  /// The rounds that it last did not serve, and how many rows have asked for them in a row.
  mutable Rounds unprepared_rounds_;
  mutable u64 unprepared_rows_ = 0;
};

}  // namespace tanglewood::boost
