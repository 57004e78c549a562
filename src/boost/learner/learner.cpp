#include "boost/learner/learner.h"

#include "boost/learner/grow/tree_grower.h"
#include "boost/learner/partition/leaves.h"
#include "boost/learner/partition/routing.h"
#include "boost/parameters.h"
#include "kernel/random.kernel.h"

namespace tanglewood::boost {
namespace {

double value_of(const Bud& bud) { return is_nan(bud.value) ? 0 : bud.value.value; }

Tree::Split split_of(const std::vector<Bud>& buds, const Bud& bud, const Layout& layout,
                     Real least_gain) {
  const auto reference = [](const Bud& child) {
    return child.split != absent ? i32(child.split) : ~i32(child.leaf);
  };
  const Bud& left = buds[bud.children];
  const Bud& right = buds[bud.children + 1];
  const u32 feature = layout.places[bud.outcome.feature].feature;
  const FeatureBins& bins = layout.features[feature];
  Tree::Split split{.feature = i32(feature),
                    .gain = to_f32(bud.best().gain + least_gain),
                    .missing = bins.missing,
                    .default_left = bud.best().cut == cut_missing_left,
                    .left = reference(left),
                    .right = reference(right),
                    .value = value_of(bud),
                    .weight = (left.node.hessian + right.node.hessian).value,
                    .count = bud.outcome.rows};
  if (!bud.splits_categories()) {
    split.threshold = bins.bounds[bud.best().threshold];
    return split;
  }
  std::vector<u32> categories;
  for (const u32 bin : bud.left_bins) categories.push_back(bins.categories[bin]);
  append_set(categories, std::ranges::max(categories) + 1, split.categories);
  return split;
}

Tree tree_of(const std::vector<Bud>& buds, const Layout& layout, Real least_gain) {
  Tree tree;
  tree.splits.resize(std::ranges::count_if(buds, [](const Bud& b) { return b.split != absent; }));
  tree.leaves.resize(tree.splits.size() + 1);
  for (const Bud& bud : buds) {
    if (bud.split != absent) {
      tree.splits[bud.split] = split_of(buds, bud, layout, least_gain);
    } else if (bud.leaf != absent) {
      tree.leaves[bud.leaf] = {value_of(bud), bud.node.hessian.value, bud.outcome.rows};
    }
  }
  return tree;
}

/// The rows of a leaf that was expanded in vain lie where its descendants left them.
std::vector<Plot> plots_of(const std::vector<Bud>& buds) {
  std::vector<Plot> plots;
  for (std::vector<std::pair<u32, u32>> pending{{0, 0}}; !pending.empty();) {
    const Bud& bud = buds[pending.back().first];
    const u32 leaf = bud.leaf != absent ? bud.leaf : pending.back().second;
    pending.pop_back();
    if (bud.children != absent) {
      pending.insert(pending.end(), {{bud.children + 1, leaf}, {bud.children, leaf}});
    } else if (bud.outcome.own_rows > 0) {
      plots.push_back({bud.begin, bud.depth % 2, leaf});
    }
  }
  return plots;
}

/// Changing any other parameter leaves a learner as it is, as a learning rate schedule does.
Parameters those_of_learner(Parameters parameters) {
  parameters.learning_rate = 1;
  return parameters;
}

}  // namespace

struct Learner::State {
  Queue& queue;
  const BinnedTable& table;
  bool sharded;
  Workshop workshop;
  FeatureSampler sampler;
  Parameters parameters{};
  std::optional<Growth> growth{};
  u32 trees = 0;

  void configure(const Parameters& next) {
    if (growth && those_of_learner(next) == parameters) return;
    workshop.configure(next);
    // Work done in vain costs a CPU more than a wave does. Workers must all plan alike.
    growth.emplace(workshop, sampler, *table.layout, next,
                   sharded || !queue.capabilities().runs_cpu_loops);
    parameters = those_of_learner(next);
  }
};

Learner::Learner(Queue& queue, const BinnedTable& table, const Parameters& parameters,
                 Span<u32> room, Collective* collective)
    : state_(new State{queue, table, collective != nullptr,
                       Workshop(queue, table, room, collective),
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
  const Root root = s.workshop.start_tree(gradients, hessians, bag, s.sampler.next_tree());
  const u64 key = random_bits(u32(s.parameters.extra_seed), s.trees++);
  const std::vector<Bud>& buds = s.growth->grow(root, bagged, key);
  Tree tree = tree_of(buds, *s.table.layout, real(s.parameters.min_gain_to_split));
  label_plots(s.queue, plots_of(buds), bagged, s.workshop.order(), s.workshop.spare_room());
  if (bagged < s.table.rows) {
    label_rows(s.queue, s.table, tree, bag.rows.subspan(bagged, s.table.rows - bagged),
               s.workshop.spare_room());
  }
  return tree;
}

Span<const u32> Learner::leaves_of_rows() const { return state_->workshop.spare_room(); }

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
