#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "boost/learner/fold_learner.h"
#include "boost/learner/learner.h"
#include "boost/linear/fit.h"
#include "boost/model/model.h"
#include "boost/objective/objective.h"
#include "boost/objective/position_bias.h"
#include "boost/sampling/row_sampler.h"
#include "boost/train/dart.h"
#include "boost/train/scores.h"

namespace tanglewood::boost {

/// A custom objective's derivatives, each [output][row].
struct CustomGradients {
  std::span<const f32> gradients;
  std::span<const f32> hessians;

  /// Throws unless there is a finite one of each for every row and output.
  void check(u64 rows, u32 outputs) const;
};

/// What a checkpoint holds besides the model.
struct TrainingState {
  std::vector<u32> sampled_rounds;
  std::vector<std::pair<u64, Settings>> changes;
  Learner::RandomState learner_random{};
  u32 dart_random = 0;
  std::vector<double> dart_weights;
  double dart_total_weight = 0;
  std::vector<double> scores{};  // of the training set, unless its trees add up to the same bits
  // Since version 2.
  std::vector<f32> position_biases{};
  double last_output = 0;  // this and the rest are those of a `GrowthHistory`
  std::vector<u8> paid_features{};
  std::vector<u32> paid_rows{};

  static TrainingState unpacked(std::string_view bytes, u32 version);
  /// The earliest that holds it all.
  [[nodiscard]] u32 version() const;
  std::string packed() &&;
};

/// Adds rounds to a model. Scores and derivatives stay on the device, and only growing a tree and
/// evaluating metrics wait for it. A GPU starts on the next round's first trees as soon as a round
/// ends: see `next_round.cpp`.
class Trainer {
 public:
  /// Trees that the model already has must be counted in the initial scores of every data set. The
  /// model must outlive the trainer.
  Trainer(Model& model, Parameters parameters, std::shared_ptr<Queue> queue,
          std::shared_ptr<const Dataset> data);
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  ~Trainer();

  [[nodiscard]] const Parameters& parameters() const { return parameters_; }

  void add_validation_set(std::shared_ptr<const Dataset> data);
  void set_training_set(std::shared_ptr<const Dataset> data);
  void reset_parameters(const Settings& settings);

  /// Trains a round, and says whether it found any split. A round that found none is not kept,
  /// unless it is the first. One that throws uses up no random numbers.
  bool train_round(const std::optional<CustomGradients>& custom);
  void rollback_round();
  /// Follows rounds that were put before the model's first. The scores stay as they are.
  void add_init_rounds(u32 rounds) { init_rounds_ += rounds; }
  /// Drops what was done ahead for the next round. It must precede any change to the model.
  void abandon_next_round();
  /// The raw scores at which a custom objective's gradients are taken, as [output][row].
  std::vector<double> objective_scores();

  /// Becomes the next fold of a learner that takes its training set, and whose queue it has.
  void join(std::shared_ptr<FoldLearner> learner);
  // For all the folds of one learner, in their order, before and after each has trained a round.
  // Each starts the trees of the round to come in shared waves, if it can.
  static void start_round_together(std::span<Trainer* const> folds);
  static void start_next_round_together(std::span<Trainer* const> folds);

  /// Set 0 is the training set, and the validation sets follow.
  std::vector<MetricValue> evaluate(std::size_t set);
  std::vector<double> predictions(std::size_t set);
  /// What the model predicts for other rows with the same bins, as [output][row], up to the first
  /// `rounds` that this trainer added; 0 is all. Their initial scores stand for the rounds before.
  std::vector<double> predictions(std::shared_ptr<const Dataset> data, u32 rounds);

  /// Moves the leaf values of the model toward what suits the training set. `leaves` is
  /// [row][tree]. If it throws, only some trees have moved.
  void refit(std::span<const i32> leaves);

  /// A collective call if the state has scores, which are those of all workers' rows.
  TrainingState state();
  [[nodiscard]] TrainingState state_without_scores() const;
  /// Resumes a run that had the same parameters and data, and had reached `checkpoint`.
  void resume(const Model& checkpoint, const TrainingState& state);

 private:
  /// A metric's sums that were queued before anyone asked.
  struct QueuedSums {
    u64 revision = 0;  // of the data set
    Array<ExactSum> on_device;
    std::vector<ExactSum> sums{};
  };

  /// DART's choice for a round, and the training scores without the dropped rounds.
  struct Dropout {
    Dart dart;
    Dart::Choice choice;
    Array<Real> scores;
  };

  /// Where the generators of rows and of features stand.
  struct Draws {
    RowSampler::Position sampler;
    Learner::RandomState learner;
  };

  /// A round whose first trees are started. Nothing that a caller can see has changed.
  struct NextRound {
    Draws before;
    std::vector<double> starts{};
    Bag bag{};
    bool is_shared = false;  // grown by the folds' learner
    std::optional<Dropout> dropout{};
    std::map<std::size_t, QueuedSums> metrics{};  // of the round before, by data set
  };

  [[nodiscard]] u32 outputs() const { return model_.loss.outputs; }
  [[nodiscard]] u32 trained_rounds() const { return model_.rounds() - init_rounds_; }
  [[nodiscard]] bool is_random_forest() const { return parameters_.boosting == "rf"; }
  [[nodiscard]] bool state_has_scores() const {
    return parameters_.boosting != "gbdt" || scores_have_drifted_;
  }
  ScoreUpdater& training() { return sets_.front(); }
  ScoreUpdater& set_at(std::size_t set);
  Tree& trained_tree(u32 round, u32 output);
  template <class T>
  Span<T> output_slice(Span<T> all, u32 output, u32 count = 1) const {
    return all.subspan(output * (all.size() / outputs()), count * (all.size() / outputs()));
  }

  ScoreUpdater make_score_updater(std::shared_ptr<const Dataset> data, u64 window_bytes);
  void add_trained_rounds(ScoreUpdater& set, u32 rounds = UINT32_MAX);
  void check_label_columns(const Dataset& data) const;
  void bind_training_set(std::shared_ptr<const Dataset> bound);
  MemoryPlan plan_for(const Parameters& parameters, const Dataset& data,
                      const Dataset* added = nullptr) const;
  void place_validation_sets(const MemoryPlan& plan);
  void follow(const MemoryPlan& plan);
  void make_room_to_measure(std::size_t set);
  Array<f32> memory_to_keep(const Parameters& parameters, const Array<f32>& derivatives);
  void keep_derivatives_in(const Array<f32>& memory);
  void refresh_objective();
  void refresh_forced_splits();
  void resume_history(const TrainingState& state);
  void queue_gradients(Span<const Real> scores);
  std::vector<double> starting_scores();
  void compute_gradients(const std::optional<CustomGradients>& custom);
  Bag sample_rows(u32 round);
  [[nodiscard]] bool learns(u32 output) const;
  u32 batch_size(u32 first);
  void start_trees(u32 first, const Bag& bag);
  LinearInputs linear_inputs(u32 output, Span<const u32> leaves_of_rows, const Bag& bag);
  void add_tree(GrownTree& grown, u32 output, const Bag& bag, double start);
  [[nodiscard]] Draws draws() const { return {sampler_->position(), learner_->random_state()}; }
  [[nodiscard]] Draws draws_so_far() const { return next_round_ ? next_round_->before : draws(); }
  void go_back_to(const Draws& draws);
  bool expects_next_round();
  void start_next_round();
  void prepare_next_round();
  void queue_metrics();
  static bool attempt(std::span<Trainer* const> trainers, const std::function<void()>& work);
  static void read_metrics(std::span<Trainer* const> trainers);
  [[nodiscard]] bool has_shared_round() const { return next_round_ && next_round_->is_shared; }
  static bool can_share_round(std::span<Trainer* const> folds);
  static bool start_together(std::span<Trainer* const> folds);
  [[nodiscard]] bool keeps_next_round(const Parameters& next) const;
  void subtract_rounds(const Dart::Choice& choice);
  void add_to_all_scores(const Tree& tree, u32 output);
  void rescale_all_scores(double factor);
  void drop_rounds();
  void restore_dropped_rounds();
  void normalize_dropped_rounds();

  Model& model_;
  Parameters parameters_;
  std::shared_ptr<Queue> queue_;
  u32 init_rounds_;
  u32 label_columns_;
  MemoryPlan plan_;
  bool measures_training_set_ = false;
  std::vector<ScoreUpdater> sets_;
  std::unique_ptr<Objective> objective_;         // null if custom
  std::unique_ptr<PositionBias> position_bias_;  // null without positions
  u64 targets_revision_ = 0;
  std::unique_ptr<RowSampler> sampler_;
  std::unique_ptr<Learner> learner_;
  std::string forced_splits_file_;
  std::vector<ForcedSplit> forced_splits_;
  GrowthHistory history_;
  std::shared_ptr<FoldLearner> fold_learner_;  // null unless it is a fold
  u32 fold_ = 0;
  /// The gradients and then the hessians. The learner works where the first outputs' lie, so the
  /// trees must be grown in order.
  Array<f32> derivatives_;
  /// The same memory, unless they are read again once a tree is grown.
  Array<f32> kept_derivatives_;
  Span<f32> gradients_;
  Span<f32> hessians_;
  /// A random forest takes every gradient at these constant scores, and starts each tree from them.
  Array<Real> forest_scores_;
  std::vector<double> forest_starts_;
  Dart dart_;
  /// The rounds that are now dropped from the training scores.
  std::optional<Dart::Choice> dropped_;
  /// Whether undoing a round has left the scores a rounding error from the sum of the trees.
  bool scores_have_drifted_ = false;
  /// The `round` of each call to the row sampler, whose generators are restored by replay.
  std::vector<u32> sampled_rounds_;
  /// Each change of parameters, and how many calls to the row sampler came before it.
  std::vector<std::pair<u64, Settings>> changes_;

  std::optional<NextRound> next_round_;
  // Since the last round.
  bool was_disturbed_ = false;
  std::set<std::size_t> evaluated_sets_;
};

}  // namespace tanglewood::boost
