#include "boost/train/trainer_group.h"

#include <algorithm>

#include "boost/device.h"
#include "boost/log.h"

namespace tanglewood::boost {
namespace {

/// A worker's rows are not divided again.
Parameters within_worker(Parameters parameters, const Dataset& data) {
  if (parameters.num_gpu > 1 && data.targets().shard.collective) {
    warn("num_gpu=", parameters.num_gpu, " is ignored across workers: start a worker for each GPU");
    parameters.num_gpu = 1;
  }
  return parameters;
}

}  // namespace

TrainerGroup::TrainerGroup(Model& model, Parameters parameters, std::shared_ptr<const Dataset> data,
                           const std::shared_ptr<FoldLearner>& folds)
    : model_(model),
      first_parameters_(std::move(parameters)),
      init_trees_(model.trees.size()),
      queues_(folds
                  ? std::vector{folds->queue()}
                  : open_training_queues(within_worker(first_parameters_, *data), data->cells())) {
  if (size() == 1) {
    trainers_.push_back(
        std::make_unique<Trainer>(model, first_parameters_, queues_.front(), std::move(data)));
    if (folds) fold().join(folds);
    return;
  }
  lockstep_.emplace(size());
  sets_.push_back(divided(std::move(data)));
  start();
}

DividedDataset TrainerGroup::divided(std::shared_ptr<const Dataset> data) const {
  lockstep_->check_idle();
  return {std::move(data), *lockstep_, size(), queues_.front()->thread_pool()};
}

void TrainerGroup::start() {
  other_models_.assign(size() - 1, model_);
  trainers_.resize(size());
  lockstep_->run(
      [&](u32 rank) {
        trainers_[rank] =
            std::make_unique<Trainer>(rank == 0 ? model_ : other_models_[rank - 1],
                                      first_parameters_, queues_[rank], sets_.front().part(rank));
        for (const DividedDataset& set : std::span(sets_).subspan(1)) {
          trainers_[rank]->add_validation_set(set.part(rank));
        }
      },
      diverged_);
}

/// Divides the data anew, among new trainers that resume where the first one is. If that throws,
/// the model is whole and the next call tries again.
void TrainerGroup::restart() {
  if (!saved_) {
    TrainingState state = diverged_ ? trainers_.front()->state_without_scores() : joined_state();
    for (u32 rank = 1; diverged_ && rank < size(); ++rank) {
      std::ranges::copy(trainers_[rank]->state_without_scores().paid_rows,
                        std::back_inserter(state.paid_rows));
    }
    saved_.emplace(parameters(), std::move(state));
  }
  trainers_.clear();
  for (DividedDataset& set : sets_) set = divided(set.whole());
  Model reached = model_;
  model_.trees.resize(init_trees_);
  try {
    start();
    resume_each(reached, saved_->second);
  } catch (...) {
    trainers_.clear();
    model_ = std::move(reached);
    throw;
  }
  saved_.reset();
  diverged_ = false;
}

/// Brings the trainers up to date with what happened since the last call.
void TrainerGroup::prepare() {
  lockstep_->check_idle();
  if (std::exchange(was_edited_, false)) {
    for (Model& other : other_models_) other.trees = model_.trees;
  }
  if (saved_ || diverged_ || !std::ranges::all_of(sets_, &DividedDataset::update_targets))
    restart();
}

void TrainerGroup::on_each(const std::function<void(Trainer&, u32)>& step) {
  lockstep_->run([&](u32 rank) { step(*trainers_[rank], rank); }, diverged_);
}

template <class Get>
auto TrainerGroup::from_each(const Get& get) {
  std::vector<std::invoke_result_t<Get, Trainer&>> results(size());
  on_each([&](Trainer& trainer, u32 rank) { results[rank] = get(trainer); });
  return results;
}

const Parameters& TrainerGroup::parameters() const {
  return saved_ ? saved_->first : trainers_.front()->parameters();
}

void TrainerGroup::add_validation_set(std::shared_ptr<const Dataset> data) {
  if (!lockstep_) return trainers_.front()->add_validation_set(std::move(data));
  prepare();
  DividedDataset set = divided(std::move(data));
  on_each([&](Trainer& trainer, u32 rank) { trainer.add_validation_set(set.part(rank)); });
  sets_.push_back(std::move(set));
}

void TrainerGroup::set_training_set(std::shared_ptr<const Dataset> data) {
  if (!lockstep_) return trainers_.front()->set_training_set(std::move(data));
  if (data == sets_.front().whole()) return;
  prepare();
  DividedDataset set = divided(std::move(data));
  on_each([&](Trainer& trainer, u32 rank) { trainer.set_training_set(set.part(rank)); });
  sets_.front() = std::move(set);
}

void TrainerGroup::reset_parameters(const Settings& settings) {
  if (!lockstep_) return trainers_.front()->reset_parameters(settings);
  prepare();
  on_each([&](Trainer& trainer, u32) { trainer.reset_parameters(settings); });
}

bool TrainerGroup::train_round(const std::optional<CustomGradients>& custom) {
  if (!lockstep_) return trainers_.front()->train_round(custom);
  prepare();
  const DividedDataset& data = sets_.front();
  if (custom) custom->check(data.whole()->rows(), model_.loss.outputs);
  bool found = false;
  on_each([&](Trainer& trainer, u32 rank) {
    const bool own = custom ? trainer.train_round({{data.share_of(custom->gradients, rank),
                                                    data.share_of(custom->hessians, rank)}})
                            : trainer.train_round(std::nullopt);
    if (rank == 0) found = own;
  });
  return found;
}

void TrainerGroup::rollback_round() {
  if (!lockstep_) return trainers_.front()->rollback_round();
  prepare();
  on_each([](Trainer& trainer, u32) { trainer.rollback_round(); });
}

void TrainerGroup::expect_edit() {
  if (!lockstep_) trainers_.front()->abandon_next_round();
  was_edited_ = true;
}

void TrainerGroup::prepend(std::span<const Tree> trees) {
  expect_edit();
  model_.trees.insert(model_.trees.begin(), trees.begin(), trees.end());
  init_trees_ += trees.size();
  for (const auto& trainer : trainers_)
    trainer->add_init_rounds(trees.size() / model_.loss.outputs);
}

std::vector<double> TrainerGroup::objective_scores() {
  if (!lockstep_) return trainers_.front()->objective_scores();
  prepare();
  return sets_.front().joined(from_each(std::mem_fn(&Trainer::objective_scores)));
}

std::vector<MetricValue> TrainerGroup::evaluate(std::size_t set) {
  if (!lockstep_) return trainers_.front()->evaluate(set);
  prepare();
  return from_each([&](Trainer& trainer) { return trainer.evaluate(set); }).front();
}

std::vector<double> TrainerGroup::predictions(std::size_t set) {
  if (!lockstep_) return trainers_.front()->predictions(set);
  prepare();
  const auto shares = from_each([&](Trainer& trainer) { return trainer.predictions(set); });
  return sets_[set].joined(shares);
}

std::vector<double> TrainerGroup::predictions(std::shared_ptr<const Dataset> data, u32 rounds) {
  if (!lockstep_) return trainers_.front()->predictions(std::move(data), rounds);
  prepare();
  const DividedDataset set = divided(std::move(data));
  std::vector<std::vector<double>> shares(size());
  on_each([&](Trainer& trainer, u32 rank) {
    shares[rank] = trainer.predictions(set.part(rank), rounds);
  });
  return set.joined(shares);
}

void TrainerGroup::refit(std::span<const i32> leaves) {
  if (!lockstep_) return trainers_.front()->refit(leaves);
  prepare();
  const DividedDataset& data = sets_.front();
  const u64 trees = model_.trees.size();
  if (leaves.size() != data.whole()->rows() * trees) {
    fail("refit needs a leaf for each row and tree");
  }
  on_each([&](Trainer& trainer, u32 rank) {
    const std::shared_ptr<const Dataset> part = data.part(rank);
    trainer.refit(leaves.subspan(part->targets().shard.first_row * trees, part->rows() * trees));
  });
}

TrainingState TrainerGroup::joined_state() {
  return std::move(from_each(std::mem_fn(&Trainer::state)).front());
}

TrainingState TrainerGroup::state() {
  if (!lockstep_) return trainers_.front()->state();
  prepare();
  return joined_state();
}

void TrainerGroup::resume_each(const Model& checkpoint, const TrainingState& state) {
  on_each([&](Trainer& trainer, u32) { trainer.resume(checkpoint, state); });
}

void TrainerGroup::resume(const Model& checkpoint, const TrainingState& state) {
  if (!lockstep_) return trainers_.front()->resume(checkpoint, state);
  prepare();
  resume_each(checkpoint, state);
}

}  // namespace tanglewood::boost
