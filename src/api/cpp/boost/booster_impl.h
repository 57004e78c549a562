#pragma once

#include <memory>
#include <string>
#include <vector>

#include "api/cpp/boost/impl.h"
#include "boost/booster.h"
#include "tanglewood/boost/booster.h"

namespace tanglewood::gbdt {

struct Booster::Impl {
  struct NamedSet {
    std::string name;
    Dataset data;
  };

  explicit Impl(boost::Model model) : engine(std::move(model)) {}
  // A nested class is exported with the one around it, unless it says otherwise.
  [[gnu::visibility("hidden")]] Impl(boost::Model init_model, const Parameters& parameters,
                                     const Dataset& data,
                                     const std::shared_ptr<boost::FoldLearner>& folds = {});

  /// The same, with the checks that a refit does without.
  [[gnu::visibility("hidden")]] static std::unique_ptr<Impl> start_training(
      boost::Model init_model, const Parameters& parameters, const Dataset& data,
      const std::shared_ptr<boost::FoldLearner>& folds = {});

  static std::shared_ptr<const boost::Dataset> engine_of(const Dataset& data) {
    return {data.impl_, &data.impl_->engine};
  }

  [[nodiscard]] boost::Model model() const { return engine.read(std::identity{}); }

  boost::Booster engine;
  /// The trainer's data sets, in its order. The engine's lock guards them.
  std::vector<NamedSet> sets;
  /// The rounds of the initial or refitted model, from whose scores every data set must start.
  std::int64_t init_rounds = 0;
};

}  // namespace tanglewood::gbdt
