#include "boost/learner/learner.h"

#include <algorithm>
#include <optional>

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

/// Sharing waves saves launches and fills a GPU, but each tree needs its own gradients and
/// histograms, and sums the features that any of the others has sampled.
u32 trees_that_share(const Queue& queue, const BinnedTable& table, const Parameters& parameters,
                     u32 outputs, bool sharded) {
  constexpr double max_trees = 32;
  constexpr double max_rows = 1 << 25;
  constexpr double max_sampled_cells = 1 << 25;
  if (queue.capabilities().runs_cpu_loops || sharded ||
      (parameters.feature_fraction < 0.8 && double(table.codes.size()) > max_sampled_cells)) {
    return 1;
  }
  const double histogram_bytes = double(sizeof(HistogramBin)) * table.layout->total_bins *
                                 GrowthLimits(*table.layout, parameters).expected_histograms;
  const double room = std::min(double(queue.device().memory_bytes) / 16,
                               double(queue.capabilities().max_buffer_bytes) / 4);
  const double fitting =
      std::min(room / (histogram_bytes + 16.0 * table.rows), max_rows / table.rows);
  const u32 batches = divide_up(outputs, u32(std::clamp(fitting, 1.0, max_trees)));
  return divide_up(outputs, batches);
}

/// What depends on the parameters.
struct Growth {
  Growth(WaveExecutor& executor, FeatureSampler& sampler, const Parameters& parameters)
      : planner(executor, sampler, parameters), reader(executor) {
    if (SerialGrower::is_needed(parameters)) serial.emplace(executor, sampler, parameters);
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

  void queue_trees() {
    if (growth->serial) {
      growth->planner.queue_roots(inputs);
    } else {
      growth->planner.queue_trees(inputs);
    }
    growth->reader.queue_listing(growth->planner.nodes(), inputs.trees);
  }

  /// Queues whatever the trees still need, and returns false if that is nothing.
  bool advance(std::span<const TreeProgress> progress) {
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
      growth->serial->grow(growth->planner, progress.front());
    } else {
      growth->planner.queue_more(progress);
    }
    growth->reader.queue_listing(growth->planner.nodes(), inputs.trees);
    return true;
  }

  [[nodiscard]] Span<u32> leaves_of_rows(u32 tree) const {
    return executor.row_scratch().subspan(u64{2} * tree * table.rows, table.rows);
  }
};

Learner::Learner(Queue& queue, const BinnedTable& table, const Parameters& parameters, u32 outputs,
                 Span<u32> scratch, const MemoryPlan& plan, Collective* collective)
    : state_(new State{
          queue, table,
          WaveExecutor(queue, table, parameters,
                       std::min(plan.max_trees, trees_that_share(queue, table, parameters, outputs,
                                                                 collective != nullptr)),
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

u32 Learner::max_trees() const {
  // A tree's samples by node follow on from however many the tree before it drew.
  const bool is_alone =
      SerialGrower::is_needed(state_->parameters) || state_->sampler.samples_by_node();
  return is_alone ? 1 : state_->executor.max_trees();
}

void Learner::start(u32 trees, Span<const f32> gradients, Span<const f32> hessians,
                    const Bag& bag) {
  State& s = *state_;
  if (!s.growth) s.growth = std::make_unique<Growth>(s.executor, s.sampler, s.parameters);
  s.inputs = {trees, gradients, hessians, bag};
  s.growth->planner.prepare(trees, s.trees);
  s.trees += trees;
  s.queue_trees();
}

void Learner::read_with_trees(std::span<const Readback> copies) {
  state_->growth->reader.read(copies);
}

std::vector<Tree> Learner::finish() {
  State& s = *state_;
  TreeReader& reader = s.growth->reader;
  reader.read();
  while (s.advance(reader.progress())) reader.read();
  if (!s.growth->serial) s.growth->planner.conclude(reader.progress());

  std::vector<Tree> trees;
  const u32 bagged = reader.progress().front().bagged;
  for (u32 i = 0; i < s.inputs.trees; ++i) {
    trees.push_back(reader.tree(i));
    if (bagged == s.table.rows) continue;
    assign_row_leaves(s.queue, s.table, trees.back(),
                      s.inputs.bag.rows.subspan(bagged, s.table.rows - bagged),
                      s.leaves_of_rows(i));
  }
  return trees;
}

Span<const u32> Learner::leaves_of_rows(u32 tree) const { return state_->leaves_of_rows(tree); }

void Learner::add_to_scores(u32 tree, double factor, Span<Real> scores) {
  add_shrunk_values(state_->queue, state_->growth->reader.leaf_values(tree), factor,
                    leaves_of_rows(tree), scores);
}

void Learner::add_to_scores(u32 tree, const Tree& changed, Span<Real> scores) {
  add_leaf_values(state_->queue, changed, leaves_of_rows(tree), scores);
}

Learner::RandomState Learner::random_state() const {
  return {state_->sampler.random().state(), state_->trees};
}

void Learner::set_random_state(RandomState state) {
  state_->sampler.random() = Random(int(state[0]));
  state_->trees = state[1];
}

}  // namespace tanglewood::boost
