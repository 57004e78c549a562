#include "boost/learner/partition/leaves.h"

#include <algorithm>
#include <bit>

#include "boost/learner/learner.h"
#include "boost/learner/partition/routing.h"
#include "kernel/fill.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

static void run_on_cpu(CpuLaunch<LabelPlots> launch, const Plot* plots, const u32* order,
                       u32* leaves) {
  const LabelPlots::Params p = launch.params;
  launch.thread_pool.ranges(p.count, 16384, [&](std::size_t begin, std::size_t end) {
    for (u32 plot = plot_at(u32(begin), plots, p.plots); begin < end; ++plot) {
      const std::size_t stop =
          plot + 1 < p.plots ? std::min<std::size_t>(end, plots[plot + 1].begin) : end;
      const u32* rows = order + plots[plot].parity * p.half_order;
      const u32 leaf = plots[plot].leaf;
      for (; begin < stop; ++begin) {
        __builtin_prefetch(leaves + rows[std::min(begin + 32, stop - 1)], 1);
        leaves[rows[begin]] = leaf;
      }
    }
  });
}

namespace {

Rule rule_of(const Layout& layout, const Tree::Split& split, std::vector<u32>& words) {
  const auto place =
      std::ranges::lower_bound(layout.places, u32(split.feature), {}, &Layout::Place::feature);
  if (place == layout.places.end() || place->feature != u32(split.feature)) {
    fail("a tree splits on feature ", split.feature, ", which has no bins in this data set");
  }
  const FeatureBins& bins = layout.features[place->feature];
  if (!bins.categorical) {
    const auto bound = std::ranges::lower_bound(bins.bounds, split.threshold);
    return numerical_rule(layout, *place, u32(bound - bins.bounds.begin()), split.default_left);
  }
  std::vector<u32> left_bins;
  for (u32 bin = 1; bin < bins.count; ++bin) {
    const u32 category = bins.categories[bin];
    if (category / 32 < split.categories.size() && has_bit(split.categories.data(), 0, category)) {
      left_bins.push_back(bin);
    }
  }
  return categorical_rule(layout, *place, left_bins, words);
}

}  // namespace

void label_plots(Queue& queue, std::span<const Plot> plots, u32 count, Span<const u32> order,
                 Span<u32> leaves) {
  launch<LabelPlots>(queue, {count, order.size() / 2, u32(plots.size()), 0}, queue.upload(plots),
                     order, leaves);
}

void label_rows(Queue& queue, const BinnedTable& table, const Tree& tree, Span<const u32> rows,
                Span<u32> leaves) {
  if (tree.splits.empty()) return fill_zero(queue, leaves);
  std::vector<u32> words;
  std::vector<Branch> branches;
  branches.reserve(tree.splits.size());
  for (const Tree::Split& split : tree.splits) {
    branches.push_back({rule_of(*table.layout, split, words), {split.left, split.right}});
  }
  const u64 count = rows.empty() ? table.rows : rows.size();
  const Cost cost{.bytes = 64 * double(count * std::bit_width(tree.leaves.size()))};
  launch<LabelRows>(queue, cost, {count, table.rows, !rows.empty()}, rows, queue.upload(branches),
                    queue.upload(words), table.codes, table.entry_offsets, table.entries, leaves);
}

void add_leaf_values(Queue& queue, const Tree& tree, Span<const u32> leaves, Span<Real> scores) {
  std::vector<Real> values(tree.leaves.size());
  std::ranges::transform(tree.leaves, values.begin(),
                         [](const Tree::Leaf& leaf) { return real(leaf.value); });
  launch<AddLeafValues>(queue, {leaves.size()}, leaves, queue.upload(values), scores);
}

void add_to_scores(Queue& queue, const BinnedTable& table, const Tree& tree, Span<Real> scores) {
  const auto leaves = queue.allocate<u32>(table.rows);
  label_rows(queue, table, tree, {}, leaves);
  add_leaf_values(queue, tree, leaves, scores);
}

}  // namespace tanglewood::boost
