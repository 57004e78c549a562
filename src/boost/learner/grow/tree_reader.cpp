#include "boost/learner/grow/tree_reader.h"

#include <algorithm>

#include "boost/learner/partition/routing.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

static void run_on_cpu(CpuLaunch<AssignBagLeaves> launch, const TreeProgress* progress,
                       const Node* nodes, const u32* row_index, u32* all_leaves) {
  const AssignBagLeaves::Params p = launch.params;
  for (u32 tree = 0; tree < p.trees; ++tree) {
    if (progress[tree].status != tree_finished) continue;
    const std::size_t first = std::size_t{tree} * p.rows;
    u32* leaves = all_leaves + 2 * first;
    launch.thread_pool.ranges(progress[tree].bagged, 16384, [&](std::size_t at, std::size_t end) {
      while (at < end) {
        const LeafSegment segment = segment_at(u32(at), tree, p.trees, nodes);
        const u32* rows = row_index + segment.depth % 2 * p.half_size + first;
        for (const std::size_t stop = std::min<std::size_t>(end, segment.end); at < stop; ++at) {
          __builtin_prefetch(leaves + rows[std::min(at + 32, stop - 1)], 1);
          leaves[rows[at]] = segment.leaf;
        }
      }
    });
  }
}

TreeReader::TreeReader(const WaveExecutor& executor)
    : executor_(executor),
      max_leaves_(executor.limits().leaves),
      max_left_categories_(executor.split_finder().params().max_left_categories),
      splits_read_(std::min(max_leaves_ - 1, 1024U)) {
  Queue& queue = executor.queue();
  const u64 splits = u64{executor.max_trees()} * (max_leaves_ - 1);
  device_results_ =
      queue.allocate<u8>(executor.max_trees() * sizeof(TreeProgress) + splits * sizeof(GrownSplit));
  device_left_bins_ = queue.allocate<u32>(splits * max_left_categories_);
  leaf_values_ = queue.allocate<Real>(u64{executor.max_trees()} * max_leaves_);
}

void TreeReader::queue_listing(const DeviceNodes& nodes, u32 trees) {
  trees_ = trees;
  is_read_ = false;
  Queue& queue = executor_.queue();
  const std::size_t head = trees * sizeof(TreeProgress);
  launch<ListSplits>(queue, {nodes.nodes.size(), trees, max_leaves_, max_left_categories_, 0},
                     nodes.progress, nodes.nodes, nodes.left_bins,
                     device_results_.subspan(0, head).as<TreeProgress>(),
                     device_results_.subspan(head, device_results_.size() - head).as<GrownSplit>(),
                     device_left_bins_, leaf_values_);
  const u32 rows = executor_.table().rows;
  const Span<u32> row_index = executor_.row_index();
  launch<AssignBagLeaves>(queue, {u64{trees} * rows, row_index.size() / 2, trees, rows},
                          nodes.progress, nodes.nodes, row_index, executor_.row_scratch());
}

void TreeReader::read(std::span<const Readback> also) {
  std::vector<Readback> copies(also.begin(), also.end());
  if (!is_read_) {
    const std::size_t splits = std::size_t{trees_} * splits_read_;
    const std::size_t bytes = trees_ * sizeof(TreeProgress) + splits * sizeof(GrownSplit);
    results_.resize(bytes / sizeof(HistogramBin));
    left_bins_.resize(splits * max_left_categories_);
    copies.emplace_back(device_results_.subspan(0, bytes).as<HistogramBin>(), results_.data());
    copies.emplace_back(device_left_bins_.subspan(0, left_bins_.size()), left_bins_.data());
  }
  executor_.queue().read_all(copies);
  is_read_ = true;
}

std::span<const TreeProgress> TreeReader::progress() const {
  return {reinterpret_cast<const TreeProgress*>(results_.data()), trees_};
}

Span<Real> TreeReader::leaf_values(u32 tree) const {
  return leaf_values_.subspan(u64{tree} * max_leaves_, max_leaves_);
}

const GrownSplit& TreeReader::split_at(u32 tree, u32 split) const {
  return reinterpret_cast<const GrownSplit*>(progress().data() +
                                             trees_)[u64{split} * trees_ + tree];
}

Tree::Split TreeReader::split_of(u32 tree, u32 index) const {
  const GrownSplit& grown = split_at(tree, index);
  const Layout& layout = *executor_.table().layout;
  const u32 feature = layout.used_features[grown.feature].feature;
  const FeatureBins& bins = layout.features[feature];
  Tree::Split split{
      .feature = i32(feature),
      .gain = to_f32(grown.gain + executor_.split_finder().params().min_gain_to_split),
      .missing = bins.missing,
      .default_left = grown.kind == split_default_left,
      .left = grown.children[0],
      .right = grown.children[1],
      .value = grown.value.value,
      .weight = (grown.child_hessians[0] + grown.child_hessians[1]).value,
      .count = grown.rows};
  if (grown.kind < split_one_hot) {
    split.threshold = bins.bounds[grown.threshold];
    return split;
  }
  std::vector<u32> categories{grown.threshold};
  if (grown.kind != split_one_hot) {
    const u32* first = &left_bins_[(u64{index} * trees_ + tree) * max_left_categories_];
    categories.assign(first, first + grown.threshold);
  }
  for (u32& bin : categories) bin = bins.categories[bin];
  append_bitset(categories, std::ranges::max(categories) + 1, split.categories);
  return split;
}

Tree TreeReader::tree(u32 index) {
  const u32 splits = progress()[index].splits;
  if (splits > splits_read_) {
    splits_read_ = std::min(2 * splits, max_leaves_ - 1);
    is_read_ = false;
    read();
  }
  Tree tree;
  tree.splits.reserve(splits);
  tree.leaves.resize(splits + 1);
  for (u32 i = 0; i < splits; ++i) {
    tree.splits.push_back(split_of(index, i));
    const GrownSplit& grown = split_at(index, i);
    for (const u32 side : {0, 1}) {
      if (grown.children[side] >= 0) continue;
      tree.leaves[~grown.children[side]] = {
          grown.child_values[side].value, grown.child_hessians[side].value, grown.child_rows[side]};
    }
  }
  return tree;
}

}  // namespace tanglewood::boost
