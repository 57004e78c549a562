#include "tanglewood/boost/folds.h"

#include <vector>

#include "api/cpp/boost/booster_impl.h"

namespace tanglewood::gbdt {

using boost::Trainer;
using boost::TrainerGroup;

struct [[gnu::visibility("hidden")]] Folds::Impl {
  std::shared_ptr<Booster> add(boost::Model init_model, const Parameters& parameters,
                               const Dataset& data) {
    if (boosters.size() == count) fail("all ", count, " folds have been added");
    const boost::Parameters& parsed = parameters.impl_->parsed;
    if (boosters.empty()) learner = boost::FoldLearner::open(whole, parsed, count);
    const bool joins = learner && learner->takes(*Booster::Impl::engine_of(data), parsed);
    if (!joins) learner.reset();
    boosters.push_back(std::make_shared<Booster>(
        Booster(Booster::Impl::start_training(std::move(init_model), parameters, data, learner))));
    if (boosters.size() == count) {
      are_joined = joins;
      // From here the trainers keep these, and free them when training ends.
      learner.reset();
      whole.reset();
    }
    return boosters.back();
  }

  /// Joined folds have one mutex, so the first one's lock covers them all.
  void on_all(void (*step)(std::span<Trainer* const>)) {
    if (!are_joined) return;
    boosters.front()->impl_->engine.train([&](TrainerGroup&) {
      std::vector<Trainer*> trainers;
      trainers.reserve(count);
      for (const auto& booster : boosters) trainers.push_back(&booster->impl_->engine.fold());
      step(trainers);
    });
  }

  std::shared_ptr<const boost::Dataset> whole;
  std::uint32_t count;
  std::shared_ptr<boost::FoldLearner> learner{};
  bool are_joined = false;
  std::vector<std::shared_ptr<Booster>> boosters{};
};

Folds::Folds(const Dataset& whole, std::uint32_t count)
    : impl_(new Impl{Booster::Impl::engine_of(whole), count}) {}
Folds::Folds(Folds&&) noexcept = default;
Folds& Folds::operator=(Folds&&) noexcept = default;
Folds::~Folds() = default;

std::shared_ptr<Booster> Folds::add(const Dataset& training_set, const Parameters& parameters) {
  return impl_->add({}, parameters, training_set);
}

std::shared_ptr<Booster> Folds::add(const Dataset& training_set, const Parameters& parameters,
                                    const Booster& init_model) {
  return impl_->add(init_model.impl_->model(), parameters, training_set);
}

void Folds::train_round() {
  impl_->on_all(&Trainer::start_round_together);
  for (const auto& booster : impl_->boosters) booster->train_round();
  impl_->on_all(&Trainer::start_next_round_together);
}

}  // namespace tanglewood::gbdt
