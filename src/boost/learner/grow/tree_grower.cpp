#include "boost/learner/grow/tree_grower.h"

#include <algorithm>
#include <queue>

#include "boost/learner/partition/routing.h"
#include "boost/parameters.h"
#include "kernel/random.kernel.h"

namespace tanglewood::boost {

TreeGrower::TreeGrower(WaveExecutor& executor, FeatureSampler& sampler, const Layout& layout,
                       const Parameters& parameters, bool speculates_freely)
    : executor_(executor),
      sampler_(sampler),
      layout_(layout),
      max_leaves_(parameters.num_leaves),
      max_depth_(parameters.max_depth > 0 ? u32(parameters.max_depth) : ~0U),
      expected_child_splits_(speculates_freely ? 0 : 2),
      monotone_(parameters, executor.split_finder().features(), layout.total_bins, nodes_) {}

const std::vector<GrowNode>& TreeGrower::grow(const RootStats& root, u32 worker_rows, u64 key) {
  nodes_.clear();
  split_queue_.clear();
  wave_.clear();
  splits_ = 0;
  search_root(root, worker_rows, key);
  while (splits_left() > 0 && !split_queue_.empty()) {
    const std::vector<u32> stale = expand(select_wave());
    // The split has already constrained its neighbours, so it stands even if one now gains more.
    commit_expanded_splits();
    if (splits_left() > 0) search_again(stale);
    prune_split_queue();
  }
  return nodes_;
}

TreeGrower::SplitQueueEntry TreeGrower::queue_entry_of(u32 node) const {
  return {nodes_[node].best().gain.value, nodes_[node].best_split.feature, nodes_[node].leaf, node};
}

bool TreeGrower::expands_serially() const {
  return sampler_.samples_by_node() || monotone_.follows_neighbours();
}

void TreeGrower::search_root(const RootStats& root, u32 worker_rows, u64 key) {
  const NodeStats sums{root.totals.gradient, real(root.totals.hessian) * root.units.hessian, 0, 0};
  Regulariser unsmoothed = executor_.split_finder().params().regulariser;
  unsmoothed.flags &= ~u32{use_path_smooth};
  const Real value = unconstrained_output(unsmoothed, sums, real(0));
  const Bounds unbounded{-real_infinity(), real_infinity()};
  nodes_.push_back({.state = {sums.gradient, sums.hessian, value, unbounded, real(1), key, ~u64{0}},
                    .value = value,
                    .histogram = executor_.take_histogram(),
                    .leaf = 0});
  nodes_[0].best_split.worker_rows = worker_rows;

  const bool searched = may_split(root.rows, executor_.split_finder().params().min_data_in_leaf);
  const u32 mask = searched ? child_feature_mask(absent) : absent;
  Job& job = add_job(0, job_root);
  job.nodes[0] = state_for_search(0);
  job.feature_masks[0] = mask;
  std::swap(job.built_histogram, job.parent_histogram);
  const u32 features = u32(layout_.used_features.size());
  const auto tree_features = sampler_.tree_features();
  run_wave(tree_features.size() < features ? append_bitset(tree_features, features, wave_.bitsets)
                                           : absent);
  take_best_split(0, 0);
  if (nodes_[0].can_split()) split_queue_.insert(queue_entry_of(0));
}

void TreeGrower::commit_expanded_splits() {
  while (splits_left() > 0 && !split_queue_.empty()) {
    GrowNode& node = nodes_[split_queue_.begin()->node];
    if (node.children == absent) return;
    split_queue_.erase(split_queue_.begin());
    node.split = splits_++;
    nodes_[node.children].leaf = node.leaf;
    nodes_[node.children + 1].leaf = splits_;
    for (const u32 child : {node.children, node.children + 1}) {
      if (nodes_[child].can_split()) split_queue_.insert(queue_entry_of(child));
    }
  }
}

/// A leaf with as many better leaves as there are splits left will never be split.
void TreeGrower::prune_split_queue() {
  if (monotone_.follows_neighbours()) return;
  while (split_queue_.size() > splits_left()) {
    release_histograms(split_queue_.extract(std::prev(split_queue_.end())).value().node);
  }
  release_unneeded_histograms();
}

/// Nodes are split in order of the minimum gain on the path to each. One with as many ahead of it
/// as there are splits left will never be expanded, and needs no histogram.
void TreeGrower::release_unneeded_histograms() {
  std::vector<std::pair<double, u32>> known;
  for (const SplitQueueEntry& entry : split_queue_) known.emplace_back(entry.gain, entry.node);
  for (std::size_t i = 0; i < known.size(); ++i) {
    const auto [path_gain, node] = known[i];
    const u32 left = nodes_[node].children;
    if (left == absent) continue;
    for (const u32 child : {left, left + 1}) {
      if (!nodes_[child].can_split()) continue;
      known.emplace_back(std::min(path_gain, nodes_[child].best().gain.value), child);
    }
  }
  if (known.size() <= splits_left()) return;
  const auto last_split = known.begin() + (splits_left() - 1);
  std::ranges::nth_element(known, last_split, std::greater{});
  for (const auto& [path_gain, node] : std::span(last_split, known.end())) {
    if (path_gain < last_split->first && nodes_[node].children == absent) release_histograms(node);
  }
}

/// The unexpanded nodes that would be split if their children turned out no better than expected.
std::vector<u32> TreeGrower::select_wave() const {
  const std::size_t max_nodes = expands_serially() ? 1 : executor_.max_jobs();
  const auto worse = [](const SplitQueueEntry& a, const SplitQueueEntry& b) { return b < a; };
  std::priority_queue<SplitQueueEntry, std::vector<SplitQueueEntry>, decltype(worse)> descendants(
      worse);
  auto leaf = split_queue_.begin();
  std::vector<u32> chosen;
  for (u32 position = 0; position + expected_child_splits_ * chosen.size() < splits_left() &&
                         chosen.size() < max_nodes;
       ++position) {
    u32 next = absent;
    if (leaf != split_queue_.end() && (descendants.empty() || *leaf < descendants.top())) {
      next = leaf++->node;
    } else if (!descendants.empty()) {
      next = descendants.top().node;
      descendants.pop();
    } else {
      break;
    }
    const u32 left = nodes_[next].children;
    if (left == absent) {
      chosen.push_back(next);
      continue;
    }
    for (const u32 child : {left, left + 1}) {
      if (nodes_[child].can_split()) descendants.push(queue_entry_of(child));
    }
  }
  return chosen;
}

std::vector<u32> TreeGrower::expand(const std::vector<u32>& parents) {
  const Random before_draws = sampler_.random();
  std::vector<u32> stale;
  for (const u32 parent : parents) {
    add_children(parent);
    stale = monotone_.constrain_children(parent);
    const GrowNode& node = nodes_[parent];
    const bool is_last = splits_left() == 1 || node.depth + 1 >= max_depth_;
    Job& job = add_job(parent, is_last ? job_partition_only : job_expand);
    const Layout::UsedFeature& used = layout_.used_features[node.best_split.feature];
    job.predicate = node.splits_categories()
                        ? categorical_predicate(layout_, used, node.left_bins, wave_.bitsets)
                        : numerical_predicate(layout_, used, node.best().threshold,
                                              node.best().kind == split_default_left);
    job.to = executor_.row_index_offset(node.depth + 1, node.begin);
    if (is_last) continue;
    job.built_histogram = executor_.take_histogram();
    job.feature_masks[0] = child_feature_mask(parent);
    job.feature_masks[1] =
        sampler_.samples_by_node() ? child_feature_mask(parent) : job.feature_masks[0];
    for (const u32 side : {0, 1}) job.nodes[side] = state_for_search(node.children + side);
  }
  const std::vector<Job> jobs = wave_.jobs;
  run_wave();

  const SplitFinder& split_finder = executor_.split_finder();
  for (std::size_t i = 0; i < parents.size(); ++i) {
    GrowNode& parent = nodes_[parents[i]];
    const ChildCounts counts{
        {split_finder.best_split(2 * i).rows, split_finder.best_split(2 * i + 1).rows}};
    const u32 built = built_side(jobs[i].kind, counts);
    nodes_[parent.children + built].histogram = jobs[i].built_histogram;
    nodes_[parent.children + (built ^ 1)].histogram = std::exchange(parent.histogram, absent);
    nodes_[parent.children + 1].begin += split_finder.best_split(2 * i).worker_rows;
    for (const u32 side : {0, 1}) take_best_split(parent.children + side, 2 * i + side);
    // LightGBM samples no features for children that are both too small to split.
    if (!builds_histogram(jobs[i].kind, counts, split_finder.params().min_data_in_leaf)) {
      sampler_.random() = before_draws;
    }
  }
  return stale;
}

void TreeGrower::search_again(std::vector<u32> leaves) {
  const Regulariser regulariser = executor_.split_finder().params().regulariser;
  std::erase_if(leaves, [&](u32 leaf) {
    // LightGBM starts again from the sums of the old best split, and as if there were no parent.
    NodeState& state = nodes_[leaf].state;
    const NodeState old = state;
    const NodeStats left = nodes_[leaf].best().left;
    const u32 rows = nodes_[leaf].best_split.rows;
    const NodeStats right = parent_stats(state.gradient, state.hessian, rows) - left;
    state.hessian = (left.hessian - epsilon()) + (right.hessian - epsilon());
    state.output =
        unconstrained_output(regulariser, {state.gradient, state.hessian, i32(rows), 0}, real(0));
    // The same search would find the same split.
    return monotone_.keeps_bounds(leaf) && !sampler_.samples_by_node() &&
           state.hessian == old.hessian &&
           (state.output == old.output || (regulariser.flags & use_path_smooth) == 0);
  });
  for (std::size_t first = 0; first < leaves.size(); first += executor_.max_jobs()) {
    const auto batch = std::span(leaves).subspan(
        first, std::min<std::size_t>(executor_.max_jobs(), leaves.size() - first));
    for (const u32 leaf : batch) {
      split_queue_.erase(queue_entry_of(leaf));
      Job& job = add_job(leaf, job_search_again);
      job.nodes[0] = state_for_search(leaf);
      job.feature_masks[0] = child_feature_mask(nodes_[leaf].parent);
    }
    run_wave();
    for (std::size_t i = 0; i < batch.size(); ++i) {
      take_best_split(batch[i], 2 * i);
      if (nodes_[batch[i]].can_split()) split_queue_.insert(queue_entry_of(batch[i]));
    }
  }
}

/// Children inherit their sums from the search of their parent, not from their rows.
void TreeGrower::add_children(u32 parent) {
  const SplitParams& params = executor_.split_finder().params();
  const ChildBounds bounds = monotone_.bounds_of_best(parent);
  const u32 left = u32(nodes_.size());
  nodes_.resize(left + 2);
  GrowNode& node = nodes_[parent];
  node.children = left;
  Regulariser regulariser = params.regulariser;
  if (node.best().kind >= split_lowest_categories) regulariser.l2 = regulariser.l2 + params.cat_l2;
  const NodeStats whole =
      parent_stats(node.state.gradient, node.state.hessian, node.best_split.rows);
  for (const u32 side : {0, 1}) {
    const NodeStats sums = side == 0 ? node.best().left : whole - node.best().left;
    GrowNode& child = nodes_[left + side];
    child.value = clamp_output(unconstrained_output(regulariser, sums, node.state.output),
                               side == 0 ? bounds.left : bounds.right);
    child.state = node.state;
    child.state.gradient = sums.gradient;
    child.state.hessian = sums.hessian - epsilon();
    child.state.output = child.value;
    child.state.key = random_bits(node.state.key, u64{1} << 32 | side);
    child.parent = parent;
    child.depth = node.depth + 1;
    child.begin = node.begin;
  }
}

Job& TreeGrower::add_job(u32 node, JobKind job_kind) {
  const u32 rows = nodes_[node].best_split.worker_rows;
  const bool partitions = job_kind == job_expand || job_kind == job_partition_only;
  wave_.worker_counts.push_back({{partitions ? 0 : rows, 0}});
  Job& job = wave_.jobs.emplace_back();
  job.from = job.to = executor_.row_index_offset(nodes_[node].depth, nodes_[node].begin);
  job.rows = rows;
  job.kind = job_kind;
  job.parent_histogram = nodes_[node].histogram;
  job.built_histogram = job.feature_masks[0] = job.feature_masks[1] = absent;
  return job;
}

NodeState TreeGrower::state_for_search(u32 node) {
  NodeState state = nodes_[node].state;
  state.monotone_weight = monotone_.weight(nodes_[node].depth);
  if (monotone_.bounds_each_threshold()) {
    state.threshold_bounds = wave_.threshold_bounds.size();
    monotone_.append_threshold_bounds(node, wave_.threshold_bounds);
  }
  return state;
}

/// Samples the features for a child of `node`, or for the root. Returns their bitset's offset.
u32 TreeGrower::child_feature_mask(u32 node) {
  if (!sampler_.restricts_nodes()) return absent;
  std::vector<u32> branch_features;
  for (; node != absent; node = nodes_[node].parent)
    branch_features.push_back(nodes_[node].best_split.feature);
  return append_bitset(sampler_.next_node(branch_features), u32(layout_.used_features.size()),
                       wave_.bitsets);
}

void TreeGrower::run_wave(u32 tree_features) {
  executor_.run(wave_, tree_features);
  wave_.clear();
}

void TreeGrower::take_best_split(u32 node, std::size_t wave_node) {
  const auto left_bins = executor_.split_finder().left_bins(wave_node);
  nodes_[node].best_split = executor_.split_finder().best_split(wave_node);
  nodes_[node].left_bins.assign(left_bins.begin(), left_bins.end());
  if (!nodes_[node].can_split()) release_histograms(node);
}

void TreeGrower::release_histograms(u32 node) {
  for (std::vector<u32> pending{node}; !pending.empty();) {
    GrowNode& next = nodes_[pending.back()];
    pending.pop_back();
    if (next.histogram != absent)
      executor_.release_histogram(std::exchange(next.histogram, absent));
    if (next.children != absent) pending.insert(pending.end(), {next.children, next.children + 1});
  }
}

}  // namespace tanglewood::boost
