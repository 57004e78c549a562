#include "tanglewood/boost/training_loop.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "boost/log.h"
#include "boost/text.h"

namespace tanglewood::gbdt {
namespace {

using When = Callback::When;

/// Calls those that are due, until one stops training.
void call_back(const std::vector<Callback>& callbacks, Round& round, bool is_before) {
  for (const Callback& callback : callbacks) {
    const bool is_due = round.is_replay ? callback.when == When::after_round_or_replay
                                        : is_before == (callback.when == When::before_round);
    if (is_due && !round.stop) callback.call(round);
  }
}

std::string six_digits(double value) {
  if (std::isnan(value)) return "nan";
  std::string text;
  boost::append_number(text, value, std::chars_format::general, 6);
  return text;
}

}  // namespace

std::string to_string(const EvalResults& results, bool with_std_dev) {
  std::string text;
  boost::append_joined(text, results, "\t", [&](const EvalResult& r) {
    return r.dataset + "'s " + r.metric + ": " + six_digits(r.value) +
           (with_std_dev && r.std_dev ? " + " + six_digits(*r.std_dev) : "");
  });
  return text;
}

TrainResult run_training_loop(const std::function<EvalResults()>& step, LoopOptions options) {
  if (options.rounds < 0) fail("the number of rounds cannot be ", options.rounds);
  const std::int64_t first_new = options.begin + std::ssize(options.history);
  const std::int64_t end = first_new + std::min(options.rounds, INT64_MAX - first_new);
  TrainResult result;
  for (std::int64_t index = options.begin; index < end; ++index) {
    Round round{.index = index, .begin = options.begin, .end = end, .is_replay = index < first_new};
    if (round.is_replay) {
      round.results = std::move(options.history[index - options.begin]);
    } else {
      call_back(options.callbacks, round, /*is_before=*/true);
      if (!round.stop) round.results = step();
    }
    if (!round.stop) {
      call_back(options.callbacks, round, /*is_before=*/false);
      result.history.push_back(std::move(round.results));
    }
    if (round.stop) {
      result.best_iteration = round.stop->index + 1;
      result.best_results = std::move(round.stop->results);
      return result;
    }
  }
  if (!result.history.empty()) result.best_results = result.history.back();
  return result;
}

Callback log_evaluation(std::int64_t period) {
  return {[period](const Round& round) {
    if (period <= 0 || round.results.empty() || (round.index + 1) % period != 0) return;
    boost::log_message(LogLevel::report,
                       '[' + std::to_string(round.index + 1) + "]\t" + to_string(round.results));
  }};
}

}  // namespace tanglewood::gbdt
