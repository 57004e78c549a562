#include "boost/learner/learner.h"

#include <algorithm>
#include <optional>

#include "boost/learner/grow/renew.h"
#include "boost/learner/grow/serial_grower.h"
#include "boost/learner/grow/tree_reader.h"
#include "boost/learner/partition/leaves.h"
#include "boost/parameters.h"

namespace tanglewood::boost {
namespace {

/// Masks the learning rate, so that a schedule does not reconfigure the learner.
Parameters learner_parameters(Parameters parameters) {
  parameters.learning_rate = 1;
  return parameters;
}

/// What depends on the parameters.
struct Growth {
  Growth(WaveExecutor& executor, FeatureSampler& sampler, const Parameters& parameters)
      : planner(executor, sampler, parameters), reader(executor) {
    if (SerialGrower::suits(executor, parameters)) serial.emplace(executor, sampler, parameters);
  }

  WavePlanner planner;
  TreeReader reader;
  std::optional<SerialGrower> serial;
};

}  // namespace

struct Learner::State {
  Queue& queue;
  const BinnedTable& table;
  WaveExecutor executor;
  FeatureSampler sampler;
  Parameters parameters;
  std::unique_ptr<Growth> growth{};  // made at the first tree after a change of parameters
  TreeInputs inputs{};
  u32 trees = 0;

  void queue_listing() {
    if (renews_leaves(parameters)) queue_leaf_renewal(executor, growth->planner.nodes(), inputs);
    growth->reader.queue_listing(growth->planner.nodes(), inputs.trees);
  }

  void queue_trees() {
    if (growth->serial) {
      growth->planner.queue_roots(inputs);
    } else {
      growth->planner.queue_trees(inputs);
    }
    queue_listing();
  }

  /// Queues whatever the trees still need, and returns false if that is nothing.
  bool advance(std::span<const TreeProgress> progress, std::span<const ForcedSplit> forced,
               GrowthHistory* history) {
    const auto is_finished = [](const TreeProgress& tree) { return tree.status == tree_finished; };
    if (std::ranges::all_of(progress, is_finished)) return false;
    const u32 status = progress.front().status;
    if (status == tree_too_many_rows) fail("a tree can be grown on fewer than 2^31 rows");
    if (status == tree_not_finite) executor.quantiser().report_not_finite(inputs);
    if (status == tree_needs_high_words) {
      executor.quantiser().allocate_high_words();
      queue_trees();
      return true;
    }
    if (growth->serial) {
      growth->serial->grow(growth->planner, progress.front(), forced, history);
    } else {
      growth->planner.queue_more(progress);
    }
    queue_listing();
    return true;
  }

  GrownTree grown_tree(u32 index) {
    TreeReader& reader = growth->reader;
    const Span<u32> leaves =
        executor.row_scratch().subspan(u64{2} * index * table.rows, table.rows);
    GrownTree grown{reader.tree(index), leaves, reader.leaf_values(index)};
    const u32 fold = index / (inputs.trees / inputs.folds());
    const u32 rows = inputs.fold_rows.empty() ? table.rows : inputs.fold_rows[fold];
    const u32 bagged = reader.progress()[index].bagged;
    if (bagged == rows) return grown;
    assign_row_leaves(queue, table, grown.tree,
                      inputs.bag.rows.subspan(u64{fold} * table.rows + bagged, rows - bagged),
                      leaves);
    return grown;
  }
};

Learner::Learner(Queue& queue, const BinnedTable& table, const Parameters& parameters, u32 outputs,
                 Span<u32> scratch, const MemoryPlan& plan, Collective* collective)
    : state_(new State{queue, table,
                       WaveExecutor(queue, table, parameters,
                                    std::min(collective != nullptr ? 1 : plan.max_trees,
                                             trees_that_share(queue, parameters, *table.layout,
                                                              table.rows, outputs)),
                                    scratch, plan, collective),
                       FeatureSampler(*table.layout, parameters), learner_parameters(parameters)}) {
  state_->executor.configure(parameters);
}

Learner::~Learner() = default;

void Learner::reset_parameters(const Parameters& parameters) {
  State& s = *state_;
  if (learner_parameters(parameters) != s.parameters) {
    s.executor.configure(parameters);
    s.parameters = learner_parameters(parameters);
    s.growth.reset();
  }
  s.sampler.reset_parameters(parameters);
}

void Learner::release_memory() {
  state_->growth.reset();
  state_->executor.release_memory();
}

bool Learner::can_share_waves(const Parameters& parameters) {
  // A tree's samples by node follow on from however many the tree before it drew.
  return !SerialGrower::is_needed(parameters) && parameters.feature_fraction_bynode >= 1;
}

bool Learner::renews_leaves(const Parameters& parameters) {
  return parameters.use_quantized_grad && parameters.quant_train_renew_leaf;
}

u32 Learner::max_trees() const {
  return can_share_waves(state_->parameters) ? state_->executor.max_trees() : 1;
}

void Learner::start(const TreeInputs& inputs) {
  State& s = *state_;
  if (!s.growth) s.growth = std::make_unique<Growth>(s.executor, s.sampler, s.parameters);
  s.inputs = inputs;
  s.growth->planner.prepare(inputs, s.trees);
  s.trees += inputs.trees / inputs.folds();
  s.queue_trees();
}

void Learner::read_with_trees(std::span<const Readback> copies) {
  state_->growth->reader.read(copies);
}

std::vector<GrownTree> Learner::finish(std::span<const ForcedSplit> forced,
                                       GrowthHistory* history) {
  State& s = *state_;
  TreeReader& reader = s.growth->reader;
  reader.read();
  while (s.advance(reader.progress(), forced, history)) reader.read();
  if (!s.growth->serial) s.growth->planner.conclude(reader.progress());

  std::vector<GrownTree> trees;
  trees.reserve(s.inputs.trees);
  for (u32 i = 0; i < s.inputs.trees; ++i) trees.push_back(s.grown_tree(i));
  return trees;
}

Span<const u32> Learner::leaves_of_all_trees() const { return state_->executor.row_scratch(); }

Learner::RandomState Learner::random_state() const {
  return {state_->sampler.random().state(), state_->trees};
}

void Learner::set_random_state(RandomState state) {
  state_->sampler.random() = Random(int(state[0]));
  state_->trees = state[1];
}

}  // namespace tanglewood::boost
