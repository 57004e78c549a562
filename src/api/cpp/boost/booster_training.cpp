// What a booster does with its data sets. The user's functions run without the engine's lock.
#include <algorithm>
#include <functional>
#include <iterator>
#include <map>

#include "api/cpp/boost/booster_impl.h"
#include "boost/data/shards.h"
#include "boost/device.h"
#include "boost/held_log.h"
#include "boost/io/file.h"
#include "boost/log.h"
#include "boost/model/formats.h"
#include "boost/parameter_stages.h"
#include "boost/text.h"

namespace tanglewood::gbdt {
namespace {

using boost::Model;
using boost::TrainerGroup;

/// Without them, training would learn the initial model's part all over again.
void require_init_scores(const Dataset& data) {
  if (data.rows() > 0 && data.init_scores().empty()) {
    fail("a data set must start from the scores of the initial model: set its init scores first");
  }
}

void warn_if_binned_otherwise(const Dataset& data, const Settings& given) {
  if (const auto conflict =
          dataset_conflict(data.binning_parameters(), boost::binning_settings(given))) {
    boost::warn("The data set keeps the bins that it has. ", *conflict);
  }
}

/// In LightGBM's words, which programs filter their logs by.
void warn_if_leaves_limit_depth(const boost::Parameters& p, const Settings& given) {
  const bool gives_leaves = std::ranges::any_of(given, [](const auto& setting) {
    return find_parameter(setting.first) == find_parameter("num_leaves") &&
           !boost::trimmed(setting.second).empty();
  });
  const u64 full = u64{1} << std::clamp(p.max_depth, 0, 63);
  if (gives_leaves || full <= u64(p.num_leaves)) return;
  boost::warn(
      "Provided parameters constrain tree depth (max_depth=", p.max_depth,
      ") without explicitly setting 'num_leaves'. This can lead to underfitting. To resolve "
      "this warning, pass 'num_leaves' (<=",
      full,
      ") in params. Alternatively, pass (max_depth=-1) and just use 'num_leaves' to "
      "constrain model complexity.");
}

/// Replaying a run's sampling counts rounds from the booster's first.
void require_first_run(std::int64_t begin, std::int64_t init_rounds) {
  if (begin != init_rounds) {
    fail("a checkpoint must cover every round that its Booster trained: this one started at round ",
         init_rounds, ", and the run at round ", begin);
  }
}

/// The model's own parameters, less those for the machine that trained it, under the given ones.
Parameters for_refit(const Model& model, const Settings& given, const Parameters& parsed) {
  std::map<std::string, std::string> merged{{"objective", std::string(model.loss.name)},
                                            {"num_class", std::to_string(model.loss.outputs)}};
  for (const auto& [name, value] : model.parameters) {
    if (find_parameter(name) != nullptr && !value.empty()) merged[name] = value;
  }
  for (const char* name :
       {"device_type", "gpu_device_id", "gpu_device_id_list", "num_threads", "verbosity"}) {
    merged.erase(name);
  }
  for (const auto& setting : given) {
    if (const ParameterInfo* row = find_parameter(setting.first)) {
      merged[std::string(row->name)] = parsed.get(row->name);
    }
  }
  merged.erase("num_gpu");  // the sums are taken on the host, so more would gain nothing
  return Settings(merged.begin(), merged.end());
}

EarlyStoppingOptions early_stopping_of(const boost::Parameters& p) {
  return {
      p.early_stopping_round, p.first_metric_only, {p.early_stopping_min_delta}, p.verbosity > 0};
}

}  // namespace

Booster::Impl::Impl(Model init_model, const Parameters& parameters, const Dataset& data,
                    const std::shared_ptr<boost::FoldLearner>& folds)
    : engine(std::move(init_model), parameters.impl_->parsed, engine_of(data), folds),
      sets{{"training", data}},
      init_rounds(engine.read(std::mem_fn(&Model::rounds))) {
  if (!boost::parse_number<std::int32_t>(parameters.impl_->parsed.label_column)) {
    engine.edit([&](Model& model) { model.label_index = std::int32_t(data.impl_->label_index); });
  }
  if (data.pandas_categorical() == "null") return;
  engine.annotate([&](Model& model) { model.pandas_categorical = data.pandas_categorical(); });
}

std::unique_ptr<Booster::Impl> Booster::Impl::start_training(
    Model init_model, const Parameters& parameters, const Dataset& data,
    const std::shared_ptr<boost::FoldLearner>& folds) {
  auto impl = std::make_unique<Impl>(std::move(init_model), parameters, data, folds);
  warn_if_binned_otherwise(data, parameters.impl_->given);
  warn_if_leaves_limit_depth(parameters.impl_->parsed, parameters.impl_->given);
  if (impl->init_rounds > 0) require_init_scores(data);
  return impl;
}

Booster::Booster(const Dataset& training_set, const Parameters& parameters)
    : impl_(Impl::start_training(Model(), parameters, training_set)) {}

Booster::Booster(const Dataset& training_set, const Parameters& parameters,
                 const Booster& init_model)
    : impl_(Impl::start_training(init_model.impl_->model(), parameters, training_set)) {}

void Booster::add_validation_set(const Dataset& data, std::string name) {
  if (impl_->init_rounds > 0) require_init_scores(data);
  impl_->engine.train([&](TrainerGroup& trainer) {
    trainer.add_validation_set(Impl::engine_of(data));
    if (name.empty()) name = "valid_" + std::to_string(impl_->sets.size() - 1);
    impl_->sets.push_back({std::move(name), data});
  });
}

void Booster::set_training_set(const Dataset& data) {
  if (impl_->init_rounds > 0) require_init_scores(data);
  impl_->engine.train([&](TrainerGroup& trainer) {
    trainer.set_training_set(Impl::engine_of(data));
    impl_->sets.front().data = data;
  });
}

void Booster::reset_parameters(const Settings& changes) {
  impl_->engine.train([&](TrainerGroup& trainer) { trainer.reset_parameters(changes); });
}

TrainResult Booster::train(const TrainOptions& options) {
  const boost::Parameters p = impl_->engine.train(std::mem_fn(&TrainerGroup::parameters));
  LoopOptions loop{.rounds = options.rounds.value_or(p.num_iterations),
                   .begin = std::int64_t(rounds()),
                   .callbacks = options.callbacks};

  EarlyStopping rule(options.early_stopping.value_or(early_stopping_of(p)), "training",
                     p.boosting == "dart");
  loop.callbacks.push_back({[&](Round& round) { round.stop = rule.update(round); },
                            Callback::When::after_round_or_replay});

  std::vector<EvalResults> history;
  const auto save = [&](const Round& round) {
    history.push_back(round.results);
    if (!round.is_replay && std::ssize(history) % options.checkpoint_period == 0) {
      save_checkpoint(options.checkpoint_path, round.begin, history);
    }
  };
  if (!options.checkpoint_path.empty()) {
    if (options.checkpoint_period < 1) {
      fail("checkpoint_period must be at least 1, but is ", options.checkpoint_period);
    }
    require_first_run(loop.begin, impl_->init_rounds);
    loop.callbacks.push_back({save, Callback::When::after_round_or_replay});
  }
  if (options.resume) {
    resume(*options.resume);
    loop.history = options.resume->history();
  }

  const auto step = [&] {
    options.objective ? train_round(options.objective) : train_round();
    const std::size_t sets = impl_->engine.train([&](TrainerGroup&) { return impl_->sets.size(); });
    EvalResults results;
    for (std::size_t set = options.evaluate_training_set ? 0 : 1; set < sets; ++set) {
      std::ranges::move(evaluate(set, options.metrics), std::back_inserter(results));
    }
    return results;
  };
  TrainResult result = run_training_loop(step, std::move(loop));
  if (!options.keep_training_booster) end_training(result.best_iteration);
  return result;
}

bool Booster::train_round() {
  return impl_->engine.train(
      [](TrainerGroup& trainer) { return trainer.train_round(std::nullopt); });
}

bool Booster::train_round(const Objective& objective) {
  if (this->objective() != "custom") reset_parameters({{"objective", "custom"}});
  const std::vector<double> scores = objective_scores();
  std::vector<float> gradients(scores.size());
  std::vector<float> hessians(scores.size());
  objective(scores, gradients, hessians);
  return train_round(gradients, hessians);
}

bool Booster::train_round(std::span<const float> gradients, std::span<const float> hessians) {
  return impl_->engine.train(
      [&](TrainerGroup& trainer) { return trainer.train_round({{gradients, hessians}}); });
}

std::vector<double> Booster::objective_scores() {
  return impl_->engine.train(std::mem_fn(&TrainerGroup::objective_scores));
}

void Booster::rollback_round() { impl_->engine.train(std::mem_fn(&TrainerGroup::rollback_round)); }

std::vector<std::string> Booster::metric_names() {
  return impl_->engine.train([&](TrainerGroup& trainer) {
    const auto host = boost::open_queue(boost::Parameters());
    const boost::Metrics metrics(*host, trainer.parameters(),
                                 impl_->sets.front().data.impl_->engine.targets(), u32(outputs()));
    std::vector<std::string> names;
    for (const boost::MetricName& metric : metrics.names()) names.push_back(metric.name);
    return names;
  });
}

EvalResults Booster::evaluate(std::size_t set, std::span<const Metric> metrics) {
  EvalResults results;
  const auto [name, data] = impl_->engine.train([&](TrainerGroup& trainer) {
    for (const auto& [metric, value] : trainer.evaluate(set)) {
      results.push_back({impl_->sets[set].name, metric.name, value, metric.higher_is_better});
    }
    return impl_->sets[set];
  });
  if (metrics.empty()) return results;
  std::vector<double> predictions = dataset_predictions(set);
  Dataset measured = data;
  // Any function of the rows may be a metric, so each worker sees them all.
  const boost::Shard& shard = data.impl_->engine.targets().shard;
  if (shard.collective) {
    const auto columns = u32(outputs());
    predictions = boost::all_gather_rows(shard, predictions, columns);
    boost::LogLines repeated;  // each worker has had the warnings about its own rows
    const boost::HeldLog held(&repeated);
    measured = Dataset(std::make_shared<Dataset::Impl>(
        Settings(), "null", boost::all_gather_targets(data.impl_->engine, columns)));
  }
  for (const Metric& metric : metrics) {
    // All take the first worker's value, and so stop in the same round.
    const double own = metric.evaluate(predictions, measured);
    const double value = boost::all_gather_values<double>(shard.collective.get(), {own}).front();
    results.push_back({name, metric.name, value, metric.higher_is_better});
  }
  return results;
}

std::vector<double> Booster::dataset_predictions(std::size_t set) {
  return impl_->engine.train([&](TrainerGroup& trainer) { return trainer.predictions(set); });
}

std::vector<double> Booster::dataset_predictions(const Dataset& data, std::int64_t rounds) {
  if (impl_->init_rounds > 0) require_init_scores(data);
  return impl_->engine.train([&](TrainerGroup& trainer) {
    return trainer.predictions(Impl::engine_of(data), u32(std::clamp<i64>(rounds, 0, INT32_MAX)));
  });
}

void Booster::save_checkpoint(const std::filesystem::path& path, std::int64_t begin,
                              std::span<const EvalResults> history) {
  require_first_run(begin, impl_->init_rounds);
  boost::CheckpointFile file{{}, begin, {history.begin(), history.end()}, {}};
  impl_->engine.train([&](TrainerGroup& trainer) {
    boost::TrainingState state = trainer.state();
    file.version = state.version();
    file.trainer_state = std::move(state).packed();
    file.model = impl_->engine.read(
        [](const Model& model) { return boost::to_text(model, {.exact = true}); });
  });
  boost::write_atomically(path, {file.to_text()});
}

void Booster::resume(const Checkpoint& checkpoint) {
  impl_->engine.train([&](TrainerGroup& trainer) {
    if (std::int64_t(rounds()) != checkpoint.begin_round()) {
      fail("the checkpoint's run began with ", checkpoint.begin_round(),
           " rounds, and this Booster has ", rounds());
    }
    const boost::CheckpointFile& file = *checkpoint.impl_;
    trainer.resume(boost::parse_model(file.model),
                   boost::TrainingState::unpacked(file.trainer_state, file.version));
  });
}

void Booster::end_training(std::int64_t rounds) {
  impl_->engine.edit([&](Model& model) {
    impl_->engine.end_training();
    impl_->sets.clear();
    model.trees.resize(model.trees_of({0, rounds}).size());
  });
}

Booster Booster::refit(const Matrix& features, const Dataset& data, const Parameters& parameters,
                       const Parameters& prediction) const {
  const auto leaves = predict_leaves(features, {}, prediction);
  return refit(leaves.values(), data, parameters);
}

Booster Booster::refit(std::span<const std::int32_t> leaves, const Dataset& data,
                       const Parameters& parameters) const {
  if (objective() == "custom") fail("Cannot refit due to null objective function.");
  Model model = impl_->model();
  const Parameters merged = for_refit(model, parameters.impl_->given, parameters);
  Booster refitted(std::make_unique<Impl>(std::move(model), merged, data));
  refitted.refit_leaves(leaves);
  return refitted;
}

void Booster::refit_leaves(std::span<const std::int32_t> leaves) {
  impl_->engine.train([&](TrainerGroup& trainer) { trainer.refit(leaves); });
}

void Booster::prepend_rounds(const Booster& other) {
  const Model first = other.impl_->model();
  if (first.loss.outputs != outputs()) {
    fail("a model of ", first.loss.outputs, " trees in a round cannot join one of ", outputs());
  }
  if (first.features() > features()) {
    fail("a model of ", first.features(), " features cannot join one of ", features());
  }
  if (impl_->engine.read([&](const Model&) { return !impl_->sets.empty(); })) {
    return impl_->engine.train([&](TrainerGroup& trainer) { trainer.prepend(first.trees); });
  }
  impl_->engine.edit([&](Model& model) {
    model.trees.insert(model.trees.begin(), first.trees.begin(), first.trees.end());
  });
}

}  // namespace tanglewood::gbdt
