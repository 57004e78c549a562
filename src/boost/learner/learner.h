#pragma once

#include <array>
#include <memory>

#include "boost/data/binned_table.h"
#include "boost/model/tree.h"
#include "boost/sampling/bag.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

class Collective;
struct Parameters;

/// Grows leaf-wise trees on one table. The queue, the table and the room must outlive it.
class Learner {
 public:
  /// Growing a tree overwrites a value for each row at the start of each half of `room`, once it
  /// has read its gradients and hessians. So they may lie there.
  Learner(Queue& queue, const BinnedTable& table, const Parameters& parameters, Span<u32> room,
          Collective* collective = nullptr);
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;
  ~Learner();

  /// Takes effect from the next tree.
  void reset_parameters(const Parameters& parameters);

  /// Grows a tree, not yet shrunk, from one value of each for every row of the table. A tree of one
  /// leaf means that no split was found. Throws if a value is not finite.
  Tree grow(Span<const f32> gradients, Span<const f32> hessians, const Bag& bag);

  /// The leaf of each row of the table, in the bag or not, in the tree grown last.
  [[nodiscard]] Span<const u32> leaves_of_rows() const;

  /// Adds to each row's score the value of its leaf. `tree` is the one grown last, with any values.
  void add_to_scores(const Tree& tree, Span<Real> scores);

  /// All that a learner remembers from one tree to the next.
  using RandomState = std::array<u32, 2>;
  [[nodiscard]] RandomState random_state() const;
  void set_random_state(RandomState state);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Adds to each row's score the value of its leaf in any tree whose splits fall between the bins
/// of the table's layout.
void add_to_scores(Queue& queue, const BinnedTable& table, const Tree& tree, Span<Real> scores);

}  // namespace tanglewood::boost
