#include "boost/learner/learner.h"

#include "boost/learner/grow/tree_grower.h"
#include "boost/learner/partition/leaves.h"
#include "boost/learner/partition/routing.h"
#include "boost/parameters.h"
#include "kernel/random.kernel.h"

namespace tanglewood::boost {
namespace {

double value_of(const GrowNode& node) { return is_nan(node.value) ? 0 : node.value.value; }

Tree::Split split_of(const std::vector<GrowNode>& nodes, const GrowNode& node, const Layout& layout,
                     Real min_gain_to_split) {
  const auto reference = [](const GrowNode& child) {
    return child.split != absent ? i32(child.split) : ~i32(child.leaf);
  };
  const GrowNode& left = nodes[node.children];
  const GrowNode& right = nodes[node.children + 1];
  const u32 feature = layout.used_features[node.best_split.feature].feature;
  const FeatureBins& bins = layout.features[feature];
  Tree::Split split{.feature = i32(feature),
                    .gain = to_f32(node.best().gain + min_gain_to_split),
                    .missing = bins.missing,
                    .default_left = node.best().kind == split_default_left,
                    .left = reference(left),
                    .right = reference(right),
                    .value = value_of(node),
                    .weight = (left.state.hessian + right.state.hessian).value,
                    .count = node.best_split.rows};
  if (!node.splits_categories()) {
    split.threshold = bins.bounds[node.best().threshold];
    return split;
  }
  std::vector<u32> categories;
  for (const u32 bin : node.left_bins) categories.push_back(bins.categories[bin]);
  append_bitset(categories, std::ranges::max(categories) + 1, split.categories);
  return split;
}

Tree tree_of(const std::vector<GrowNode>& nodes, const Layout& layout, Real min_gain_to_split) {
  Tree tree;
  tree.splits.resize(
      std::ranges::count_if(nodes, [](const GrowNode& b) { return b.split != absent; }));
  tree.leaves.resize(tree.splits.size() + 1);
  for (const GrowNode& node : nodes) {
    if (node.split != absent) {
      tree.splits[node.split] = split_of(nodes, node, layout, min_gain_to_split);
    } else if (node.leaf != absent) {
      tree.leaves[node.leaf] = {value_of(node), node.state.hessian.value, node.best_split.rows};
    }
  }
  return tree;
}

/// The rows of a leaf that was expanded but never split lie in its descendants' ranges.
std::vector<LeafSegment> segments_of(const std::vector<GrowNode>& nodes) {
  std::vector<LeafSegment> segments;
  for (std::vector<std::pair<u32, u32>> pending{{0, 0}}; !pending.empty();) {
    const GrowNode& node = nodes[pending.back().first];
    const u32 leaf = node.leaf != absent ? node.leaf : pending.back().second;
    pending.pop_back();
    if (node.children != absent) {
      pending.insert(pending.end(), {{node.children + 1, leaf}, {node.children, leaf}});
    } else if (node.best_split.worker_rows > 0) {
      segments.push_back({node.begin, node.depth % 2, leaf});
    }
  }
  return segments;
}

/// Masks the learning rate, so that a schedule does not reconfigure the learner.
Parameters learner_parameters(Parameters parameters) {
  parameters.learning_rate = 1;
  return parameters;
}

}  // namespace

struct Learner::State {
  Queue& queue;
  const BinnedTable& table;
  bool sharded;
  WaveExecutor executor;
  FeatureSampler sampler;
  Parameters parameters{};
  std::optional<TreeGrower> grower{};
  u32 trees = 0;

  void configure(const Parameters& next) {
    if (grower && learner_parameters(next) == parameters) return;
    executor.configure(next);
    // On a CPU a wasted expansion costs more than an extra wave. Workers must all plan alike.
    grower.emplace(executor, sampler, *table.layout, next,
                   sharded || !queue.capabilities().runs_cpu_loops);
    parameters = learner_parameters(next);
  }
};

Learner::Learner(Queue& queue, const BinnedTable& table, const Parameters& parameters,
                 Span<u32> scratch, Collective* collective)
    : state_(new State{queue, table, collective != nullptr,
                       WaveExecutor(queue, table, scratch, collective),
                       FeatureSampler(*table.layout, parameters)}) {
  state_->configure(parameters);
}

Learner::~Learner() = default;

void Learner::reset_parameters(const Parameters& parameters) {
  state_->configure(parameters);
  state_->sampler.reset_parameters(parameters);
}

Tree Learner::grow(Span<const f32> gradients, Span<const f32> hessians, const Bag& bag) {
  State& s = *state_;
  const u32 bagged = bag.rows.empty() ? s.table.rows : bag.size;
  const RootStats root = s.executor.start_tree(gradients, hessians, bag, s.sampler.next_tree());
  const u64 key = random_bits(u32(s.parameters.extra_seed), s.trees++);
  const std::vector<GrowNode>& nodes = s.grower->grow(root, bagged, key);
  Tree tree = tree_of(nodes, *s.table.layout, real(s.parameters.min_gain_to_split));
  assign_segment_leaves(s.queue, segments_of(nodes), bagged, s.executor.row_index(),
                        s.executor.row_scratch());
  if (bagged < s.table.rows) {
    assign_row_leaves(s.queue, s.table, tree, bag.rows.subspan(bagged, s.table.rows - bagged),
                      s.executor.row_scratch());
  }
  return tree;
}

Span<const u32> Learner::leaves_of_rows() const { return state_->executor.row_scratch(); }

void Learner::add_to_scores(const Tree& tree, Span<Real> scores) {
  add_leaf_values(state_->queue, tree, leaves_of_rows(), scores);
}

Learner::RandomState Learner::random_state() const {
  return {state_->sampler.random().state(), state_->trees};
}

void Learner::set_random_state(RandomState state) {
  state_->sampler.random() = Random(int(state[0]));
  state_->trees = state[1];
}

}  // namespace tanglewood::boost
