#pragma once

#include <deque>

#include "boost/train/divided_dataset.h"
#include "boost/train/trainer.h"

namespace tanglewood::boost {

/// A `Trainer` for each of `num_gpu` devices, behind the interface of one. Each has a part of every
/// data set, and they grow the same trees as the workers of a collective. A single trainer is
/// called directly, with the data sets as they are.
class TrainerGroup {
 public:
  /// The model must outlive the group. With `folds`, which must take the data, it is one of them.
  TrainerGroup(Model& model, Parameters parameters, std::shared_ptr<const Dataset> data,
               const std::shared_ptr<FoldLearner>& folds);

  /// The only trainer of a fold.
  Trainer& fold() { return *trainers_.front(); }

  [[nodiscard]] const Parameters& parameters() const;

  void add_validation_set(std::shared_ptr<const Dataset> data);
  void set_training_set(std::shared_ptr<const Dataset> data);
  void reset_parameters(const Settings& settings);

  bool train_round(const std::optional<CustomGradients>& custom);
  void rollback_round();
  /// It must precede any change to the model.
  void expect_edit();
  /// Puts whole rounds before the model's first. The scores stay as they are.
  void prepend(std::span<const Tree> trees);
  std::vector<double> objective_scores();

  std::vector<MetricValue> evaluate(std::size_t set);
  std::vector<double> predictions(std::size_t set);
  std::vector<double> predictions(std::shared_ptr<const Dataset> data, u32 rounds);
  void refit(std::span<const i32> leaves);

  /// The state that a checkpoint holds besides the model. It suits any number of devices.
  TrainingState state();
  void resume(const Model& checkpoint, const TrainingState& state);

 private:
  [[nodiscard]] u32 size() const { return u32(queues_.size()); }
  [[nodiscard]] DividedDataset divided(std::shared_ptr<const Dataset> data) const;
  void start();
  void restart();
  void prepare();
  void on_each(const std::function<void(Trainer&, u32 rank)>& step);
  template <class Get>
  auto from_each(const Get& get);
  TrainingState joined_state();
  void resume_each(const Model& checkpoint, const TrainingState& state);

  Model& model_;
  Parameters first_parameters_;
  std::size_t init_trees_;
  std::vector<std::shared_ptr<Queue>> queues_;

  // These serve several devices.
  std::optional<Lockstep> lockstep_;
  std::vector<DividedDataset> sets_;
  std::deque<Model> other_models_;  // of the ranks from 1
  bool was_edited_ = false;
  /// Whether an error has left the trainers in different states.
  bool diverged_ = false;
  /// What the first trainer knew, while there are none.
  std::optional<std::pair<Parameters, TrainingState>> saved_;

  std::vector<std::unique_ptr<Trainer>> trainers_;
};

}  // namespace tanglewood::boost
