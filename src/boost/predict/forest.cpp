#include "boost/predict/forest.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

#include "boost/linear/leaves.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

/// A row takes one step in each of many trees in turn, so that their loads overlap and no branch
/// depends on which way it goes.
static void run_on_cpu(CpuLaunch<TraverseTrees> launch, const u32* values, const i64* offsets,
                       const u32* indices, const u32* starts, const ForestNode* nodes,
                       const u32* words, const Real* leaf_values, Real* scores, i32* leaves) {
  constexpr u32 batch = 64;
  const TraverseTrees::Params p = launch.params;
  const u32 trees = p.rounds * p.outputs;
  const auto traverse = [&](u32 row, u32 first, u32 count) {
    std::array<i32, batch> at{};
    std::array<u32, batch> active;
    std::iota(active.begin(), active.end(), 0U);
    while (count > 0) {
      for (const u32 k : std::span(active).first(std::exchange(count, 0))) {
        const ForestNode& node = nodes[starts[first + k] + u32(at[k])];
        const Real x = feature_value(p.shape, values, offsets, indices, row, node.feature);
        at[k] = node.left ^ ((node.left ^ node.right) & -i32(goes_right(node, words, x)));
        active[count] = k;
        count += u32(at[k] >= 0);
      }
    }
    return at;
  };
  launch.thread_pool.ranges(p.count, 32, [&](u64 begin, u64 end) {
    for (u64 row = begin; row < end; ++row) {
      if (p.stop_every != 0 || p.wants_leaves != 0) {
        TraverseTrees::item(row, p, values, offsets, indices, starts, nodes, words, leaf_values,
                            scores, leaves);
        continue;
      }
      Real* sums = scores + row * p.outputs;
      std::fill_n(sums, p.outputs, real(0));
      for (u32 first = 0, output = 0; first < trees; first += batch) {
        const u32 count = std::min(batch, trees - first);
        const auto ends = traverse(u32(row), first, count);
        for (u32 k = 0; k < count; ++k) {
          sums[output] = sums[output] + leaf_values[starts[first + k] + first + k + u32(~ends[k])];
          output = output + 1 == p.outputs ? 0 : output + 1;
        }
      }
    }
  });
}

namespace {

/// `first_word` is where the split's set of categories lies.
ForestNode node_of(const Tree::Split& split, u64 first_word) {
  ForestNode node{bits_of(split.threshold), u32(split.feature), 0, split.left, split.right};
  if (!split.categories.empty()) {
    node.test = first_word << 32 | split.categories.size();
    node.flags = node_categorical;
    return node;
  }
  // Where nothing is missing, NaN counts as zero.
  if (split.missing == missing_none ? 0 > split.threshold : !split.default_left) {
    node.flags |= node_nan_right;
  }
  if (split.missing == missing_zero) node.flags |= node_zero_like_nan;
  return node;
}

}  // namespace

std::span<const Tree::Split> laid_out_splits(const Tree& tree) {
  static const Tree::Split to_only_leaf{.left = ~0, .right = ~0};
  return tree.splits.empty() ? std::span(&to_only_leaf, 1) : tree.splits;
}

void traverse_on_host(std::span<const Tree> trees, u32 outputs, const MatrixChunk& rows,
                      ForestOutputs results) {
  Real* scores = host_address(results.scores);
  std::fill_n(scores, results.scores.size(), real(0));
  for (std::size_t i = 0; i < trees.size(); ++i) {
    for (u32 row = 0; row < rows.shape.rows; ++row) {
      i32 at = trees[i].splits.empty() ? ~0 : 0;
      while (at >= 0) {
        const Tree::Split& split = trees[i].splits[at];
        const Real x =
            feature_value(rows.shape, host_address(rows.values), host_address(rows.offsets),
                          host_address(rows.indices), row, split.feature);
        at = goes_right(node_of(split, 0), split.categories.data(), x) ? split.right : split.left;
      }
      if (results.scores.empty()) {
        host_address(results.leaves)[row * trees.size() + i] = ~at;
      } else {
        scores[u64{row} * outputs + i % outputs].value +=
            trees[i].is_linear() ? output_on_host(trees[i], ~at, rows, row)
                                 : trees[i].leaves[~at].value;
      }
    }
  }
}

Forest::Forest(Queue& queue, std::span<const Tree> trees, u32 outputs)
    : outputs(outputs), rounds(u32(trees.size() / outputs)) {
  std::vector<u32> all_starts{0};
  std::vector<ForestNode> all_nodes;
  std::vector<u32> all_words;
  std::vector<Real> values;
  for (const Tree& tree : trees) {
    for (const Tree::Split& split : laid_out_splits(tree)) {
      all_nodes.push_back(node_of(split, all_words.size()));
      all_words.insert(all_words.end(), split.categories.begin(), split.categories.end());
    }
    for (const Tree::Leaf& leaf : tree.leaves) values.push_back(real(leaf.value));
    values.resize(all_nodes.size() + all_starts.size());
    all_starts.push_back(u32(all_nodes.size()));
  }
  if (std::max(values.size(), all_words.size()) > UINT32_MAX) {
    fail("the model has ", values.size(), " leaves; the limit for prediction is ", UINT32_MAX);
  }
  starts = queue.upload(all_starts);
  nodes = queue.upload(all_nodes);
  words = queue.upload(all_words);
  leaf_values = queue.upload(values);
}

u64 Forest::row_steps() const {
  const u64 trees = u64{rounds} * outputs;
  return trees * std::bit_width(nodes.size() / (trees + 1));
}

Cost Forest::cost_of_traversal(u32 rows) const {
  return {.operations = 100 * double(rows) * double(row_steps()),
          .real_operations = double(rows) * rounds * outputs};
}

void Forest::traverse(Queue& queue, const MatrixChunk& rows, ForestOutputs results,
                      EarlyStop stop) const {
  const bool wants_leaves = results.scores.empty();
  launch<TraverseTrees>(queue, cost_of_traversal(rows.shape.rows),
                        {rows.shape.rows, rows.shape, real(stop.margin),
                         wants_leaves ? 0 : stop.every, rounds, outputs, u32(wants_leaves)},
                        rows.values, rows.offsets, rows.indices, starts, nodes, words, leaf_values,
                        results.scores, results.leaves);
}

}  // namespace tanglewood::boost
