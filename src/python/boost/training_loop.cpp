// The loop over rounds, early stopping and checkpoints. The loop keeps the GIL, since all that it
// calls is Python.
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "python/boost/bindings.h"
#include "tanglewood/boost/checkpoint.h"
#include "tanglewood/boost/early_stopping.h"
#include "tanglewood/boost/training_loop.h"

namespace tanglewood::python {
namespace {

using namespace nb::literals;  // NOLINT(google-build-using-namespace)
using gbdt::Callback;
using gbdt::Checkpoint;
using gbdt::EarlyStopping;
using gbdt::EvalResult;
using gbdt::EvalResults;
using gbdt::Round;
using std::int64_t;

void define_results(nb::module_& module) {
  nb::class_<EvalResult>(module, "EvalResult")
      .def(
          "__init__",
          [](EvalResult* self, std::string dataset, std::string metric, double value,
             bool higher_is_better, std::optional<double> std_dev) {
            new (self)
                EvalResult{std::move(dataset), std::move(metric), value, higher_is_better, std_dev};
          },
          "dataset"_a, "metric"_a, "value"_a, "higher_is_better"_a, "std_dev"_a.none())
      .def_ro("dataset", &EvalResult::dataset)
      .def_ro("metric", &EvalResult::metric)
      .def_ro("value", &EvalResult::value)
      .def_ro("higher_is_better", &EvalResult::higher_is_better)
      .def_ro("std_dev", &EvalResult::std_dev);
  module.def("to_string", &gbdt::to_string, "results"_a, "with_std_dev"_a);

  nb::class_<Checkpoint>(module, "Checkpoint")
      .def_static("from_text", &Checkpoint::from_text, "text"_a, "name"_a, WithoutGil())
      .def_prop_ro("begin_round", &Checkpoint::begin_round)
      .def_prop_ro("history", &Checkpoint::history, nb::rv_policy::copy);
}

/// A Python callback stops the loop by an exception. The results stay Python's own list, which
/// callbacks may change, so a `Round` has only those that it replays.
void run_training_loop(const std::function<void()>& step, int64_t rounds, int64_t begin,
                       std::vector<EvalResults> history, std::vector<Callback> callbacks) {
  const auto without_results = [&] {
    step();
    return EvalResults();
  };
  gbdt::run_training_loop(without_results,
                          {rounds, begin, std::move(history), std::move(callbacks)});
}

void define_loop(nb::module_& module) {
  nb::class_<Round>(module, "Round")
      .def_ro("index", &Round::index)
      .def_ro("begin", &Round::begin)
      .def_ro("end", &Round::end)
      .def_ro("results", &Round::results, nb::rv_policy::copy)
      .def_ro("is_replay", &Round::is_replay);
  nb::enum_<Callback::When>(module, "When")
      .value("after_round", Callback::When::after_round)
      .value("before_round", Callback::When::before_round)
      .value("after_round_or_replay", Callback::When::after_round_or_replay);
  nb::class_<Callback>(module, "Callback")
      .def(
          "__init__",
          [](Callback* self, std::function<void(Round)> call, Callback::When when) {
            new (self) Callback{std::move(call), when};
          },
          "call"_a, "when"_a);
  module.def("run_training_loop", &run_training_loop, "step"_a, "rounds"_a, "begin"_a, "history"_a,
             "callbacks"_a);
}

void define_early_stopping(nb::module_& module) {
  nb::class_<EarlyStopping>(module, "EarlyStopping")
      .def(
          "__init__",
          [](EarlyStopping* self, int64_t rounds, bool first_metric_only,
             std::vector<double> min_delta, bool verbose, std::string training_set, bool is_dart) {
            new (self) EarlyStopping({rounds, first_metric_only, std::move(min_delta), verbose},
                                     std::move(training_set), is_dart);
          },
          "rounds"_a, "first_metric_only"_a, "min_delta"_a, "verbose"_a, "training_set"_a,
          "is_dart"_a)
      .def(
          "update",
          [](EarlyStopping& self, int64_t index, int64_t end, EvalResults results) {
            const auto best =
                self.update({.index = index, .end = end, .results = std::move(results)});
            return best ? std::optional(best->index) : std::nullopt;
          },
          "index"_a, "end"_a, "results"_a)
      .def_prop_ro("is_enabled", &EarlyStopping::is_enabled);
}

const Bindings result_bindings("boost", &define_results);
const Bindings loop_bindings("boost", &define_loop);
const Bindings early_stopping_bindings("boost", &define_early_stopping);

}  // namespace
}  // namespace tanglewood::python
