#include "boost/learner/grow/tree_grower.h"

#include <algorithm>
#include <queue>

#include "boost/learner/partition/routing.h"
#include "boost/parameters.h"
#include "kernel/random.kernel.h"

namespace tanglewood::boost {

Growth::Growth(Workshop& workshop, FeatureSampler& sampler, const Layout& layout,
               const Parameters& parameters, bool speculates_freely)
    : workshop_(workshop),
      sampler_(sampler),
      layout_(layout),
      most_leaves_(parameters.num_leaves),
      most_depth_(parameters.max_depth > 0 ? u32(parameters.max_depth) : ~0U),
      caution_(speculates_freely ? 0 : 2),
      monotone_(parameters, workshop.searcher().features(), layout.slots, buds_) {}

const std::vector<Bud>& Growth::grow(const Root& root, u32 own_rows, u64 key) {
  buds_.clear();
  frontier_.clear();
  wave_.clear();
  splits_ = 0;
  search_root(root, own_rows, key);
  while (splits_left() > 0 && !frontier_.empty()) {
    const std::vector<u32> disturbed = expand(likely_splits());
    // The split has already bound its neighbours, so it stands even if one of them now gains more.
    choose_known_splits();
    if (splits_left() > 0) revisit(disturbed);
    drop_hopeless_leaves();
  }
  return buds_;
}

Growth::Claim Growth::claim_of(u32 bud) const {
  return {buds_[bud].best().gain.value, buds_[bud].outcome.feature, buds_[bud].leaf, bud};
}

bool Growth::goes_one_by_one() const {
  return sampler_.draws_by_node() || monotone_.follows_neighbours();
}

void Growth::search_root(const Root& root, u32 own_rows, u64 key) {
  const Sums sums{root.totals.gradient, real(root.totals.hessian) * root.units.hessian, 0, 0};
  Regulariser unsmoothed = workshop_.searcher().rules().regulariser;
  unsmoothed.adjustments &= ~u32{adjust_smooth};
  const Real value = free_output(unsmoothed, sums, real(0));
  const Bounds unbounded{-real_infinity(), real_infinity()};
  buds_.push_back({.node = {sums.gradient, sums.hessian, value, unbounded, real(1), key, ~u64{0}},
                   .value = value,
                   .histogram = workshop_.take_histogram(),
                   .leaf = 0});
  buds_[0].outcome.own_rows = own_rows;

  const bool searched = may_split(root.rows, workshop_.searcher().rules().least_in_leaf);
  const u32 mask = searched ? mask_below(absent) : absent;
  Job& job = add_job(0, work_root);
  job.nodes[0] = node_for_search(0);
  job.masks[0] = mask;
  std::swap(job.fresh, job.inherited);
  const u32 features = u32(layout_.places.size());
  const auto of_tree = sampler_.of_tree();
  run_wave(of_tree.size() < features ? append_set(of_tree, features, wave_.words) : absent);
  take_outcome(0, 0);
  if (buds_[0].can_split()) frontier_.insert(claim_of(0));
}

void Growth::choose_known_splits() {
  while (splits_left() > 0 && !frontier_.empty()) {
    Bud& bud = buds_[frontier_.begin()->bud];
    if (bud.children == absent) return;
    frontier_.erase(frontier_.begin());
    bud.split = splits_++;
    buds_[bud.children].leaf = bud.leaf;
    buds_[bud.children + 1].leaf = splits_;
    for (const u32 child : {bud.children, bud.children + 1}) {
      if (buds_[child].can_split()) frontier_.insert(claim_of(child));
    }
  }
}

/// A leaf with as many better ones as there are splits left will stay a leaf.
void Growth::drop_hopeless_leaves() {
  if (monotone_.follows_neighbours()) return;
  while (frontier_.size() > splits_left()) {
    release_histograms(frontier_.extract(std::prev(frontier_.end())).value().bud);
  }
  release_hopeless_buds();
}

/// Nodes are split in the order of the least gain on the way down to each. One with as many before
/// it as there are splits left will never be expanded, and needs no histogram.
void Growth::release_hopeless_buds() {
  std::vector<std::pair<double, u32>> known;
  for (const Claim& claim : frontier_) known.emplace_back(claim.gain, claim.bud);
  for (std::size_t i = 0; i < known.size(); ++i) {
    const auto [least_gain, bud] = known[i];
    const u32 left = buds_[bud].children;
    if (left == absent) continue;
    for (const u32 child : {left, left + 1}) {
      if (!buds_[child].can_split()) continue;
      known.emplace_back(std::min(least_gain, buds_[child].best().gain.value), child);
    }
  }
  if (known.size() <= splits_left()) return;
  const auto last_split = known.begin() + (splits_left() - 1);
  std::ranges::nth_element(known, last_split, std::greater{});
  for (const auto& [least_gain, bud] : std::span(last_split, known.end())) {
    if (least_gain < last_split->first && buds_[bud].children == absent) release_histograms(bud);
  }
}

/// The unexpanded nodes that would be split if their children turned out no better than expected.
std::vector<u32> Growth::likely_splits() const {
  const std::size_t most = goes_one_by_one() ? 1 : workshop_.most_jobs();
  const auto worse = [](const Claim& a, const Claim& b) { return b < a; };
  std::priority_queue<Claim, std::vector<Claim>, decltype(worse)> descendants(worse);
  auto leaf = frontier_.begin();
  std::vector<u32> chosen;
  for (u32 place = 0; place + caution_ * chosen.size() < splits_left() && chosen.size() < most;
       ++place) {
    u32 next = absent;
    if (leaf != frontier_.end() && (descendants.empty() || *leaf < descendants.top())) {
      next = leaf++->bud;
    } else if (!descendants.empty()) {
      next = descendants.top().bud;
      descendants.pop();
    } else {
      break;
    }
    const u32 left = buds_[next].children;
    if (left == absent) {
      chosen.push_back(next);
      continue;
    }
    for (const u32 child : {left, left + 1}) {
      if (buds_[child].can_split()) descendants.push(claim_of(child));
    }
  }
  return chosen;
}

std::vector<u32> Growth::expand(const std::vector<u32>& parents) {
  const Random before_draws = sampler_.random();
  std::vector<u32> disturbed;
  for (const u32 parent : parents) {
    add_children(parent);
    disturbed = monotone_.constrain_children(parent);
    const Bud& bud = buds_[parent];
    const bool is_last = splits_left() == 1 || bud.depth + 1 >= most_depth_;
    Job& job = add_job(parent, is_last ? work_finish : work_expand);
    const Layout::Place& place = layout_.places[bud.outcome.feature];
    job.rule = bud.splits_categories()
                   ? categorical_rule(layout_, place, bud.left_bins, wave_.words)
                   : numerical_rule(layout_, place, bud.best().threshold,
                                    bud.best().cut == cut_missing_left);
    job.to = workshop_.order_offset(bud.depth + 1, bud.begin);
    if (is_last) continue;
    job.fresh = workshop_.take_histogram();
    job.masks[0] = mask_below(parent);
    job.masks[1] = sampler_.draws_by_node() ? mask_below(parent) : job.masks[0];
    for (const u32 side : {0, 1}) job.nodes[side] = node_for_search(bud.children + side);
  }
  const std::vector<Job> jobs = wave_.jobs;
  run_wave();

  const Searcher& searcher = workshop_.searcher();
  for (std::size_t i = 0; i < parents.size(); ++i) {
    Bud& parent = buds_[parents[i]];
    const Tally tally{{searcher.outcome(2 * i).rows, searcher.outcome(2 * i + 1).rows}};
    const u32 summed = summed_side(jobs[i].work, tally);
    buds_[parent.children + summed].histogram = jobs[i].fresh;
    buds_[parent.children + (summed ^ 1)].histogram = std::exchange(parent.histogram, absent);
    buds_[parent.children + 1].begin += searcher.outcome(2 * i).own_rows;
    for (const u32 side : {0, 1}) take_outcome(parent.children + side, 2 * i + side);
    // LightGBM draws no features for children that are both too small to split.
    if (!is_summed(jobs[i].work, tally, searcher.rules().least_in_leaf)) {
      sampler_.random() = before_draws;
    }
  }
  return disturbed;
}

void Growth::revisit(const std::vector<u32>& leaves) {
  const Regulariser regulariser = workshop_.searcher().rules().regulariser;
  for (std::size_t first = 0; first < leaves.size(); first += workshop_.most_jobs()) {
    const auto some = std::span(leaves).subspan(
        first, std::min<std::size_t>(workshop_.most_jobs(), leaves.size() - first));
    for (const u32 leaf : some) {
      frontier_.erase(claim_of(leaf));
      // LightGBM starts again from the sums of the old best split, and as if there were no parent.
      Node& node = buds_[leaf].node;
      const Sums left = buds_[leaf].best().left;
      const u32 rows = buds_[leaf].outcome.rows;
      const Sums right = divided_sums(node.gradient, node.hessian, rows) - left;
      node.hessian = (left.hessian - epsilon()) + (right.hessian - epsilon());
      node.output = free_output(regulariser, {node.gradient, node.hessian, i32(rows), 0}, real(0));
      Job& job = add_job(leaf, work_revisit);
      job.nodes[0] = node_for_search(leaf);
      job.masks[0] = mask_below(buds_[leaf].parent);
    }
    run_wave();
    for (std::size_t i = 0; i < some.size(); ++i) {
      take_outcome(some[i], 2 * i);
      if (buds_[some[i]].can_split()) frontier_.insert(claim_of(some[i]));
    }
  }
}

/// Children inherit their sums from the search of their parent, not from their rows.
void Growth::add_children(u32 parent) {
  const Searching& rules = workshop_.searcher().rules();
  const ChildBounds bounds = monotone_.bounds_of_best(parent);
  const u32 left = u32(buds_.size());
  buds_.resize(left + 2);
  Bud& bud = buds_[parent];
  bud.children = left;
  Regulariser regulariser = rules.regulariser;
  if (bud.best().cut >= cut_lowest) regulariser.l2 = regulariser.l2 + rules.category_l2;
  const Sums whole = divided_sums(bud.node.gradient, bud.node.hessian, bud.outcome.rows);
  for (const u32 side : {0, 1}) {
    const Sums sums = side == 0 ? bud.best().left : whole - bud.best().left;
    Bud& child = buds_[left + side];
    child.value = bounded(free_output(regulariser, sums, bud.node.output),
                          side == 0 ? bounds.left : bounds.right);
    child.node = bud.node;
    child.node.gradient = sums.gradient;
    child.node.hessian = sums.hessian - epsilon();
    child.node.output = child.value;
    child.node.key = random_bits(bud.node.key, u64{1} << 32 | side);
    child.parent = parent;
    child.depth = bud.depth + 1;
    child.begin = bud.begin;
  }
}

Job& Growth::add_job(u32 bud, Work work) {
  const u32 rows = buds_[bud].outcome.own_rows;
  const bool partitions = work == work_expand || work == work_finish;
  wave_.own_tallies.push_back({{partitions ? 0 : rows, 0}});
  Job& job = wave_.jobs.emplace_back();
  job.from = job.to = workshop_.order_offset(buds_[bud].depth, buds_[bud].begin);
  job.rows = rows;
  job.work = work;
  job.inherited = buds_[bud].histogram;
  job.fresh = job.masks[0] = job.masks[1] = absent;
  return job;
}

Node Growth::node_for_search(u32 bud) {
  Node node = buds_[bud].node;
  node.monotone_weight = monotone_.weight(buds_[bud].depth);
  if (monotone_.bounds_each_threshold()) {
    node.slot_bounds = wave_.slot_bounds.size();
    monotone_.append_slot_bounds(bud, wave_.slot_bounds);
  }
  return node;
}

/// Draws the features for a child of `bud`, or for the root, and returns where their set starts.
u32 Growth::mask_below(u32 bud) {
  if (!sampler_.restricts_nodes()) return absent;
  std::vector<u32> ancestral;
  for (; bud != absent; bud = buds_[bud].parent) ancestral.push_back(buds_[bud].outcome.feature);
  return append_set(sampler_.next_node(ancestral), u32(layout_.places.size()), wave_.words);
}

void Growth::run_wave(u32 tree_features) {
  workshop_.run(wave_, tree_features);
  wave_.clear();
}

void Growth::take_outcome(u32 bud, std::size_t node) {
  const auto left_bins = workshop_.searcher().left_bins(node);
  buds_[bud].outcome = workshop_.searcher().outcome(node);
  buds_[bud].left_bins.assign(left_bins.begin(), left_bins.end());
  if (!buds_[bud].can_split()) release_histograms(bud);
}

void Growth::release_histograms(u32 bud) {
  for (std::vector<u32> pending{bud}; !pending.empty();) {
    Bud& next = buds_[pending.back()];
    pending.pop_back();
    if (next.histogram != absent)
      workshop_.release_histogram(std::exchange(next.histogram, absent));
    if (next.children != absent) pending.insert(pending.end(), {next.children, next.children + 1});
  }
}

}  // namespace tanglewood::boost
