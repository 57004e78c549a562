#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "boost/data/binned_table.h"
#include "boost/io/forced_files.h"
#include "boost/learner/growth_history.h"
#include "boost/learner/memory_plan.h"
#include "boost/learner/tree_inputs.h"
#include "boost/model/tree.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

class Collective;
struct Parameters;

/// A tree before shrinkage, with what the device holds of it until its learner starts again.
struct GrownTree {
  Tree tree;                       // of a single leaf, if no split was found
  Span<const u32> leaves_of_rows;  // in the bag or not
  Span<const Real> leaf_values;
};

/// Grows leaf-wise trees on one table. The queue, the table and the scratch must outlive it.
class Learner {
 public:
  /// `scratch` holds the row index, with a value for each row of each output in either half. Trees
  /// write to the start of each, and only after their gradients and hessians have been read, so
  /// those may share its memory if the outputs are grown in order.
  Learner(Queue& queue, const BinnedTable& table, const Parameters& parameters, u32 outputs,
          Span<u32> scratch, const MemoryPlan& plan, Collective* collective = nullptr);
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;
  ~Learner();

  /// Takes effect from the next tree.
  void reset_parameters(const Parameters& parameters);

  /// Frees its largest buffers until the next `start`.
  void release_memory();

  static bool can_share_waves(const Parameters& parameters);
  /// Whether it reads the gradients and hessians again, which then cannot lie in its scratch.
  static bool renews_leaves(const Parameters& parameters);
  /// How many trees can share their waves.
  [[nodiscard]] u32 max_trees() const;

  /// Queues the growth of some trees, whose inputs must stay as they are until `finish`. Trees that
  /// were started and not finished are dropped.
  void start(const TreeInputs& inputs);

  /// Makes some copies to the host, in the wait that `finish` would otherwise need.
  void read_with_trees(std::span<const Readback> copies);

  /// Throws if a value is not finite. Forced splits and cost-efficient boosting need a history,
  /// and add to it.
  std::vector<GrownTree> finish(std::span<const ForcedSplit> forced = {},
                                GrowthHistory* history = nullptr);
  /// The buffer of every `leaves_of_rows`, in which a tree's start at twice its index times the
  /// rows.
  [[nodiscard]] Span<const u32> leaves_of_all_trees() const;

  /// The only state that a learner carries from one tree to the next.
  using RandomState = std::array<u32, 2>;
  [[nodiscard]] RandomState random_state() const;
  void set_random_state(RandomState state);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tanglewood::boost
