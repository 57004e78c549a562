// The messages are those that programs written for LightGBM look for.
#include "tanglewood/boost/early_stopping.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "boost/log.h"

namespace tanglewood::gbdt {
namespace {

/// The `min_delta` of each result. A metric has the same on every data set.
std::vector<double> delta_of_each(const EvalResults& results, std::vector<double> given) {
  if (given.empty()) given = {0};
  if (const double least = std::ranges::min(given); least < 0) {
    fail("Early stopping min_delta must be non-negative, got ", least);
  }
  std::vector<std::string_view> metrics;
  std::vector<double> deltas;
  for (const EvalResult& result : results) {
    const std::size_t place = std::ranges::find(metrics, result.metric) - metrics.begin();
    if (place == metrics.size()) metrics.push_back(result.metric);
    deltas.push_back(given[place % given.size()]);
  }
  if (given.size() != 1 && given.size() != metrics.size()) {
    fail("Must provide a single value for min_delta or as many as metrics.");
  }
  return deltas;
}

}  // namespace

struct EarlyStopping::Impl {
  /// The best so far of one result.
  struct Best {
    double value;
    double min_delta;
    BestRound round;
  };

  EarlyStoppingOptions options;
  std::string training_set;
  bool is_dart;
  bool has_started = false;
  std::vector<Best> bests{};  // empty unless the rule is enabled

  void start(const Round& round) {
    const EvalResults& results = round.results;
    if (results.empty()) {
      fail("For early stopping, at least one dataset and eval metric is required for evaluation");
    }
    const auto is_training = [&](const EvalResult& r) { return r.dataset == training_set; };
    if (is_dart) {
      boost::log_message(LogLevel::alert, "Early stopping is not available in dart mode");
    } else if (std::ranges::all_of(results, is_training)) {
      boost::log_message(LogLevel::alert, "Only training set found, disabling early stopping.");
    } else {
      report("Training until validation scores don't improve for ", options.rounds, " rounds");
      for (const double delta : delta_of_each(results, options.min_delta)) {
        bests.push_back({results[bests.size()].value, delta, {round.index, results}});
      }
    }
    has_started = true;
  }

  void report(const auto&... parts) const {
    if (options.verbose) boost::log_message(LogLevel::report, concat(parts...));
  }
};

EarlyStopping::EarlyStopping(EarlyStoppingOptions options, std::string training_set, bool is_dart)
    : impl_(std::make_unique<Impl>(Impl{std::move(options), std::move(training_set), is_dart})) {}

EarlyStopping::EarlyStopping(EarlyStopping&&) noexcept = default;
EarlyStopping& EarlyStopping::operator=(EarlyStopping&&) noexcept = default;
EarlyStopping::~EarlyStopping() = default;

bool EarlyStopping::is_enabled() const { return !impl_->bests.empty(); }

std::optional<BestRound> EarlyStopping::update(const Round& round) {
  const EarlyStoppingOptions& options = impl_->options;
  if (options.rounds > 0 && !impl_->has_started) impl_->start(round);
  if (!is_enabled()) return std::nullopt;
  if (round.results.size() > impl_->bests.size()) {
    fail("round ", round.index, " has ", round.results.size(), " results, and the first had ",
         impl_->bests.size());
  }
  for (std::size_t i = 0; i < round.results.size(); ++i) {
    const EvalResult& result = round.results[i];
    Impl::Best& best = impl_->bests[i];
    if (result.higher_is_better ? result.value > best.value + best.min_delta
                                : result.value < best.value - best.min_delta) {
      best.value = result.value;
      best.round = {round.index, round.results};
    }
    if (result.dataset == impl_->training_set) continue;
    if (options.first_metric_only && result.metric != round.results.front().metric) continue;
    const bool has_stalled = round.index - best.round.index >= options.rounds;
    if (!has_stalled && round.index != round.end - 1) continue;
    impl_->report(has_stalled ? "Early stopping, best iteration is:"
                              : "Did not meet early stopping. Best iteration is:",
                  "\n[", best.round.index + 1, "]\t", to_string(best.round.results));
    if (options.first_metric_only) impl_->report("Evaluated only: ", result.metric);
    return best.round;
  }
  return std::nullopt;
}

}  // namespace tanglewood::gbdt
