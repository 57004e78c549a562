#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "boost/data/dataset.h"
#include "boost/learner/learner.h"
#include "boost/parameters.h"

namespace tanglewood::boost {

/// Grows a round's trees for all the folds of a cross-validation in the same waves. It grows them
/// on the whole table, with each fold's rows as a bag, which gives the trees of the fold's own
/// table.
///
/// The folds must use its queue, and hold its mutex while they do.
class FoldLearner {
 public:
  /// Null unless that many folds can share waves on the device that the parameters name.
  static std::shared_ptr<FoldLearner> open(std::shared_ptr<const Dataset> whole,
                                           const Parameters& parameters, u32 folds);
  FoldLearner(std::shared_ptr<Queue> queue, std::shared_ptr<const Dataset> whole,
              Parameters parameters, u32 folds);

  [[nodiscard]] const std::shared_ptr<Queue>& queue() const { return queue_; }
  [[nodiscard]] const std::shared_ptr<ForkSafeMutex>& mutex() const { return mutex_; }

  /// Whether this can be the next fold: distinct rows of the whole, under the same parameters.
  [[nodiscard]] bool takes(const Dataset& data, const Parameters& parameters) const;
  /// Returns the fold's number.
  u32 add_fold(const Dataset& data);

  /// Whether these parameters let the trees of all folds share waves.
  [[nodiscard]] bool suits(const Parameters& parameters) const;
  /// Readies it for a round, once it has every fold.
  void configure(const Parameters& parameters);
  /// Takes a fold's gradients and hessians, as [output][its row], and its bag.
  void set_inputs(u32 fold, Span<const f32> gradients, Span<const f32> hessians, const Bag& bag);
  /// Queues the trees of all folds, and returns the state that the learner of each would then have.
  Learner::RandomState start(Learner::RandomState state);
  void read_with_trees(std::span<const Readback> copies) { learner_->read_with_trees(copies); }

  /// Returns false if some tree could not be grown. Each fold must then try for itself.
  bool finish();
  /// The finished trees of a fold, for its own rows.
  std::vector<GrownTree> take_trees(u32 fold);

 private:
  enum class Stage : u8 { started, finished, failed };

  std::shared_ptr<Queue> queue_;
  std::shared_ptr<ForkSafeMutex> mutex_ = std::make_shared<ForkSafeMutex>();
  std::shared_ptr<const Dataset> whole_;
  Parameters parameters_;
  u32 folds_;
  u32 outputs_;
  std::vector<u32> fold_rows_;

  Array<u32> rows_;  // [fold][row of the whole]: the fold's own, and then the others
  Array<u32> device_fold_rows_;
  Array<u32> bags_;
  Array<u32> bag_sizes_;
  Array<f32> derivatives_;  // the gradients and then the hessians
  Array<u32> own_leaves_;   // [tree][row of its fold], as far apart as the whole has rows

  std::shared_ptr<const BinnedTable> table_;
  std::optional<Learner> learner_;
  Stage stage_ = Stage::failed;
  std::vector<GrownTree> trees_;
};

}  // namespace tanglewood::boost
