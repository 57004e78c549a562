// What a trainer asks of a GPU's memory, and how it follows the plan that results.
#include <algorithm>

#include "boost/objective/lambdarank.kernel.h"
#include "boost/train/trainer.h"
#include "runtime/interrupt.h"

namespace tanglewood::boost {
namespace {

bool is_among(const std::string& name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

/// Adds up what lasts, and takes the most that any one step borrows.
struct Tally {
  u64 kept = 0;
  u64 borrowed = 0;

  void borrow(u64 bytes) { borrowed = std::max(borrowed, bytes); }

  /// Scores, sparse entries, and the leaf of each row.
  void add_rows(const Dataset& data, u64 outputs) {
    const u64 rows = data.rows();
    const Layout& layout = data.layout();
    kept += 8 * outputs * rows;
    if (layout.total_bins != layout.column_bin_offsets.back()) {
      kept += 4 * (data.cells() - rows * layout.columns()) + 8 * (rows + 1);
    }
    borrow(4 * rows);
  }

  /// Columns of labels and quantiles each have a copy, and the first also an index of their rows.
  void add_targets(const Targets& targets, const Parameters& p) {
    const u64 copies = std::max<u64>(targets.label_columns, p.alpha.size());
    kept += 4 * copies * (u64{targets.rows()} * (copies > 1 ? 2 : 1) + targets.weights.size());
    if (copies > 1) borrow(u64{20} * targets.rows());
  }

  /// For distributions and survival, the objective and each metric have their own form of labels.
  void add_likelihood(const Dataset& data, const std::string& name) {
    const u64 all_rows = data.rows() + data.targets().shard.rows_elsewhere;
    if (name.ends_with("_nll") || name.ends_with("normal") || name == "negative_binomial") {
      kept += u64{12} * data.rows();
    }
    if (name.starts_with("aft")) kept += u64{20} * data.rows();
    if (!name.starts_with("cox") && name != "concordance") return;
    kept += 24 * all_rows;
    borrow((name == "concordance" ? 120 : 36) * all_rows);
  }

  void add_metrics(const Dataset& data, const Parameters& p, u64 outputs) {
    const u64 rows = data.rows();
    const u64 all_rows = rows + data.targets().shard.rows_elsewhere;
    add_targets(data.targets(), p);
    borrow(8 * rows * (outputs > 1 ? outputs + 1 : 1));
    for (const std::string& metric : p.metric) {
      kept += 8192 * (1 + p.eval_at.size()) + sizeof(ExactSum) * (outputs - 1);
      add_likelihood(data, metric);
      if (is_among(metric, {"auc", "average_precision", "auc_mu"})) {
        if (metric == "auc_mu") kept += 4 * all_rows;
        if (all_rows != rows) kept += (8 + 8 * outputs) * all_rows;
        borrow((metric == "auc_mu" ? 72 : 56) * all_rows);
      } else if (is_among(metric, {"ndcg", "map"})) {
        const u64 queries = data.targets().query_offsets.size();
        kept += 12 * rows + (24 + 8 * p.eval_at.size()) * queries;
        borrow(36 * rows + 8 * p.eval_at.size() * queries);
      }
    }
  }

  void add_training(const Dataset& data, const Parameters& p, u64 outputs) {
    const u64 rows = data.rows();
    add_targets(data.targets(), p);
    add_likelihood(data, p.objective);
    kept += 8 * outputs * rows * (p.boosting == "gbdt" ? 1 : 2);
    if (p.linear_tree || Learner::renews_leaves(p)) kept += 8 * outputs * rows;
    if (p.linear_tree) {
      kept += data.raw_values().bytes();
      borrow(40 * rows);  // to sort the rows by leaf, and for the sums of some 30 features
    }
    if (p.bagging_freq > 0 || p.data_sample_strategy == "goss") kept += 20 * rows + (32 << 10);
    if (is_among(p.objective, {"regression_l1", "quantile", "mape"})) {
      kept += 4 * rows * outputs;
      borrow(13 * rows + u64(p.num_leaves) * 4200);
    } else if (is_among(p.objective, {"lambdarank", "rank_xendcg"})) {
      kept += 24 * rows + 24 * data.targets().query_offsets.size();
      if (p.objective == "lambdarank") kept += sizeof(Real) * sigmoid_steps;
      borrow(36 * rows);
    }
    if (const auto& positions = data.targets().positions; !positions.empty()) {
      const u64 distinct = std::min<u64>(rows, u64{u32(std::ranges::max(positions))} + 1);
      kept += 17 * rows + (16 * float_sum_words + 28) * distinct;
    }
    if (!p.cegb_penalty_feature_lazy.empty()) {
      // A round works on a copy of the rows' bits, and a wave counts them for each of its nodes.
      kept += (8 * rows + 512 * u64(p.num_leaves)) *
              divide_up<u64>(data.layout().used_features.size(), 32);
    }
  }
};

}  // namespace

/// `added` is a validation set that is about to join the others, if any.
MemoryPlan Trainer::plan_for(const Parameters& parameters, const Dataset& data,
                             const Dataset* added) const {
  if (queue_->capabilities().runs_cpu_loops) return {};
  const u32 count = outputs();
  Tally tally;
  tally.add_rows(data, count);
  tally.add_training(data, parameters, count);
  if (measures_training_set_) tally.add_metrics(data, parameters, count);
  u64 validation_rows = 0;
  const auto add_validation = [&](const Dataset& set) {
    validation_rows += set.rows();
    tally.add_rows(set, count);
    if (parameters.linear_tree) tally.kept += set.raw_values().bytes();
    tally.add_metrics(set, parameters, count);
  };
  for (std::size_t i = 1; i < sets_.size(); ++i) add_validation(sets_[i].data());
  if (added != nullptr) add_validation(*added);
  const Shard& shard = data.targets().shard;
  return plan_memory(*queue_, parameters,
                     {data.layout(), data.rows(), shard.rows_elsewhere, count,
                      shard.collective != nullptr, validation_rows, tally.kept + tally.borrowed});
}

void Trainer::place_validation_sets(const MemoryPlan& plan) {
  for (std::size_t i = 1; i < sets_.size(); ++i) {
    sets_[i].replace_table(sets_[i].table_with(plan.validation_window));
  }
}

/// Moves the tables and makes a new learner, if the plan is new. If it throws, training can go on.
void Trainer::follow(const MemoryPlan& plan) {
  if (plan == plan_) return;
  const Interruptible interruptible;
  abandon_next_round();
  queue_->wait();  // for work that still reads the old tables
  learner_->release_memory();
  place_validation_sets(plan);
  std::shared_ptr<const BinnedTable> table = training().table_with(plan.training_window);
  auto learner =
      std::make_unique<Learner>(*queue_, *table, parameters_, outputs(), derivatives_.as<u32>(),
                                plan, training().data().targets().shard.collective.get());
  learner->set_random_state(learner_->random_state());
  learner_ = std::move(learner);
  training().replace_table(std::move(table));
  plan_ = plan;
}

/// Most training never measures its own rows, and has that memory for its table.
void Trainer::make_room_to_measure(std::size_t set) {
  if (set != 0 || std::exchange(measures_training_set_, true)) return;
  try {
    follow(plan_for(parameters_, training().data()));
  } catch (...) {
    measures_training_set_ = false;
    throw;
  }
}

}  // namespace tanglewood::boost
