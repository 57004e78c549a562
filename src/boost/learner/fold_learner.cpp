#include "boost/learner/fold_learner.h"

#include <algorithm>
#include <functional>

#include "boost/device.h"
#include "boost/learner/fold_learner.kernel.h"
#include "boost/objective/loss.h"
#include "runtime/interrupt.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

std::shared_ptr<FoldLearner> FoldLearner::open(std::shared_ptr<const Dataset> whole,
                                               const Parameters& parameters, u32 folds) {
  if (folds < 2 || parameters.num_gpu != 1 || whole->targets().shard.collective) return nullptr;
  std::shared_ptr<Queue> queue = open_queue(parameters, whole->cells());
  auto learner =
      std::make_shared<FoldLearner>(std::move(queue), std::move(whole), parameters, folds);
  return learner->suits(parameters) ? learner : nullptr;
}

FoldLearner::FoldLearner(std::shared_ptr<Queue> queue, std::shared_ptr<const Dataset> whole,
                         Parameters parameters, u32 folds)
    : queue_(std::move(queue)),
      whole_(std::move(whole)),
      parameters_(std::move(parameters)),
      folds_(folds),
      outputs_(Loss::of(parameters_, whole_->targets().label_columns).outputs) {}

/// No plan of memory counts what this takes, so it serves only tables that are small for the
/// device. One tree of a larger table fills the device anyway. Gradients are rounded to levels by
/// their place in the fold, which it does not keep.
bool FoldLearner::suits(const Parameters& parameters) const {
  const u64 trees = u64{folds_} * outputs_;
  return parameters.objective != "custom" && parameters.gpu_memory_limit == 0 &&
         !parameters.use_quantized_grad && !whole_->layout().used_features.empty() &&
         whole_->cells() <= room_for_sharing(*queue_) && Learner::can_share_waves(parameters) &&
         trees ==
             trees_that_share(*queue_, parameters, whole_->layout(), whole_->rows(), u32(trees));
}

bool FoldLearner::takes(const Dataset& data, const Parameters& parameters) const {
  const std::span<const u32> rows = data.rows_in(*whole_);
  return fold_rows_.size() < folds_ && parameters == parameters_ && !rows.empty() &&
         Loss::of(parameters, data.targets().label_columns).outputs == outputs_ &&
         std::ranges::adjacent_find(rows, std::greater_equal()) == rows.end();
}

u32 FoldLearner::add_fold(const Dataset& data) {
  const u32 count = whole_->rows();
  const std::span<const u32> own = data.rows_in(*whole_);
  std::vector<u8> is_own(count);
  for (const u32 row : own) is_own[row] = 1;
  // The others follow, without a branch that shuffled folds would mispredict.
  std::vector<u32> rows(count + 1);
  u32* next = std::ranges::copy(own, rows.data()).out;
  for (u32 row = 0; row < count; ++row) {
    *next = row;
    next += 1 - is_own[row];
  }
  if (rows_.empty()) rows_ = queue_->allocate<u32>(u64{folds_} * count);
  queue_->write(rows_.subspan(fold_rows_.size() * count, count), rows.data());
  fold_rows_.push_back(data.rows());
  return u32(fold_rows_.size()) - 1;
}

void FoldLearner::configure(const Parameters& parameters) {
  if (!learner_) {
    device_fold_rows_ = queue_->upload(fold_rows_);
    bags_ = queue_->allocate<u32>(rows_.size());
    bag_sizes_ = queue_->allocate<u32>(folds_);
    derivatives_ = queue_->allocate<f32>(2 * rows_.size() * outputs_);
    own_leaves_ = queue_->allocate<u32>(rows_.size() * outputs_);
    table_ = whole_->table(*queue_);
    learner_.emplace(*queue_, *table_, parameters, folds_ * outputs_, derivatives_.as<u32>(),
                     MemoryPlan{});
  }
  learner_->reset_parameters(parameters);
}

void FoldLearner::set_inputs(u32 fold, Span<const f32> gradients, Span<const f32> hessians,
                             const Bag& bag) {
  const u64 rows = whole_->rows();
  const auto part = [&](u64 index) {
    return derivatives_.subspan(index * outputs_ * rows, outputs_ * rows).as<u32>();
  };
  launch<SpreadFold>(*queue_, {rows, fold_rows_[fold], outputs_, !bag.rows.empty(), 0},
                     rows_.subspan(fold * rows, rows), gradients.as<u32>(), hessians.as<u32>(),
                     bag.rows, bag.size, part(fold), part(folds_ + fold),
                     bags_.subspan(fold * rows, rows), bag_sizes_.subspan(fold, 1));
}

Learner::RandomState FoldLearner::start(Learner::RandomState state) {
  const u64 half = derivatives_.size() / 2;
  stage_ = Stage::failed;
  learner_->set_random_state(state);
  learner_->start({folds_ * outputs_,
                   derivatives_.subspan(0, half),
                   derivatives_.subspan(half, half),
                   {bags_, bag_sizes_},
                   0,
                   fold_rows_});
  stage_ = Stage::started;
  return learner_->random_state();
}

bool FoldLearner::finish() {
  if (stage_ != Stage::started) return stage_ == Stage::finished;
  stage_ = Stage::failed;
  try {
    const Interruptible interruptible;
    trees_ = learner_->finish();
    launch<GatherFoldLeaves>(*queue_, {rows_.size(), whole_->rows(), outputs_}, rows_,
                             device_fold_rows_, learner_->leaves_of_all_trees(), own_leaves_);
  } catch (const Error&) {
    return false;  // the fold at fault will meet the error, and name a row of its own
  }
  stage_ = Stage::finished;
  return true;
}

std::vector<GrownTree> FoldLearner::take_trees(u32 fold) {
  std::vector<GrownTree> own;
  own.reserve(outputs_);
  for (u64 tree = u64{fold} * outputs_; own.size() < outputs_; ++tree) {
    own.push_back(std::move(trees_[tree]));
    own.back().leaves_of_rows = own_leaves_.subspan(tree * whole_->rows(), fold_rows_[fold]);
  }
  return own;
}

}  // namespace tanglewood::boost
