// New leaf values for old trees. The sums are taken on the host, in the order of the rows.
#include <algorithm>
#include <cmath>

#include "boost/linear/leaves.h"
#include "boost/train/trainer.h"
#include "runtime/interrupt.h"

namespace tanglewood::boost {
namespace {

struct LeafSums {
  double gradient = 0;
  double hessian = epsilon().value;
  double rows = 0;
};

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
  if (training().data().targets().shard.collective) fail("refit cannot run across workers");
  if (leaves.size() != rows * trees) fail("refit needs a leaf for each row and tree");

  abandon_next_round();
  const Interruptible interruptible;
  std::vector<double> scores = queue_->download(training().scores().as<double>());
  const double averaged = is_random_forest() ? model_.rounds() : 1;
  const MatrixChunk raw = training().data().raw_values().chunk();
  std::vector<i32> leaf_of_row(rows);
  for (u32 round = 0; round < model_.rounds(); ++round) {
    objective_->set_round(round);
    objective_->gradients(training().scores(), gradients_, hessians_);
    const std::vector<f32> gradients = queue_->download(gradients_);
    const std::vector<f32> hessians = queue_->download(hessians_);
    for (u32 output = 0; output < outputs(); ++output) {
      const u64 index = u64{round} * outputs() + output;
      Tree& tree = model_.trees[index];
      std::vector<LeafSums> sums(tree.leaves.size());
      for (u64 row = 0; row < rows; ++row) {
        leaf_of_row[row] = leaves[row * trees + index];
        if (u32(leaf_of_row[row]) >= sums.size()) {
          fail("tree ", index, " has no leaf ", leaf_of_row[row]);
        }
        LeafSums& leaf = sums[leaf_of_row[row]];
        leaf.gradient += gradients[output * rows + row];
        leaf.hessian += hessians[output * rows + row];
        ++leaf.rows;
      }
      refit_tree(parameters_, sums, tree);
      if (tree.is_linear()) {
        const Array<i32> on_device = queue_->upload(leaf_of_row);
        refit_linear_leaves(*queue_, linear_inputs(output, on_device.as<u32>(), {}),
                            parameters_.refit_decay_rate, tree);
      }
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
