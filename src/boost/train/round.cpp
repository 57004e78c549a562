// One round of boosting. Each score takes LightGBM's additions in LightGBM's order.
#include <algorithm>
#include <cmath>

#include "boost/learner/partition/leaves.h"
#include "boost/log.h"
#include "boost/train/trainer.h"
#include "kernel/fill.h"
#include "runtime/interrupt.h"

namespace tanglewood::boost {
namespace {

Tree shrunk(Tree tree, double factor) {
  shrink(tree, factor);
  return tree;
}

bool has_usable_feature(const ScoreUpdater& set) {
  return !set.table().layout->used_features.empty();
}

void check_derivatives(const char* name, std::span<const f32> values, u64 rows, u32 outputs) {
  if (values.size() != rows * outputs) {
    fail("the objective gave ", values.size(), ' ', name, "s for ", rows, " rows of ", outputs,
         " outputs");
  }
  const auto bad = std::ranges::find_if(values, [](f32 value) { return !std::isfinite(value); });
  if (bad == values.end()) return;
  fail("the objective gave a ", name, " of ", *bad, " for row ", (bad - values.begin()) % rows);
}

/// Only growing a tree needs this, so any model can be refitted.
void check_levels(const Parameters& p) {
  if (p.use_quantized_grad && (p.num_grad_quant_bins < 2 || p.num_grad_quant_bins > 256)) {
    fail("num_grad_quant_bins must be from 2 to 256, but is ", p.num_grad_quant_bins);
  }
  // The other methods bound a leaf by the values of its neighbours.
  if (Learner::renews_leaves(p) && p.monotone_constraints_method != "basic" &&
      std::ranges::any_of(p.monotone_constraints, [](int direction) { return direction != 0; })) {
    fail("quant_train_renew_leaf would break the constraints of monotone_constraints_method=",
         p.monotone_constraints_method, ": use basic");
  }
}

}  // namespace

void CustomGradients::check(u64 rows, u32 outputs) const {
  check_derivatives("gradient", gradients, rows, outputs);
  check_derivatives("hessian", hessians, rows, outputs);
}

Tree& Trainer::trained_tree(u32 round, u32 output) {
  return model_.trees[(u64{init_rounds_} + round) * outputs() + output];
}

void Trainer::add_to_all_scores(const Tree& tree, u32 output) {
  for (ScoreUpdater& set : sets_) set.add(tree, output);
}

void Trainer::rescale_all_scores(double factor) {
  for (const ScoreUpdater& set : sets_) rescale(*queue_, set.scores(), factor, 0);
}

/// The constant score that this round's trees start from, and add to their leaves as a bias.
std::vector<double> Trainer::starting_scores() {
  if (!forest_starts_.empty()) return forest_starts_;
  std::vector<double> starts(outputs());
  const bool is_first = model_.trees.empty() && !training().data().targets().has_init_scores();
  if (objective_ && (is_first || is_random_forest()) &&
      (parameters_.boost_from_average || !has_usable_feature(training()))) {
    for (u32 output = 0; output < outputs(); ++output) {
      const double start = objective_->starting_score(output);
      if (std::abs(start) <= epsilon().value) continue;
      log_info("Start training from score ", std::to_string(start));
      starts[output] = start;
    }
  }
  if (!is_random_forest()) return starts;
  for (u32 output = 0; output < outputs(); ++output) {
    fill(*queue_, output_slice<Real>(forest_scores_, output), real(starts[output]));
  }
  return forest_starts_ = starts;
}

void Trainer::queue_gradients(Span<const Real> scores) {
  position_bias_ ? position_bias_->gradients(*objective_, scores, gradients_, hessians_)
                 : objective_->gradients(scores, gradients_, hessians_);
}

void Trainer::compute_gradients(const std::optional<CustomGradients>& custom) {
  if (custom) {
    queue_->write(gradients_, custom->gradients.data());
    queue_->write(hessians_, custom->hessians.data());
    return;
  }
  const Interruptible interruptible;
  objective_->set_round(u32(sampled_rounds_.size()));
  queue_gradients(is_random_forest() ? forest_scores_ : training().scores());
}

Bag Trainer::sample_rows(u32 round) {
  sampled_rounds_.push_back(round);
  return sampler_->sample(round, gradients_, hessians_);
}

bool Trainer::learns(u32 output) const { return !objective_ || objective_->needs_training(output); }

/// How many outputs, from this one, have their trees grown together. 0 if it has none to grow.
u32 Trainer::batch_size(u32 first) {
  const u32 most = has_usable_feature(training()) ? learner_->max_trees() : 0;
  u32 count = 0;
  while (count < most && first + count < outputs() && learns(first + count)) ++count;
  return count;
}

void Trainer::start_trees(u32 first, const Bag& bag) {
  const u32 count = batch_size(first);
  learner_->start({count, output_slice<f32>(gradients_, first, count),
                   output_slice<f32>(hessians_, first, count), bag,
                   training().data().targets().shard.first_row});
}

LinearInputs Trainer::linear_inputs(u32 output, Span<const u32> leaves_of_rows, const Bag& bag) {
  return {training().raw_values(),
          leaves_of_rows,
          output_slice<f32>(gradients_, output),
          output_slice<f32>(hessians_, output),
          bag,
          parameters_.linear_lambda};
}

/// Adds a tree to the scores, which unless they are a forest's already hold `start`, and gives
/// the tree its final values.
void Trainer::add_tree(GrownTree& grown, u32 output, const Bag& bag, double start) {
  Tree& tree = grown.tree;
  if (tree.splits.empty()) {
    const Dataset& data = training().data();
    const bool takes_best_constant =
        objective_ && model_.trees.empty() && !data.targets().has_init_scores() &&
        (is_random_forest() ? !learns(output) : !parameters_.boost_from_average);
    const double counted = is_random_forest() ? 0 : start;
    tree = constant_tree(takes_best_constant ? objective_->starting_score(output) : counted,
                         i64(data.rows() + data.targets().shard.rows_elsewhere));
    add_to_all_scores(constant_tree(tree.leaves.front().value - counted, 0), output);
    if (parameters_.linear_tree && batch_size(output) > 0) make_linear(tree);
    return;
  }

  if (parameters_.linear_tree && model_.trees.empty() && !is_random_forest()) {
    make_linear(tree);  // as in LightGBM, boosting's first round is constant
  } else if (parameters_.linear_tree) {
    const Interruptible interruptible;
    fit_linear_leaves(*queue_, linear_inputs(output, grown.leaves_of_rows, bag), tree);
  }

  const bool renews = objective_ && objective_->renews_leaves();
  if (renews) {
    const Interruptible interruptible;
    objective_->renew_leaves(output, tree, grown.leaves_of_rows, bag,
                             is_random_forest() ? output_slice<Real>(forest_scores_, output)
                                                : training().scores(output));
  }
  const double rate = dropped_ ? dropped_->rate : parameters_.learning_rate;
  if (!is_random_forest()) shrink(tree, rate);
  if (is_random_forest() && start != 0) add_bias(tree, start);
  if (renews || is_random_forest() || tree.is_linear()) {
    training().add(tree, output, grown.leaves_of_rows);
  } else {
    add_shrunk_values(*queue_, grown.leaf_values, rate, grown.leaves_of_rows,
                      training().scores(output));
  }
  for (ScoreUpdater& set : std::span(sets_).subspan(1)) set.add(tree, output);
  if (!is_random_forest() && start != 0) add_bias(tree, start);
}

bool Trainer::train_round(const std::optional<CustomGradients>& custom) {
  if (custom.has_value() == (objective_ != nullptr)) {
    fail(custom ? "gradients can be given only with objective=custom"
                : "No objective function provided: objective=custom needs gradients");
  }
  if (custom) {
    check_on_all_workers(training().data().targets().shard.collective.get(),
                         [&] { custom->check(training().data().rows(), outputs()); });
  }
  check_levels(parameters_);
  refresh_objective();
  refresh_forced_splits();
  GrowthHistory history = history_.copied(*queue_);  // for a round that throws to leave no trace
  if (has_shared_round() && !fold_learner_->finish()) abandon_next_round();
  const bool is_shared = has_shared_round();
  const std::vector<double> starts = next_round_ ? next_round_->starts : starting_scores();
  const auto counted = [&](u32 output) { return is_random_forest() ? 0 : starts[output]; };
  const u32 rounds = model_.rounds();
  for (u32 output = 0; output < outputs(); ++output) {
    add_to_all_scores(constant_tree(counted(output), 0), output);
  }
  // A forest's scores are means, and are sums while a round adds to them.
  if (is_random_forest()) rescale_all_scores(rounds);
  const Random dart_before = dart_.random;
  drop_rounds();

  // How much is drawn before an error depends on the device, so an error takes it all back.
  const std::optional<NextRound> started = std::exchange(next_round_, std::nullopt);
  const Draws before = started ? started->before : draws();
  const std::size_t samples = sampled_rounds_.size();
  std::vector<Tree> trees;
  try {
    if (started) {
      sampled_rounds_.push_back(trained_rounds());
    } else {
      compute_gradients(custom);
    }
    const Bag bag = started ? started->bag : sample_rows(trained_rounds());
    for (bool is_started = started.has_value(); trees.size() < outputs();) {
      const auto first = u32(trees.size());
      std::vector<GrownTree> grown(1);
      if (is_shared) {
        grown = fold_learner_->take_trees(fold_);
      } else if (batch_size(first) > 0) {
        const Interruptible interruptible;
        if (!std::exchange(is_started, false)) start_trees(first, bag);
        grown = learner_->finish(forced_splits_, &history);
      }
      for (u32 i = 0; i < grown.size(); ++i) {
        add_tree(grown[i], first + i, bag, starts[first + i]);
        trees.push_back(std::move(grown[i].tree));
      }
    }
  } catch (...) {
    go_back_to(before);
    sampled_rounds_.resize(samples);
    dart_.random = dart_before;
    scores_have_drifted_ = true;
    for (u32 output = 0; output < outputs(); ++output) {
      const Tree added = output < trees.size() ? trees[output] : constant_tree(counted(output), 0);
      add_to_all_scores(shrunk(added, -1), output);
    }
    if (is_random_forest() && rounds > 0) rescale_all_scores(1.0 / rounds);
    restore_dropped_rounds();
    throw;
  }

  history_ = std::move(history);
  if (position_bias_) position_bias_->take_step();
  const bool found = is_random_forest() || std::ranges::any_of(trees, [](const Tree& tree) {
                       return !tree.splits.empty();
                     });
  if (found || model_.trees.empty()) {
    if (is_random_forest()) rescale_all_scores(1.0 / (rounds + 1));
    normalize_dropped_rounds();
    std::ranges::move(trees, std::back_inserter(model_.trees));
  }
  restore_dropped_rounds();
  if (!found) was_disturbed_ = true;
  if (found && !is_shared) start_next_round();
  if (!found)
    warn("Stopped training because there are no more leaves that meet the split requirements");
  return found;
}

void Trainer::rollback_round() {
  if (trained_rounds() == 0) return;
  abandon_next_round();
  scores_have_drifted_ = true;
  restore_dropped_rounds();
  if (is_random_forest()) rescale_all_scores(model_.rounds());
  for (u32 output = 0; output < outputs(); ++output) {
    add_to_all_scores(shrunk(trained_tree(trained_rounds() - 1, output), -1), output);
  }
  model_.trees.resize(model_.trees.size() - outputs());
  if (is_random_forest()) rescale_all_scores(model_.trees.empty() ? 0 : 1.0 / model_.rounds());
  if (parameters_.boosting == "dart") dart_.pop_round();
}

std::vector<double> Trainer::objective_scores() {
  abandon_next_round();
  drop_rounds();
  return queue_->download(training().scores().as<double>());
}

void Trainer::subtract_rounds(const Dart::Choice& choice) {
  for (const u32 round : choice.rounds) {
    for (u32 output = 0; output < outputs(); ++output) {
      training().add(shrunk(trained_tree(round, output), -1), output);
    }
  }
}

void Trainer::drop_rounds() {
  if (parameters_.boosting != "dart" || dropped_) return;
  if (next_round_ && next_round_->dropout) {
    dart_ = next_round_->dropout->dart;
    dropped_ = next_round_->dropout->choice;
    training().replace_scores(next_round_->dropout->scores);
    return;
  }
  dropped_ = dart_.choose(parameters_);
  subtract_rounds(*dropped_);
}

void Trainer::restore_dropped_rounds() {
  if (!dropped_) return;
  for (const u32 round : dropped_->rounds) {
    for (u32 output = 0; output < outputs(); ++output)
      training().add(trained_tree(round, output), output);
  }
  dropped_.reset();
}

void Trainer::normalize_dropped_rounds() {
  if (!dropped_) return;
  for (const u32 round : dropped_->rounds) {
    for (u32 output = 0; output < outputs(); ++output) {
      Tree& tree = trained_tree(round, output);
      shrink(tree, -1);
      shrink(tree, dropped_->to_change);
      for (ScoreUpdater& set : std::span(sets_).subspan(1)) set.add(tree, output);
      shrink(tree, dropped_->to_remainder);
      training().add(tree, output);
    }
  }
  dart_.commit(parameters_, *dropped_);
  dropped_.reset();
}

}  // namespace tanglewood::boost
