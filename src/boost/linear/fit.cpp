#include "boost/linear/fit.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "boost/linear/fit.kernel.h"
#include "boost/linear/solve.h"
#include "kernel/fill.h"
#include "kernel/sort.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

/// A task takes the blocks that begin in its range. It gathers a block's rows first, so that their
/// loads overlap, and reads each once for all its sums.
static void run_on_cpu(CpuLaunch<SumLeafBlocks> launch, const u32* values, const i64* offsets,
                       const u32* indices, const LeafSystem* systems, const u32* features,
                       const u32* rows, const f32* gradients, const f32* hessians, Real* partials) {
  const SumLeafBlocks::Params p = launch.params;
  const auto sum_block = [&](const LeafBlock& block, std::vector<double>& gathered, Real* sums) {
    const u32 n = block.features + 1;
    gathered.resize(u64{block.end_row - block.first_row} * (n + 2));
    double* to = gathered.data();
    for (u32 at = block.first_row; at < block.end_row; ++at) {
      const u32 row = rows[at];
      const u32 ahead = rows[std::min(at + 16, block.end_row - 1)];
      for (const u32 feature : std::span(features + block.first_feature, block.features)) {
        if (p.shape.is_sparse == 0)
          __builtin_prefetch(values + dense_position(p.shape, ahead, feature));
        *to++ = value_at(p.shape, values, offsets, indices, row, feature).value;
      }
      *to++ = 1;
      *to++ = gradients[row];
      *to++ = hessians[row];
    }
    std::fill_n(sums, sums_of_system(n), real(0));
    for (const double* x = gathered.data(); x < to; x += n + 2) {
      Real* sum = sums;
      for (u32 i = 0; i < n; ++i) {
        const double weighted = x[n + 1] * x[i];
        for (u32 j = i; j < n; ++j) (sum++)->value += weighted * x[j];
        (sum++)->value += x[n] * x[i];
      }
    }
  };
  launch.thread_pool.ranges(p.count, 128, [&](u64 at, u64 end) {
    std::vector<double> gathered;
    while (at < end) {
      const LeafBlock block = block_with(systems, p.leaves, at);
      if (block.sum == 0) sum_block(block, gathered, partials + at);
      at += sums_of_system(block.features + 1) - block.sum;
    }
  });
}

namespace {

/// The normal equations of all leaves, on the host.
struct Equations {
  std::vector<LeafSystem> systems;
  std::vector<double> sums;
  std::vector<u32> stray_values;
  bool has_nan = false;

  [[nodiscard]] u32 features(std::size_t leaf) const {
    return systems[leaf + 1].first_feature - systems[leaf].first_feature;
  }

  /// As in LightGBM, a tree that splits on a feature with NaN counts values in place of rows.
  [[nodiscard]] bool has_enough_rows(std::size_t leaf) const {
    const u64 rows = systems[leaf + 1].first_row - systems[leaf].first_row;
    return (has_nan ? rows * features(leaf) + stray_values[leaf] : rows) > features(leaf);
  }

  /// The coefficients and then the constant, or nothing unless all are finite.
  [[nodiscard]] std::vector<double> solution(std::size_t leaf, double lambda) const {
    const std::size_t n = features(leaf) + 1;
    std::vector<double> system(n * (n + 1));
    const double* sum = &sums[systems[leaf].first_sum];
    for (std::size_t i = 0; i < n; ++i) {
      for (std::size_t j = i; j < n; ++j)
        system[i * (n + 1) + j] = system[j * (n + 1) + i] = *sum++;
      system[i * (n + 1) + n] = -*sum++;
      if (i + 1 < n) system[i * (n + 1) + i] += lambda;
    }
    const auto is_finite = [](double x) { return std::isfinite(x); };
    if (!std::ranges::all_of(system, is_finite)) return {};
    std::vector<double> solved = solve(std::move(system), n);
    if (!std::ranges::all_of(solved, is_finite)) solved.clear();
    return solved;
  }
};

/// For the features that the tree's terms name.
Equations sum_equations(Queue& queue, const LinearInputs& inputs, const Tree& tree) {
  const MatrixChunk& raw = inputs.raw.rows;
  const u32 rows = raw.shape.rows;
  const auto leaves = u32(tree.leaves.size());
  std::vector<u32> feature_starts{0};
  std::vector<u32> all_features;
  for (const LinearModel& model : tree.linear) {
    for (const LinearModel::Term& term : model.terms) all_features.push_back(term.feature);
    feature_starts.push_back(u32(all_features.size()));
  }
  const Array<u32> features = queue.upload(all_features);
  Equations equations;
  equations.has_nan = std::ranges::any_of(tree.splits, [&](const Tree::Split& split) {
    return split.categories.empty() && inputs.raw.has_nan[split.feature];
  });

  const Array<u32> keys = queue.allocate<u32>(rows);
  const Array<u32> stray_values = zeros<u32>(queue, leaves);
  const double lookups = double(rows) * (1 + double(all_features.size()) / leaves);
  launch<KeyFittedRows>(queue, Cost{.operations = 100 * lookups},
                        {rows, raw.shape, leaves, !inputs.bag.rows.empty(), equations.has_nan, 0},
                        raw.values, raw.offsets, raw.indices, inputs.bag.rows, inputs.bag.size,
                        inputs.leaves_of_rows, queue.upload(feature_starts), features, keys,
                        stray_values.as<Atomic>());
  const SortedPairs sorted = sort_pairs(queue, keys, {}, leaves + 1);
  const Array<u32> device_starts = queue.allocate<u32>(leaves + 1);
  launch<FindLeafStarts>(queue, {device_starts.size(), rows}, sorted.keys, device_starts);
  std::vector<u32> starts(leaves + 1);
  equations.stray_values.resize(leaves);
  queue.read_all(std::array{Readback(device_starts, starts.data()),
                            Readback(stray_values, equations.stray_values.data())});

  LeafSystem end{};
  for (u32 leaf = 0; leaf < leaves; ++leaf) {
    equations.systems.push_back(end);
    const u64 sums = sums_of_system(u32(tree.linear[leaf].terms.size()) + 1);
    const u64 blocks = divide_up<u64>(starts[leaf + 1] - starts[leaf], linear_block_rows);
    end = {end.first_partial + blocks * sums, end.first_sum + sums, starts[leaf + 1],
           feature_starts[leaf + 1]};
  }
  equations.systems.push_back(end);
  const Array<LeafSystem> systems = queue.upload(equations.systems);
  const Array<Real> partials = queue.allocate<Real>(end.first_partial);
  const Array<Real> sums = queue.allocate<Real>(end.first_sum);
  const double terms = double(partials.size()) * double(linear_block_rows);
  launch<SumLeafBlocks>(queue, Cost{.operations = 100 * terms, .real_operations = 3 * terms},
                        {partials.size(), raw.shape, leaves, 0}, raw.values, raw.offsets,
                        raw.indices, systems, features, sorted.values, inputs.gradients,
                        inputs.hessians, partials);
  launch<MergeLeafBlocks>(queue, Cost{.real_operations = double(partials.size())},
                          {sums.size(), leaves, 0}, systems, partials, sums);
  equations.sums = queue.download(sums.as<double>());
  return equations;
}

/// Gives each leaf a term for each numerical feature of its path, in rising order.
void add_path_terms(Tree& tree) {
  std::vector<std::vector<u32>> paths(tree.splits.size());
  for (std::size_t i = 0; i < tree.splits.size(); ++i) {
    const Tree::Split& split = tree.splits[i];
    std::vector<u32> path = std::move(paths[i]);
    const auto place = std::ranges::lower_bound(path, u32(split.feature));
    if (split.categories.empty() && (place == path.end() || *place != u32(split.feature))) {
      path.insert(place, split.feature);
    }
    for (const i32 child : {split.left, split.right}) {
      if (child >= 0) {
        paths[child] = path;
      } else {
        for (const u32 feature : path) tree.linear[~child].terms.push_back({feature, 0});
      }
    }
  }
}

}  // namespace

void make_linear(Tree& tree) {
  tree.linear.clear();
  for (const Tree::Leaf& leaf : tree.leaves) tree.linear.push_back({leaf.value});
}

void fit_linear_leaves(Queue& queue, const LinearInputs& inputs, Tree& tree) {
  make_linear(tree);
  add_path_terms(tree);
  const Equations equations = sum_equations(queue, inputs, tree);
  for (std::size_t leaf = 0; leaf < tree.leaves.size(); ++leaf) {
    LinearModel& model = tree.linear[leaf];
    std::vector<double> fit;
    if (equations.has_enough_rows(leaf)) fit = equations.solution(leaf, inputs.lambda);
    if (!fit.empty()) {
      for (std::size_t i = 0; i < model.terms.size(); ++i) model.terms[i].coefficient = fit[i];
      model.constant = fit.back();
    }
    std::erase_if(model.terms, [](const LinearModel::Term& term) {
      return std::abs(term.coefficient) <= zero_threshold().value;
    });
  }
}

void refit_linear_leaves(Queue& queue, const LinearInputs& inputs, double decay_rate, Tree& tree) {
  const Equations equations = sum_equations(queue, inputs, tree);
  const auto blend = [&](double& old, double fresh) {
    old = decay_rate * old + (1 - decay_rate) * fresh * tree.shrinkage;
  };
  for (std::size_t leaf = 0; leaf < tree.leaves.size(); ++leaf) {
    LinearModel& model = tree.linear[leaf];
    if (!equations.has_enough_rows(leaf)) {
      blend(model.constant, tree.leaves[leaf].value);
      for (LinearModel::Term& term : model.terms) term.coefficient = 0;
    } else if (const auto fit = equations.solution(leaf, inputs.lambda); !fit.empty()) {
      for (std::size_t i = 0; i < model.terms.size(); ++i)
        blend(model.terms[i].coefficient, fit[i]);
      blend(model.constant, fit.back());
    }
  }
}

}  // namespace tanglewood::boost
