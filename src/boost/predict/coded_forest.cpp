#include "boost/predict/coded_forest.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>

namespace tanglewood::boost {
namespace {

using Bounds = std::vector<double>;

/// A split, and the index of its `CodedSplit`.
struct SplitRef {
  const Tree::Split* split;
  std::size_t index;
};

Bounds categories_of(const Tree::Split& split) {
  Bounds categories;
  for (u64 word = 0; word < split.categories.size(); ++word) {
    for (u32 bits = split.categories[word]; bits != 0; bits &= bits - 1) {
      categories.push_back(double(word * 32 + std::countr_zero(bits)));
    }
  }
  return categories;
}

/// Makes the feature coders, and fills in the tests of the coded splits.
struct CodedForestBuilder {
  /// Makes one coder for these splits.
  void add_coder(u32 kind, const Bounds& own, std::span<const SplitRef> refs) {
    const auto rank = [&](double x) { return u32(std::ranges::lower_bound(own, x) - own.begin()); };
    for (const auto& [split, index] : refs) {
      CodedSplit& coded = coded_splits[index];
      coded.coder = u16(coders.size());
      if (kind != coder_categorical) {
        coded.bias = u8(split->default_left);
        coded.threshold = u8(rank(split->threshold) + coded.bias);
        continue;
      }
      coded.bias = categorical_bias;
      sets.resize(coded_splits.size() * category_set_words);
      for (const double category : categories_of(*split)) {
        sets[index * category_set_words + rank(category) / 32] |= 1U << rank(category) % 32;
      }
    }
    const std::size_t span = std::bit_ceil(own.size() + 1);
    coders.push_back({u32(refs.front().split->feature), kind, u32(bounds.size()), u32(span / 2)});
    for (const double bound : own) bounds.push_back(real(bound));
    bounds.resize(coders.back().first_bound + span, real_infinity());
  }

  void add_numerical(u32 kind, std::span<SplitRef> refs) {
    std::ranges::sort(refs, {}, [](const SplitRef& ref) { return ref.split->threshold; });
    while (!refs.empty()) {
      Bounds own;
      std::size_t count = 0;
      for (; count < refs.size(); ++count) {
        const double threshold = refs[count].split->threshold;
        if (!own.empty() && own.back() == threshold) continue;
        if (own.size() == max_bounds) break;
        own.push_back(threshold);
      }
      add_coder(kind, own, refs.first(count));
      refs = refs.subspan(count);
    }
  }

  bool add_categorical(std::span<const SplitRef> refs) {
    while (!refs.empty()) {
      Bounds own;
      std::size_t count = 0;
      for (; count < refs.size(); ++count) {
        Bounds wider;
        std::ranges::set_union(own, categories_of(*refs[count].split), std::back_inserter(wider));
        if (wider.size() > max_bounds) break;
        own = std::move(wider);
      }
      if (count == 0) return false;
      add_coder(coder_categorical, own, refs.first(count));
      refs = refs.subspan(count);
    }
    return true;
  }

  std::vector<FeatureCoder> coders;
  std::vector<Real> bounds;
  std::vector<CodedSplit> coded_splits;
  std::vector<u32> sets;
};

void append_sweep_steps(const Tree& tree, std::vector<u16>& sweep_steps) {
  const std::size_t start = sweep_steps.size();
  sweep_steps.resize(start + laid_out_splits(tree).size());
  const auto is_numerical = [](const Tree::Split& split) { return split.categories.empty(); };
  if (tree.leaves.size() > 256 || !std::ranges::all_of(tree.splits, is_numerical)) return;
  const auto first_leaf = [&](i32 child) {
    return child < 0 ? ~child : u8(sweep_steps[start + child]);
  };
  for (std::size_t i = tree.splits.size(); i-- > 0;) {
    sweep_steps[start + i] =
        u16(first_leaf(tree.splits[i].left) | first_leaf(tree.splits[i].right) << 8);
  }
}

u16 coded_child(i32 child) { return u16(child < 0 ? ~child | leaf_flag : child); }

}  // namespace

std::optional<CodedForest> CodedForest::of(Queue& queue, std::span<const Tree> trees) {
  CodedForestBuilder builder;
  std::vector<u16> sweep_steps;
  std::map<std::pair<i32, u32>, std::vector<SplitRef>> by_feature_and_kind;
  double steps = 0;
  for (const Tree& tree : trees) {
    if (tree.leaves.size() > leaf_flag) return std::nullopt;
    for (const Tree::Split& split : laid_out_splits(tree)) {
      const u32 kind = split.categories.empty() ? u32(split.missing) : u32(coder_categorical);
      by_feature_and_kind[{split.feature, kind}].push_back({&split, builder.coded_splits.size()});
      builder.coded_splits.push_back({0, 0, 0, coded_child(split.left), coded_child(split.right)});
    }
    append_sweep_steps(tree, sweep_steps);
    steps += std::log2(double(tree.leaves.size()));
  }
  for (auto& [key, refs] : by_feature_and_kind) {
    if (key.second != coder_categorical) {
      builder.add_numerical(key.second, refs);
    } else if (!builder.add_categorical(refs)) {
      return std::nullopt;
    }
  }

  // Coding a value costs about a quarter of a step on raw values, which may mispredict a branch.
  constexpr double coders_per_step = 4;
  const std::size_t max_coders = queue.capabilities().runs_cpu_loops
                                     ? std::numeric_limits<u16>::max()
                                     : TraverseRowBlock::block_bytes / TraverseRowBlock::min_rows;
  const std::size_t count = builder.coders.size();
  if (count == 0 || count > max_coders || double(count) > coders_per_step * steps)
    return std::nullopt;
  return CodedForest{queue.upload(builder.coders), queue.upload(builder.bounds),
                     queue.upload(builder.coded_splits), queue.upload(builder.sets),
                     queue.upload(sweep_steps)};
}

void CodedForest::traverse(Queue& queue, const Forest& forest, const MatrixChunk& rows,
                           ForestOutputs results) const {
  const u32 row_bytes = divide_up<u32>(u32(coders.size()), 4) * 4;
  // A small batch takes smaller blocks, so that it still fills the device.
  const u32 unit_rows =
      std::max<u32>(rows.shape.rows / (4 * queue.capabilities().compute_units), warp_size);
  const u32 block_rows =
      std::bit_floor(std::clamp<u32>(std::min(TraverseRowBlock::block_bytes / row_bytes, unit_rows),
                                     TraverseRowBlock::min_rows, TraverseRowBlock::group_size));
  launch<TraverseRowBlock>(
      queue, forest.cost_of_traversal(rows.shape.rows), divide_up(rows.shape.rows, block_rows),
      {rows.shape, block_rows, u32(coders.size()), forest.rounds, forest.outputs,
       u32(results.scores.empty()), 0},
      rows.values, rows.offsets, rows.indices, coders, bounds, forest.starts, coded_splits, sets,
      sweep_steps, forest.leaf_values, results.scores, results.leaves);
}

}  // namespace tanglewood::boost
