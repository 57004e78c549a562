// The loop over rounds, and its callbacks. `Booster::train` runs it on one model; run it yourself
// to train several in step, as cross-validation does.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tanglewood/boost/evaluation.h"

namespace tanglewood::gbdt {

/// The last round to keep, from 0, with its results.
struct BestRound {
  std::int64_t index = 0;
  EvalResults results{};
};

/// The state of training, which a callback gets.
struct Round {
  /// This round's number, from 0. The rounds of an initial model count.
  std::int64_t index = 0;
  /// The run's first round, and the one after its last.
  std::int64_t begin = 0;
  std::int64_t end = 0;
  /// Empty before the round. Later callbacks see what one adds.
  EvalResults results{};
  /// Whether the round was trained before a checkpoint, and is only being shown.
  bool is_replay = false;
  /// A callback sets this to end training at once.
  std::optional<BestRound> stop{};
};

struct Callback {
  enum class When : std::uint8_t {
    after_round,
    before_round,
    /// Also after each round before a checkpoint, for a callback that keeps a history.
    after_round_or_replay,
  };

  std::function<void(Round& round)> call;
  When when = When::after_round;
};

struct TrainResult {
  /// The number of rounds up to the one that a callback chose, or 0 if none did.
  std::int64_t best_iteration = 0;
  /// The results of that round, or else of the last.
  EvalResults best_results{};
  /// The results of every round from the run's first.
  std::vector<EvalResults> history{};
};

struct LoopOptions {
  /// How many rounds to train.
  std::int64_t rounds = 0;
  /// The number of the run's first round.
  std::int64_t begin = 0;
  /// The results of the rounds from `begin` that a checkpoint already holds.
  std::vector<EvalResults> history{};
  /// They run in this order.
  std::vector<Callback> callbacks{};
};

/// Calls `step`, which trains and evaluates one round, with the callbacks around it. An exception
/// from either ends the loop, and reaches the caller.
TANGLEWOOD_API TrainResult run_training_loop(const std::function<EvalResults()>& step,
                                             LoopOptions options);

/// A callback that reports the results of every `period`th round to the log.
TANGLEWOOD_API Callback log_evaluation(std::int64_t period = 1);

}  // namespace tanglewood::gbdt
