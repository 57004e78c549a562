#pragma once

#include <cstdint>
#include <memory>

#include "tanglewood/boost/booster.h"

namespace tanglewood::gbdt {

/// The boosters of a cross-validation. Each grows the trees that it would alone, but on a GPU the
/// folds share their launches and waits. One thread uses it at a time.
class TANGLEWOOD_API Folds {
 public:
  /// For `count` folds, whose training sets are subsets of `whole`.
  Folds(const Dataset& whole, std::uint32_t count);
  Folds(Folds&&) noexcept;
  Folds& operator=(Folds&&) noexcept;
  ~Folds();

  /// Makes the next fold's booster, as its constructors do.
  std::shared_ptr<Booster> add(const Dataset& training_set, const Parameters& parameters);
  std::shared_ptr<Booster> add(const Dataset& training_set, const Parameters& parameters,
                               const Booster& init_model);

  /// Calls `train_round()` on each booster.
  void train_round();

 private:
  struct Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace tanglewood::gbdt
