#include "boost/booster.h"

#include "boost/device.h"
#include "runtime/backend.h"
#include "runtime/interrupt.h"

namespace tanglewood::boost {
namespace {

/// Preparing trees costs about as much as taking this many rows through them as they are. So a few
/// rows do not pay for a whole model after each edit, or for each range of rounds.
constexpr u64 max_unprepared_rows = 128;

}  // namespace

Booster::Booster(Model init_model, const Parameters& parameters,
                 std::shared_ptr<const Dataset> data, const std::shared_ptr<FoldLearner>& folds)
    : model_(std::move(init_model)) {
  if (folds) mutex_ = folds->mutex();
  const std::lock_guard lock(*mutex_);
  trainer_ = std::make_unique<TrainerGroup>(model_, parameters, std::move(data), folds);
}

Booster::~Booster() {
  const std::lock_guard lock(*mutex_);  // another fold may be using the trainer's queue
  trainer_.reset();
}

TrainerGroup& Booster::trainer() {
  if (!trainer_) {
    fail("this Booster has no training set: train it with keep_training_booster=True to go on");
  }
  return *trainer_;
}

void Booster::check_not_forked_during_edit() const {
  if (edit_ && edit_->forked()) fail("this process was forked while the Booster was being changed");
}

void Booster::end_training() {
  const std::lock_guard lock(*mutex_);
  check_not_forked_during_edit();
  trainer_.reset();
}

Predictions Booster::predict(const Matrix& matrix, PredictType type, Rounds rounds,
                             const Parameters& parameters) const {
  const Workload workload = explains(type) ? Workload::contributions : Workload::prediction;
  const std::shared_ptr<Queue> queue = open_queue(parameters, matrix, workload);
  EarlyStop stop;
  Predictions result;
  const auto predictor = read([&](const Model& model) -> std::shared_ptr<Predictor> {
    if (matrix.columns() != model.features() && !parameters.predict_disable_shape_check) {
      fail("The number of features in data (", matrix.columns(),
           ") is not the same as it was in training data (", model.features(),
           "). With predict_disable_shape_check=true, absent features count as 0.");
    }
    if (parameters.pred_early_stop && model.loss.allows_early_stop()) {
      stop = {u32(parameters.pred_early_stop_freq), parameters.pred_early_stop_margin};
    }
    if (predictor_ && predictor_->serves(*queue, rounds)) return predictor_;
    if (std::exchange(unprepared_rounds_, rounds) != rounds) unprepared_rows_ = 0;
    unprepared_rows_ += matrix.rows() + 3;  // the first also waits for the trees to reach the cache
    if (unprepared_rows_ <= max_unprepared_rows && queue->capabilities().runs_cpu_loops &&
        !explains(type) && stop.every == 0) {
      result = Predictor(model, rounds).predict(*queue, matrix, type, stop);
      return nullptr;
    }
    return predictor_ = std::make_shared<Predictor>(open_beside(*queue), model, rounds);
  });
  if (!predictor) return result;
  const Interruptible interruptible;
  const bool on_cpu = queue->capabilities().runs_cpu_loops;
  return predictor->predict(*queue, matrix, type, stop,
                            on_cpu ? UINT64_MAX : memory_budget(*queue, parameters));
}

}  // namespace tanglewood::boost
