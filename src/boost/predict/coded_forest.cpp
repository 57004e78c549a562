#include "boost/predict/coded_forest.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>

namespace tanglewood::boost {
namespace {

using Bounds = std::vector<double>;

/// A split, and the index of its fork.
struct Question {
  const Tree::Split* split;
  std::size_t fork;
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

/// Makes the probes, and fills in the tests of the forks.
struct Coder {
  /// Gives the questions a probe of their own.
  void add_probe(u32 kind, const Bounds& own, std::span<const Question> questions) {
    const auto rank = [&](double x) { return u32(std::ranges::lower_bound(own, x) - own.begin()); };
    for (const auto& [split, index] : questions) {
      Fork& fork = forks[index];
      fork.probe = u16(probes.size());
      if (kind != probe_categorical) {
        fork.bias = u8(split->default_left);
        fork.limit = u8(rank(split->threshold) + fork.bias);
        continue;
      }
      fork.bias = fork_categorical;
      sets.resize(forks.size() * fork_set_words);
      for (const double category : categories_of(*split)) {
        sets[index * fork_set_words + rank(category) / 32] |= 1U << rank(category) % 32;
      }
    }
    const std::size_t span = std::bit_ceil(own.size() + 1);
    probes.push_back(
        {u32(questions.front().split->feature), kind, u32(bounds.size()), u32(span / 2)});
    for (const double bound : own) bounds.push_back(real(bound));
    bounds.resize(probes.back().first_bound + span, real_infinity());
  }

  void add_numerical(u32 kind, std::span<Question> questions) {
    std::ranges::sort(questions, {}, [](const Question& some) { return some.split->threshold; });
    while (!questions.empty()) {
      Bounds own;
      std::size_t count = 0;
      for (; count < questions.size(); ++count) {
        const double threshold = questions[count].split->threshold;
        if (!own.empty() && own.back() == threshold) continue;
        if (own.size() == most_bounds) break;
        own.push_back(threshold);
      }
      add_probe(kind, own, questions.first(count));
      questions = questions.subspan(count);
    }
  }

  bool add_categorical(std::span<const Question> questions) {
    while (!questions.empty()) {
      Bounds own;
      std::size_t count = 0;
      for (; count < questions.size(); ++count) {
        Bounds wider;
        std::ranges::set_union(own, categories_of(*questions[count].split),
                               std::back_inserter(wider));
        if (wider.size() > most_bounds) break;
        own = std::move(wider);
      }
      if (count == 0) return false;
      add_probe(probe_categorical, own, questions.first(count));
      questions = questions.subspan(count);
    }
    return true;
  }

  std::vector<Probe> probes;
  std::vector<Real> bounds;
  std::vector<Fork> forks;
  std::vector<u32> sets;
};

void append_moves(const Tree& tree, std::vector<u16>& moves) {
  const std::size_t start = moves.size();
  moves.resize(start + laid_out_splits(tree).size());
  const auto is_numerical = [](const Tree::Split& split) { return split.categories.empty(); };
  if (tree.leaves.size() > 256 || !std::ranges::all_of(tree.splits, is_numerical)) return;
  const auto first_leaf = [&](i32 child) { return child < 0 ? ~child : u8(moves[start + child]); };
  for (std::size_t i = tree.splits.size(); i-- > 0;) {
    moves[start + i] = u16(first_leaf(tree.splits[i].left) | first_leaf(tree.splits[i].right) << 8);
  }
}

u16 fork_child(i32 child) { return u16(child < 0 ? ~child | fork_leaf : child); }

}  // namespace

std::optional<CodedForest> CodedForest::of(Queue& queue, std::span<const Tree> trees) {
  Coder coder;
  std::vector<u16> moves;
  std::map<std::pair<i32, u32>, std::vector<Question>> by_feature_and_kind;
  double steps = 0;
  for (const Tree& tree : trees) {
    if (tree.leaves.size() > fork_leaf) return std::nullopt;
    for (const Tree::Split& split : laid_out_splits(tree)) {
      const u32 kind = split.categories.empty() ? u32(split.missing) : u32(probe_categorical);
      by_feature_and_kind[{split.feature, kind}].push_back({&split, coder.forks.size()});
      coder.forks.push_back({0, 0, 0, fork_child(split.left), fork_child(split.right)});
    }
    append_moves(tree, moves);
    steps += std::log2(double(tree.leaves.size()));
  }
  for (auto& [key, questions] : by_feature_and_kind) {
    if (key.second != probe_categorical) {
      coder.add_numerical(key.second, questions);
    } else if (!coder.add_categorical(questions)) {
      return std::nullopt;
    }
  }

  // Coding a value costs about a quarter of a step on raw values, which has a branch to miss.
  constexpr double probes_per_step = 4;
  const std::size_t room = queue.capabilities().runs_cpu_loops
                               ? std::numeric_limits<u16>::max()
                               : WalkTile::tile_bytes / WalkTile::fewest_rows;
  const std::size_t count = coder.probes.size();
  if (count == 0 || count > room || double(count) > probes_per_step * steps) return std::nullopt;
  return CodedForest{queue.upload(coder.probes), queue.upload(coder.bounds),
                     queue.upload(coder.forks), queue.upload(coder.sets), queue.upload(moves)};
}

void CodedForest::walk(Queue& queue, const Forest& forest, const MatrixChunk& rows,
                       Answers answers) const {
  const u32 row_bytes = divide_up<u32>(u32(probes.size()), 4) * 4;
  // A small batch takes narrower tiles, so that it still fills the device.
  const u32 share =
      std::max<u32>(rows.shape.rows / (4 * queue.capabilities().compute_units), warp_size);
  const u32 tile_rows =
      std::bit_floor(std::clamp<u32>(std::min(WalkTile::tile_bytes / row_bytes, share),
                                     WalkTile::fewest_rows, WalkTile::group_size));
  launch<WalkTile>(queue, forest.cost_of_walk(rows.shape.rows),
                   divide_up(rows.shape.rows, tile_rows),
                   {rows.shape, tile_rows, u32(probes.size()), forest.rounds, forest.outputs,
                    u32(answers.scores.empty()), 0},
                   rows.values, rows.offsets, rows.indices, probes, bounds, forest.starts, forks,
                   sets, moves, forest.leaf_values, answers.scores, answers.leaves);
}

}  // namespace tanglewood::boost
