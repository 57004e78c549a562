// Binding a trainer to its data and parameters.
#include <algorithm>

#include "boost/data/first_where.h"
#include "boost/learner/grow/feature_sampler.h"
#include "boost/log.h"
#include "boost/objective/target_checks.h"
#include "boost/parameter_stages.h"
#include "boost/text.h"
#include "boost/train/trainer.h"
#include "kernel/fill.h"
#include "runtime/interrupt.h"

namespace tanglewood::boost {
namespace {

std::string feature_info(const FeatureBins& bins) {
  if (!bins.usable) return "none";
  std::string text;
  if (bins.categorical) {
    append_joined(text, bins.categories, ":", std::identity{});
    return text;
  }
  append_number(text += '[', bins.min, std::chars_format::general, 17);
  append_number(text += ':', bins.max, std::chars_format::general, 17);
  return text + ']';
}

void check_linear_trees(const Parameters& p, const Dataset& data) {
  if (!p.linear_tree) return;
  if (p.objective == "regression_l1") {
    fail("Cannot use regression_l1 objective when fitting linear trees");
  }
  if (p.zero_as_missing) fail("zero_as_missing must be false when fitting linear trees");
  if (data.targets().shard.collective) {
    fail("linear_tree cannot run across workers, or with num_gpu above 1");
  }
}

void check_compatible(const Parameters& p, const Dataset& data, const Objective* objective) {
  const auto check_length = [&](const char* name, std::size_t length) {
    if (length == 0 || length == data.features().size()) return;
    fail(name, " has ", length, " values, and the data has ", data.features().size(), " features");
  };
  check_length("monotone_constraints", p.monotone_constraints.size());
  check_length("feature_contri", p.feature_contri.size());
  check_length("cegb_penalty_feature_coupled", p.cegb_penalty_feature_coupled.size());
  check_length("cegb_penalty_feature_lazy", p.cegb_penalty_feature_lazy.size());
  check_interaction_constraints(data.layout(), p);
  check_linear_trees(p, data);
  if (objective != nullptr && objective->renews_leaves() && !p.monotone_constraints.empty()) {
    fail("Cannot use ``monotone_constraints`` in ", p.objective, " objective");
  }
  if (objective == nullptr && p.boosting == "rf") fail("boosting=rf cannot use a custom objective");
}

/// Labels 1 and 2 cannot evaluate a model of 0 and 1, though they may evaluate one of counts.
void check_validation_labels(const ThreadPool& thread_pool, const Parameters& p,
                             const Dataset& training, const Dataset& validation) {
  const auto is_built_in = [](const std::string& metric) { return metric != "custom"; };
  if (p.objective != "binary" || training.targets().label_columns > 1 ||
      std::ranges::none_of(p.metric, is_built_in))
    return;
  const Targets& training_targets = training.targets();
  const std::span<const f32> labels = training_targets.labels;
  const std::size_t other =
      first_where(thread_pool, labels, [](f32 label) { return !is_binary_label(label); });
  if (on_any_worker(training_targets.shard.collective.get(), other != labels.size())) return;
  TargetChecks(thread_pool, validation.targets(), "a validation set for objective=binary")
      .classes_do_not_merge();
}

void warn_of_ignored_settings(const Parameters& p) {
  if (p.data_sample_strategy == "bagging" && p.bagging_freq <= 0 &&
      std::min({p.bagging_fraction, p.pos_bagging_fraction, p.neg_bagging_fraction}) < 1) {
    warn("bagging_fraction does nothing unless bagging_freq is above 0");
  }
}

}  // namespace

Trainer::Trainer(Model& model, Parameters parameters, std::shared_ptr<Queue> queue,
                 std::shared_ptr<const Dataset> data)
    : model_(model),
      parameters_(std::move(parameters)),
      queue_(std::move(queue)),
      init_rounds_(model.rounds()),
      label_columns_(data->targets().agreed_label_columns()),
      dart_{Random(parameters_.drop_seed)} {
  parameters_.check_for_training(label_columns_);
  warn_of_ignored_settings(parameters_);
  const Loss loss = Loss::of(parameters_, label_columns_);
  if (init_rounds_ > 0 && loss.outputs != model.loss.outputs) {
    fail("init_model has ", model.loss.outputs, " trees in a round, and ",
         loss.outputs == u32(parameters_.num_class) ? "num_class="
                                                    : "this objective and label need ",
         loss.outputs);
  }
  if (init_rounds_ > 0 && model.features() > data->features().size()) {
    fail("init_model has ", model.features(), " features, and the data ", data->features().size());
  }
  if (is_random_forest() && init_rounds_ == 0 && data->targets().has_init_scores()) {
    fail("boosting=rf cannot use init_score");
  }
  model.loss = loss;
  model.averages = is_random_forest();
  model.label_index = parse_number<i32>(parameters_.label_column)
                          .value_or(parameters_.label_column.empty() ? 0 : model.label_index);
  model.monotone_constraints = parameters_.monotone_constraints;
  model.parameters = parameters_.saved();
  bind_training_set(std::move(data));
}

/// A set whose scores include the rounds so far.
ScoreUpdater Trainer::make_score_updater(std::shared_ptr<const Dataset> data, u64 window_bytes) {
  const Interruptible interruptible;
  ScoreUpdater set(*queue_, std::move(data), outputs(), window_bytes);
  if (parameters_.linear_tree) set.load_raw_values();
  add_trained_rounds(set);
  return set;
}

/// Adds this run's first rounds to a set that has only its initial scores.
void Trainer::add_trained_rounds(ScoreUpdater& set, u32 rounds) {
  rounds = std::min(rounds, trained_rounds());
  for (u32 round = 0; round < rounds; ++round) {
    for (u32 output = 0; output < outputs(); ++output) set.add(trained_tree(round, output), output);
  }
  if (is_random_forest() && init_rounds_ + rounds > 0)
    rescale(*queue_, set.scores(), 1.0 / (init_rounds_ + rounds), 0);
}

void Trainer::check_label_columns(const Dataset& data) const {
  if (const u32 columns = data.targets().agreed_label_columns(); columns != label_columns_) {
    fail("training began with a label of ", label_columns_, " columns, and this has ", columns);
  }
}

Array<f32> Trainer::memory_to_keep(const Parameters& parameters, const Array<f32>& derivatives) {
  const bool reads_again = parameters.linear_tree || Learner::renews_leaves(parameters);
  return reads_again ? queue_->allocate<f32>(derivatives.size()) : derivatives;
}

void Trainer::keep_derivatives_in(const Array<f32>& memory) {
  kept_derivatives_ = memory;
  gradients_ = memory.subspan(0, memory.size() / 2);
  hessians_ = memory.subspan(memory.size() / 2, memory.size() / 2);
}

/// Makes it the training set, or throws and changes nothing.
void Trainer::bind_training_set(std::shared_ptr<const Dataset> bound) {
  const Interruptible interruptible;
  check_label_columns(*bound);
  const MemoryPlan plan = plan_for(parameters_, *bound);
  place_validation_sets(plan);
  ScoreUpdater set = make_score_updater(std::move(bound), plan.training_window);
  const Dataset& data = set.data();
  auto objective = make_objective(*queue_, parameters_, data.targets());
  check_compatible(parameters_, data, objective.get());
  auto position_bias = PositionBias::of(*queue_, parameters_, data.targets());
  auto sampler = std::make_unique<RowSampler>(*queue_, data.rows(), data.targets(), parameters_,
                                              parameters_.objective == "binary");
  const std::size_t count = set.scores().size();
  const Array<f32> derivatives = queue_->allocate<f32>(2 * count);
  const Array<f32> kept = memory_to_keep(parameters_, derivatives);
  auto learner =
      std::make_unique<Learner>(*queue_, set.table(), parameters_, outputs(), derivatives.as<u32>(),
                                plan, data.targets().shard.collective.get());
  if (is_random_forest()) forest_scores_ = queue_->allocate<Real>(count);

  plan_ = plan;
  objective_ = std::move(objective);
  position_bias_ = std::move(position_bias);
  history_.paid_rows = {};
  targets_revision_ = data.revision();
  sampler_ = std::move(sampler);
  learner_ = std::move(learner);
  derivatives_ = derivatives;
  keep_derivatives_in(kept);
  forest_starts_.clear();
  dropped_.reset();
  model_.feature_names = data.feature_names();
  model_.feature_infos.clear();
  for (const FeatureBins& bins : data.features())
    model_.feature_infos.push_back(feature_info(bins));
  if (sets_.empty()) {
    sets_.push_back(std::move(set));
  } else {
    training() = std::move(set);
  }
}

void Trainer::refresh_objective() {
  const Dataset& data = training().data();
  if (targets_revision_ == data.revision()) return;
  check_label_columns(data);
  abandon_next_round();
  objective_ = make_objective(*queue_, parameters_, data.targets());
  auto position_bias = PositionBias::of(*queue_, parameters_, data.targets());
  if (position_bias && position_bias_) position_bias->continue_from(*position_bias_);
  position_bias_ = std::move(position_bias);
  targets_revision_ = data.revision();
  forest_starts_.clear();
}

/// Only growing a tree needs the file, so a model can be refitted without it.
void Trainer::refresh_forced_splits() {
  const std::string& file = parameters_.forcedsplits_filename;
  if (file == forced_splits_file_) return;
  const Dataset& data = training().data();
  forced_splits_ =
      file.empty() ? std::vector<ForcedSplit>()
                   : read_forced_splits(file, data.layout(), data.targets().shard.collective.get());
  forced_splits_file_ = file;
}

void Trainer::add_validation_set(std::shared_ptr<const Dataset> data) {
  if (!data->has_bins_of(training().data())) {
    fail("Cannot add validation data, since it has different bin mappers with training data: ",
         "create it with reference=train_set");
  }
  check_validation_labels(queue_->thread_pool(), parameters_, training().data(), *data);
  follow(plan_for(parameters_, training().data(), data.get()));
  ScoreUpdater set = make_score_updater(std::move(data), plan_.validation_window);
  set.prepare_metrics(parameters_);
  sets_.push_back(std::move(set));
}

void Trainer::set_training_set(std::shared_ptr<const Dataset> data) {
  if (data.get() == &training().data()) return;
  if (!data->has_bins_of(training().data())) {
    fail("Cannot reset training data, since new training data has different bin mappers: ",
         "create it with reference=train_set");
  }
  abandon_next_round();
  queue_->wait();  // for work that still reads the old data set
  learner_->release_memory();
  bind_training_set(std::move(data));
  fold_learner_.reset();
}

void Trainer::reset_parameters(const Settings& settings) {
  Parameters next = parameters_;
  next.update(settings);
  check_may_change(parameters_, next);
  Parameters without_metrics = next;
  without_metrics.metric.clear();
  without_metrics.check_for_training(label_columns_);
  Loss loss = Loss::of(next, label_columns_);
  if (loss.is_custom()) loss.outputs = outputs();
  if (loss.outputs != outputs()) {
    fail("the model has ", outputs(), " trees in a round, and the new objective and alpha need ",
         loss.outputs);
  }

  const bool names_objective = std::ranges::any_of(settings, [](const auto& setting) {
    return gbdt::find_parameter(setting.first) == gbdt::find_parameter("objective");
  });
  if (names_objective || !keeps_next_round(next)) abandon_next_round();
  const Dataset& data = training().data();
  if (names_objective) check_label_columns(data);
  auto objective = names_objective ? make_objective(*queue_, next, data.targets()) : nullptr;
  check_compatible(next, data, names_objective ? objective.get() : objective_.get());
  auto position_bias = names_objective ? PositionBias::of(*queue_, next, data.targets()) : nullptr;
  follow(plan_for(next, data));
  const bool moves = Learner::renews_leaves(next) != Learner::renews_leaves(parameters_);
  const Array<f32> kept = moves ? memory_to_keep(next, derivatives_) : kept_derivatives_;
  sampler_->reset_parameters(next);
  learner_->reset_parameters(next);
  keep_derivatives_in(kept);
  if (names_objective) {
    objective_ = std::move(objective);
    position_bias_ = std::move(position_bias);
    model_.loss = std::move(loss);
  }
  parameters_ = std::move(next);
  model_.parameters = parameters_.saved();
  changes_.emplace_back(sampled_rounds_.size(), settings);
}

ScoreUpdater& Trainer::set_at(std::size_t set) {
  if (set >= sets_.size()) fail("there is no data set ", set, " among ", sets_.size());
  return sets_[set];
}

std::vector<double> Trainer::predictions(std::size_t set) {
  make_room_to_measure(set);
  return set_at(set).predictions(model_.loss.link());
}

std::vector<double> Trainer::predictions(std::shared_ptr<const Dataset> data, u32 rounds) {
  if (!data->has_bins_of(training().data())) {
    fail("Cannot predict for a data set with other bins: create it with reference=train_set");
  }
  const Interruptible interruptible;
  follow(plan_for(parameters_, training().data(), data.get()));
  ScoreUpdater set(*queue_, std::move(data), outputs(), plan_.validation_window);
  if (parameters_.linear_tree) set.load_raw_values();
  if (init_rounds_ == 0) fill_zero(*queue_, set.scores());
  add_trained_rounds(set, rounds == 0 ? UINT32_MAX : rounds);
  return set.predictions(model_.loss.link());
}

}  // namespace tanglewood::boost
