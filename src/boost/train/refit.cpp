// New leaf values for old trees. The sums are taken on the host, and are exact, so that they do not
// depend on how workers share the rows.
#include <algorithm>
#include <bit>
#include <cmath>

#include "boost/linear/leaves.h"
#include "boost/sum/exact.h"
#include "boost/train/trainer.h"
#include "runtime/interrupt.h"

namespace tanglewood::boost {
namespace {

struct LeafSums {
  double gradient = 0;
  double hessian = epsilon().value;
  double rows = 0;
};

/// Sums of different trees' leaves would not even have the same length.
void check_same_trees(Collective* collective, const Model& model) {
  u64 hash = 0;
  for (const Tree& tree : model.trees) {
    for (const auto& leaf : tree.leaves) {
      hash = (std::rotl(hash, 27) ^ std::bit_cast<u64>(leaf.value)) * 0x9e3779b97f4a7c15 + 1;
    }
  }
  for (const u64 theirs : all_gather_values<u64>(collective, {hash})) {
    if (theirs != hash) fail("The workers must refit the same model, but theirs differ");
  }
}

void check_leaves(const Model& model, u64 rows, std::span<const i32> leaves) {
  const u64 trees = model.trees.size();
  if (leaves.size() != rows * trees) fail("refit needs a leaf for each row and tree");
  for (u64 first = 0; first < leaves.size(); first += trees) {
    for (u64 tree = 0; tree < trees; ++tree) {
      const i32 leaf = leaves[first + tree];
      if (u32(leaf) >= model.trees[tree].leaves.size()) fail("tree ", tree, " has no leaf ", leaf);
    }
  }
}

/// Over the rows of all workers.
std::vector<LeafSums> sum_by_leaf(Collective* collective, std::size_t leaves,
                                  std::span<const i32> leaf_of_row, const f32* gradients,
                                  const f32* hessians) {
  std::vector<ExactSum> exact(2 * leaves);
  std::vector<i64> counts(leaves);
  for (std::size_t row = 0; row < leaf_of_row.size(); ++row) {
    const std::size_t leaf = leaf_of_row[row];
    exact[2 * leaf].add(window_of(real(double(gradients[row]))));
    exact[2 * leaf + 1].add(window_of(real(double(hessians[row]))));
    ++counts[leaf];
  }
  const std::vector<double> totals = rounded(collective, std::move(exact));
  all_reduce_on_host(collective, counts);
  std::vector<LeafSums> sums(leaves);
  for (std::size_t leaf = 0; leaf < leaves; ++leaf) {
    sums[leaf].gradient = totals[2 * leaf];
    sums[leaf].hessian += totals[2 * leaf + 1];
    sums[leaf].rows = double(counts[leaf]);
  }
  return sums;
}

double best_value(const Parameters& p, const LeafSums& sums, double parent) {
  const double gradient =
      std::copysign(std::max(0.0, std::abs(sums.gradient) - p.lambda_l1), sums.gradient);
  double value = -gradient / (sums.hessian + p.lambda_l2);
  if (p.max_delta_step > 0) value = std::clamp(value, -p.max_delta_step, p.max_delta_step);
  if (p.path_smooth <= epsilon().value) return value;
  const double weight = sums.rows / p.path_smooth;
  return (value * weight + parent) / (weight + 1);
}

void refit_tree(const Parameters& p, const std::vector<LeafSums>& sums, Tree& tree) {
  std::vector<double> parents(tree.leaves.size());
  for (const Tree::Split& split : tree.splits) {
    for (const i32 child : {split.left, split.right}) {
      if (child < 0) parents[~child] = split.value / tree.shrinkage;
    }
  }
  for (std::size_t leaf = 0; leaf < sums.size(); ++leaf) {
    const double fresh = best_value(p, sums[leaf], parents[leaf]) * tree.shrinkage;
    double& value = tree.leaves[leaf].value;
    value = p.refit_decay_rate * value + (1 - p.refit_decay_rate) * fresh;
  }
}

}  // namespace

void Trainer::refit(std::span<const i32> leaves) {
  const u64 rows = training().data().rows();
  const u64 trees = model_.trees.size();
  if (!objective_) fail("Cannot refit due to null objective function.");
  Collective* collective = training().data().targets().shard.collective.get();
  check_same_trees(collective, model_);
  if (collective != nullptr && std::ranges::any_of(model_.trees, &Tree::is_linear)) {
    fail("linear trees cannot be refitted across workers, or with num_gpu above 1");
  }
  check_on_all_workers(collective, [&] { check_leaves(model_, rows, leaves); });

  abandon_next_round();
  refresh_objective();
  const Interruptible interruptible;
  std::vector<double> scores = queue_->download(training().scores().as<double>());
  const double averaged = is_random_forest() ? model_.rounds() : 1;
  const MatrixChunk raw = training().data().raw_values().chunk();
  // LightGBM's objectives start from 0, as they do there. A scale or a time is too far from that.
  std::vector<double> starts(outputs());
  if ((model_.loss.is_distribution() || model_.loss.name == "aft") &&
      parameters_.boost_from_average && !training().data().targets().has_init_scores()) {
    for (u32 output = 0; output < outputs(); ++output) {
      starts[output] = objective_->starting_score(output);
      training().add(constant_tree(starts[output], 0), output);
    }
  }
  std::vector<i32> leaf_of_row(rows);
  for (u32 round = 0; round < model_.rounds(); ++round) {
    objective_->set_round(round);
    queue_gradients(training().scores());
    if (position_bias_) position_bias_->take_step();
    const std::vector<f32> gradients = queue_->download(gradients_);
    const std::vector<f32> hessians = queue_->download(hessians_);
    for (u32 output = 0; output < outputs(); ++output) {
      const u64 index = u64{round} * outputs() + output;
      Tree& tree = model_.trees[index];
      for (u64 row = 0; row < rows; ++row) leaf_of_row[row] = leaves[row * trees + index];
      const std::vector<LeafSums> sums =
          sum_by_leaf(collective, tree.leaves.size(), leaf_of_row, gradients.data() + output * rows,
                      hessians.data() + output * rows);
      const double bias = round == 0 || is_random_forest() ? starts[output] : 0;
      if (bias != 0) {
        add_bias(tree, -bias);
        if (!is_random_forest()) tree.shrinkage = parameters_.learning_rate;
      }
      refit_tree(parameters_, sums, tree);
      if (tree.is_linear()) {
        const Array<i32> on_device = queue_->upload(leaf_of_row);
        refit_linear_leaves(*queue_, linear_inputs(output, on_device.as<u32>(), {}),
                            parameters_.refit_decay_rate, tree);
      }
      if (bias != 0) add_bias(tree, bias);
      for (u64 row = 0; row < rows; ++row) {
        scores[output * rows + row] += output_on_host(tree, leaf_of_row[row], raw, row) / averaged;
      }
      poll_interrupt();
    }
    // The trees of a forest do not build on each other.
    if (is_random_forest() && round + 1 < model_.rounds()) continue;
    queue_->write(training().scores().as<double>(), scores.data());
  }
}

}  // namespace tanglewood::boost
