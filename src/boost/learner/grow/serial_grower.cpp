#include "boost/learner/grow/serial_grower.h"

#include <algorithm>
#include <array>
#include <utility>

#include "boost/learner/grow/forced_split.h"
#include "boost/learner/partition/routing.h"
#include "boost/log.h"
#include "boost/parameters.h"

namespace tanglewood::boost {

bool SerialGrower::is_needed(const Parameters& p) {
  // Under interaction constraints, the draws of a sample by node depend on the node.
  return (!p.monotone_constraints.empty() && p.monotone_constraints_method != "basic") ||
         (p.feature_fraction_bynode < 1 && !p.interaction_constraints.empty()) ||
         !p.forcedsplits_filename.empty() || Cegb::is_used(p);
}

bool SerialGrower::suits(const WaveExecutor& executor, const Parameters& parameters) {
  // A CPU's waves have one job under samples by node, and each would rewrite the whole order of
  // splits. Workers must all plan alike, whatever their devices.
  const bool is_lone_cpu = executor.queue().capabilities().runs_cpu_loops && !executor.is_sharded();
  return is_needed(parameters) || (is_lone_cpu && parameters.feature_fraction_bynode < 1);
}

SerialGrower::SerialGrower(WaveExecutor& executor, FeatureSampler& sampler,
                           const Parameters& parameters)
    : executor_(executor),
      sampler_(sampler),
      layout_(*executor.table().layout),
      limits_(executor.limits()),
      monotone_penalty_(parameters.monotone_penalty),
      monotone_(parameters, executor.split_finder().features(), layout_.total_bins, nodes_) {
  if (Cegb::is_used(parameters)) cegb_.emplace(executor, parameters, nodes_);
}

void SerialGrower::grow(WavePlanner& planner, TreeProgress progress,
                        std::span<const ForcedSplit> forced, GrowthHistory* history) {
  forced_ = forced;
  history_ = history;
  scale_ = planner.scales().subspan(0, 1);
  TreeScale scale{};
  Node root{};
  executor_.queue().read_all({{{scale_, &scale}, {planner.nodes().nodes.subspan(0, 1), &root}}});
  params_ = for_tree(executor_.split_finder().params(), scale);
  nodes_ = {{root, {}, 0}};
  split_queue_.clear();
  splits_ = histograms_taken_ = 0;
  free_histograms_.clear();
  jobs_.clear();
  bitsets_.clear();
  threshold_bounds_.clear();
  forced_queue_.clear();
  if (!forced.empty()) forced_queue_.push_back(nodes_[0].forced = 0);
  select_features();
  if (cegb_) cegb_->start_tree(*history, features_);

  search_root();
  force_splits();
  const bool gains_may_rise = monotone_.follows_neighbours() || (cegb_ && cegb_->couples_leaves());
  while (splits_left() > 0 && !split_queue_.empty()) {
    const std::vector<u32> stale = split(split_queue_.extract(split_queue_.begin()).value().node);
    if (splits_left() > 0) search_again(stale);
    // A leaf with as many better leaves as there are splits left will never be split.
    while (!gains_may_rise && split_queue_.size() > splits_left()) {
      release_histogram(split_queue_.extract(std::prev(split_queue_.end())).value().node);
    }
  }
  upload_nodes(planner, progress);
}

SerialGrower::SplitQueueEntry SerialGrower::queue_entry_of(u32 node) const {
  return {nodes_[node].best().gain.value, nodes_[node].best_split.feature, nodes_[node].leaf, node};
}

void SerialGrower::select_features() {
  features_.assign(sampler_.tree_features().begin(), sampler_.tree_features().end());
  for (const ForcedSplit& forced : forced_) {
    const auto place = std::ranges::lower_bound(features_, forced.feature);
    if (place == features_.end() || *place != forced.feature)
      features_.insert(place, forced.feature);
  }
  if (features_.size() > sampler_.tree_features().size()) executor_.select_features(features_);
}

void SerialGrower::search_root() {
  const bool searched = may_split(nodes_[0].best_split.rows, params_.min_data_in_leaf);
  Job& job = add_job(0, job_root);
  job.nodes[0] = state_for_search(0);
  job.feature_masks[0] = searched ? child_feature_mask(absent) : absent;
  job.built_histogram = nodes_[0].histogram = take_histogram();
  if (features_.size() < params_.features) {
    job.tree_features = append_bitset(features_, params_.features, bitsets_);
  }
  run_wave();
  take_best_splits(std::array<u32, 2>{0, absent});
  if (!searched) release_histogram(0);
}

/// Breadth first, until one cannot be made.
void SerialGrower::force_splits() {
  while (!forced_queue_.empty() && splits_left() > 0 && take_forced_split(forced_queue_.front())) {
    const u32 node = forced_queue_.front();
    forced_queue_.pop_front();
    const std::vector<u32> stale = split(node);
    if (splits_left() > 0) search_again(stale);
  }
  if (!forced_queue_.empty() && !std::exchange(has_warned_, true)) {
    const ForcedSplit& first = forced_[nodes_[forced_queue_.front()].forced];
    warn("A forced split on feature ", layout_.used_features[first.feature].feature,
         " and those after it are left out of a tree: it gains nothing, or the tree's limits bar "
         "it.");
  }
  for (const u32 node : std::exchange(forced_queue_, {})) {
    nodes_[node].forced = absent;
    if (!nodes_[node].may_be_chosen()) release_histogram(node);
  }
}

/// Makes it the node's best split, if it can be made.
bool SerialGrower::take_forced_split(u32 index) {
  GrowNode& node = nodes_[index];
  if (node.histogram == absent) return false;
  const ForcedSplit& forced = forced_[node.forced];
  const SplitQueueEntry entry = queue_entry_of(index);
  const GrowNode unforced = node;
  if (index == 0) node.state.output = real(history_->last_output);
  // The bounds depend on where the split is.
  const bool is_categorical =
      executor_.split_finder().features()[forced.feature].categorical != absent;
  node.best_split.feature = forced.feature;
  node.best_split.candidate.threshold = forced.bin;
  node.best_split.candidate.kind = is_categorical ? split_one_hot : split_default_left;
  node.left_bins = {forced.bin};
  node.best_split.candidate =
      weigh_forced_split(executor_, params_, node, forced, monotone_.bounds_of_best(index));
  if (!node.can_split()) {
    node = unforced;
    return false;
  }
  split_queue_.erase(entry);
  return true;
}

void SerialGrower::queue_forced_children(u32 parent) {
  const GrowNode& node = nodes_[parent];
  const ForcedSplit& forced = forced_[node.forced];
  for (const u32 feature : forced.features_below) executor_.keep_feature(node.histogram, feature);
  for (const u32 side : {0, 1}) {
    nodes_[node.children + side].forced = forced.children[side].value_or(absent);
    if (forced.children[side]) forced_queue_.push_back(node.children + side);
  }
}

void SerialGrower::pay_for(u32 node) {
  for (const auto& [leaf, offer] : cegb_->pay_for(node)) {
    split_queue_.erase(queue_entry_of(leaf));
    offer.give_to(nodes_[leaf]);
    if (nodes_[leaf].can_split()) split_queue_.insert(queue_entry_of(leaf));
  }
}

std::vector<u32> SerialGrower::split(u32 parent) {
  if (cegb_) pay_for(parent);
  const ChildBounds bounds = monotone_.bounds_of_best(parent);
  const u32 left = u32(nodes_.size());
  nodes_.push_back(
      {child_of(params_, nodes_[parent], parent, 0, bounds.left), {}, nodes_[parent].leaf});
  nodes_.push_back({child_of(params_, nodes_[parent], parent, 1, bounds.right), {}, splits_ + 1});
  GrowNode& node = nodes_[parent];
  node.children = left;
  node.split = splits_++;
  if (node.forced != absent) queue_forced_children(parent);
  std::vector<u32> stale = monotone_.constrain_children(parent);

  const Random before_draws = sampler_.random();
  const bool is_last = splits_left() == 0 || node.depth + 1 >= limits_.depth;
  const JobKind job_kind = is_last ? job_partition_only : job_expand;
  const u32 built_histogram = is_last ? absent : take_histogram();
  Job& job = add_job(parent, job_kind);
  const Layout::UsedFeature& used = layout_.used_features[node.best_split.feature];
  job.predicate = node.splits_categories()
                      ? categorical_predicate(layout_, used, node.left_bins, bitsets_)
                      : numerical_predicate(layout_, used, node.best().threshold,
                                            node.best().kind == split_default_left);
  job.built_histogram = built_histogram;
  for (u32 side = 0; side < 2 && !is_last; ++side) {
    job.feature_masks[side] = child_feature_mask(parent);
    job.nodes[side] = state_for_search(left + side);
  }
  run_wave();

  const ChildCounts counts{{best_splits_[0].rows, best_splits_[1].rows}};
  const u32 built = built_side(job_kind, counts);
  nodes_[left + built].histogram = built_histogram;
  nodes_[left + (built ^ 1)].histogram = std::exchange(node.histogram, absent);
  node.middle = nodes_[left + 1].begin += best_splits_[0].worker_rows;
  take_best_splits(std::array{left, left + 1});
  if (!forced_.empty()) {
    history_->last_output = nodes_[left + built_side(job_expand, counts)].value.value;
  }
  if (!builds_histogram(job_kind, counts, params_.min_data_in_leaf)) {
    // LightGBM samples no features for children that are both too small to split.
    sampler_.random() = before_draws;
    for (const u32 child : {left, left + 1}) release_histogram(child);
  }
  return stale;
}

void SerialGrower::search_again(std::vector<u32> leaves) {
  const Regulariser regulariser = params_.regulariser;
  std::erase_if(leaves, [&](u32 leaf) {
    // LightGBM starts again from the sums of the old best split, and as if there were no parent.
    NodeState& state = nodes_[leaf].state;
    const NodeState old = state;
    const NodeStats left = nodes_[leaf].best().left;
    const u32 rows = nodes_[leaf].best_split.rows;
    const NodeStats right = parent_stats(params_, state.gradient, state.hessian, rows) - left;
    state.hessian = (left.hessian - padding(params_)) + (right.hessian - padding(params_));
    state.output =
        unconstrained_output(regulariser, {state.gradient, state.hessian, i32(rows), 0}, real(0));
    // The same search would find the same split.
    return monotone_.keeps_bounds(leaf) && !sampler_.samples_by_node() &&
           state.hessian == old.hessian &&
           (state.output == old.output || (regulariser.flags & use_path_smooth) == 0);
  });
  for (std::size_t first = 0; first < leaves.size(); first += limits_.jobs) {
    const auto batch = std::span(leaves).subspan(
        first, std::min<std::size_t>(limits_.jobs, leaves.size() - first));
    std::vector<u32> sides;
    for (const u32 leaf : batch) {
      sides.insert(sides.end(), {leaf, absent});
      split_queue_.erase(queue_entry_of(leaf));
      Job& job = add_job(leaf, job_search_again);
      job.nodes[0] = state_for_search(leaf);
      job.feature_masks[0] = child_feature_mask(nodes_[leaf].parent);
    }
    run_wave();
    take_best_splits(sides);
  }
}

void SerialGrower::upload_nodes(WavePlanner& planner, TreeProgress progress) {
  const std::vector<Node> nodes(nodes_.begin(), nodes_.end());
  std::vector<u32> left_bins(nodes.size() * params_.max_left_categories);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (nodes_[i].best().kind < split_lowest_categories) continue;
    std::ranges::copy(nodes_[i].left_bins, &left_bins[i * params_.max_left_categories]);
  }
  progress.status = tree_finished;
  progress.nodes = u32(nodes.size());
  progress.splits = splits_;
  planner.reserve_nodes(nodes.size());
  Queue& queue = executor_.queue();
  queue.write(planner.nodes().nodes.subspan(0, nodes.size()), nodes.data());
  queue.write(planner.nodes().left_bins.subspan(0, left_bins.size()), left_bins.data());
  queue.write(planner.nodes().progress.subspan(0, 1), &progress);
}

Job& SerialGrower::add_job(u32 node, JobKind job_kind) {
  return jobs_.emplace_back(
      job_on(nodes_[node], node, job_kind, {executor_.row_index().size() / 2, 0}));
}

NodeState SerialGrower::state_for_search(u32 node) {
  NodeState state = nodes_[node].state;
  state.monotone_weight = monotone_weight(monotone_penalty_, nodes_[node].depth);
  if (monotone_.bounds_each_threshold()) {
    state.threshold_bounds = threshold_bounds_.size();
    monotone_.append_threshold_bounds(node, threshold_bounds_);
  }
  return state;
}

/// Samples the features for a child of `node`, or for the root. Returns their bitset's offset.
u32 SerialGrower::child_feature_mask(u32 node) {
  // As in LightGBM, the features of forced splits count as sampled for as long as the forcing
  // lasts.
  const bool bars_forced =
      forced_queue_.empty() && features_.size() > sampler_.tree_features().size();
  if (!sampler_.restricts_nodes() && !bars_forced) return absent;
  std::vector<u32> branch_features;
  for (; node != absent && !sampler_.groups().empty(); node = nodes_[node].parent)
    branch_features.push_back(nodes_[node].best_split.feature);
  return append_bitset(sampler_.next_node(branch_features), u32(layout_.used_features.size()),
                       bitsets_);
}

/// Runs one job, or several that only search again, and waits.
void SerialGrower::run_wave() {
  Queue& queue = executor_.queue();
  const Job& first = jobs_.front();
  const auto count = u32(jobs_.size());
  const WaveSize size{count, first.kind != job_partition_only ? count : 0,
                      blocks_of(first.kind, first.rows), 0};
  std::vector<ChildCounts> counts;
  counts.reserve(jobs_.size());
  for (const Job& job : jobs_) counts.push_back({{partitions(job.kind) ? 0 : job.rows, 0}});

  plan_.clear();
  const auto append = [this]<class T>(const std::vector<T>& values) {
    const std::size_t start = divide_up<std::size_t>(plan_.size(), 16) * 16;
    const auto* bytes = reinterpret_cast<const u8*>(values.data());
    plan_.resize(start);
    plan_.insert(plan_.end(), bytes, bytes + values.size() * sizeof(T));
    return [this, start, length = values.size() * sizeof(T)] {
      return device_plan_.subspan(start, length).template as<T>();
    };
  };
  const auto sizes = append(std::vector{size});
  const auto jobs = append(jobs_);
  const auto worker_counts = append(counts);
  const auto total_counts = executor_.is_sharded() ? append(counts) : worker_counts;
  const auto bitsets = append(bitsets_);
  const auto threshold_bounds = append(threshold_bounds_);
  const auto gain_lower_bounds = append(std::vector<f32>(2 * jobs_.size()));
  if (device_plan_.size() < plan_.size()) {
    device_plan_ = queue.allocate<u8>(std::max(2 * plan_.size(), std::size_t{1} << 16));
  }
  queue.write(device_plan_.subspan(0, plan_.size()), plan_.data());
  executor_.run({1, size.jobs, size.jobs, first.rows, partitions(first.kind),
                 first.built_histogram != absent, sizes(), scale_, jobs(), worker_counts(),
                 total_counts(), bitsets(), threshold_bounds(), gain_lower_bounds()});

  const SplitFinder& finder = executor_.split_finder();
  best_splits_.resize(2 * jobs_.size());
  left_bins_.resize(best_splits_.size() * params_.max_left_categories);
  queue.read_all({{{finder.best_splits().subspan(0, best_splits_.size()), best_splits_.data()},
                   {finder.left_bins().subspan(0, left_bins_.size()), left_bins_.data()}}});
}

/// Ends a wave. `leaves` has a node or `absent` for either side of each of its jobs.
void SerialGrower::take_best_splits(std::span<const u32> leaves) {
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    if (leaves[i] == absent) continue;
    GrowNode& node = nodes_[leaves[i]];
    node.best_split = best_splits_[i];
    node.left_bins = {node.best().threshold};
    if (node.best().kind < split_lowest_categories) continue;
    const u32* first = &left_bins_[i * params_.max_left_categories];
    node.left_bins.assign(first, first + node.best().threshold);
  }
  if (cegb_) cegb_->choose_splits(leaves, jobs_, bitsets_);
  for (const u32 leaf : leaves) {
    if (leaf == absent) continue;
    if (nodes_[leaf].can_split()) split_queue_.insert(queue_entry_of(leaf));
    if (!nodes_[leaf].may_be_chosen() && nodes_[leaf].forced == absent) release_histogram(leaf);
  }
  jobs_.clear();
  bitsets_.clear();
  threshold_bounds_.clear();
}

u32 SerialGrower::take_histogram() {
  if (!free_histograms_.empty()) {
    const u32 histogram = free_histograms_.back();
    free_histograms_.pop_back();
    return histogram;
  }
  histograms_taken_ += limits_.histograms_per_node;
  if (histograms_taken_ > executor_.histograms()) {
    executor_.reserve_histograms(histograms_taken_ + histograms_taken_ / 2);
  }
  return histograms_taken_ - limits_.histograms_per_node;
}

void SerialGrower::release_histogram(u32 node) {
  const u32 histogram = std::exchange(nodes_[node].histogram, absent);
  if (histogram != absent) free_histograms_.push_back(histogram);
}

}  // namespace tanglewood::boost
