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

/// Grows leaf-wise trees on one table. The queue, the table and the scratch must outlive it.
class Learner {
 public:
  /// `scratch` holds the row index, a value for each row at the start of each half. It is written
  /// only after the gradients and hessians have been read, so they may share its memory.
  Learner(Queue& queue, const BinnedTable& table, const Parameters& parameters, Span<u32> scratch,
          Collective* collective = nullptr);
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;
  ~Learner();

  /// Takes effect from the next tree.
  void reset_parameters(const Parameters& parameters);

  /// Grows a tree, before shrinkage, from a gradient and a hessian for every row of the table. A
  /// tree of one leaf means that no split was found. Throws if a value is not finite.
  Tree grow(Span<const f32> gradients, Span<const f32> hessians, const Bag& bag);

  /// The leaf of each row of the table, in the bag or not, in the tree grown last.
  [[nodiscard]] Span<const u32> leaves_of_rows() const;

  /// Adds to each row's score the value of its leaf. `tree` is the one grown last, with any values.
  void add_to_scores(const Tree& tree, Span<Real> scores);

  /// The only state that a learner carries from one tree to the next.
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
