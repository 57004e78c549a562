#include "boost/learner/partition/leaves.h"

#include <algorithm>
#include <bit>

#include "boost/learner/partition/paged.h"
#include "boost/learner/partition/routing.h"
#include "kernel/fill.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

namespace {

BinPredicate predicate_of(const Layout& layout, const Tree::Split& split,
                          std::vector<u32>& bitsets) {
  const auto used = std::ranges::lower_bound(layout.used_features, u32(split.feature), {},
                                             &Layout::UsedFeature::feature);
  if (used == layout.used_features.end() || used->feature != u32(split.feature)) {
    fail("a tree splits on feature ", split.feature, ", which has no bins in this data set");
  }
  const FeatureBins& bins = layout.features[used->feature];
  if (!bins.categorical) {
    const auto bound = std::ranges::lower_bound(bins.bounds, split.threshold);
    return numerical_predicate(layout, *used, u32(bound - bins.bounds.begin()), split.default_left);
  }
  std::vector<u32> left_bins;
  for (u32 bin = 1; bin < bins.count; ++bin) {
    const u32 category = bins.categories[bin];
    if (category / 32 < split.categories.size() && has_bit(split.categories.data(), 0, category)) {
      left_bins.push_back(bin);
    }
  }
  return categorical_predicate(layout, *used, left_bins, bitsets);
}

}  // namespace

void assign_row_leaves(Queue& queue, const BinnedTable& table, const Tree& tree,
                       Span<const u32> rows, Span<u32> leaves) {
  if (tree.splits.empty()) return fill_zero(queue, leaves);
  std::vector<u32> bitsets;
  std::vector<BinnedSplit> splits;
  splits.reserve(tree.splits.size());
  for (const Tree::Split& split : tree.splits) {
    splits.push_back({predicate_of(*table.layout, split, bitsets), {split.left, split.right}});
  }
  if (table.is_paged()) {
    return assign_paged_leaves(queue, table, std::move(splits), queue.upload(bitsets), leaves);
  }
  const u64 count = rows.empty() ? table.rows : rows.size();
  const Cost cost{.bytes = 64 * double(count * std::bit_width(tree.leaves.size()))};
  launch<AssignRowLeaves>(queue, cost, {count, table.rows, !rows.empty()}, rows,
                          queue.upload(splits), queue.upload(bitsets), table.codes,
                          table.entry_offsets, table.entries, leaves);
}

void add_leaf_values(Queue& queue, const Tree& tree, Span<const u32> leaves, Span<Real> scores) {
  std::vector<Real> values(tree.leaves.size());
  std::ranges::transform(tree.leaves, values.begin(),
                         [](const Tree::Leaf& leaf) { return real(leaf.value); });
  launch<AddLeafValues>(queue, {leaves.size(), real(1), real(-1)}, leaves, queue.upload(values),
                        scores);
}

void add_shrunk_values(Queue& queue, Span<const Real> values, double factor, Span<const u32> leaves,
                       Span<Real> scores) {
  launch<AddLeafValues>(queue, {leaves.size(), real(factor), zero_threshold()}, leaves, values,
                        scores);
}

}  // namespace tanglewood::boost
