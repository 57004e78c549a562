// Models, training and prediction. The GIL is released before a booster's own lock is taken, since
// whoever holds that may need the GIL to log or to check for Ctrl-C.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <optional>

#include "python/boost/bindings.h"
#include "tanglewood/boost/booster.h"
#include "tanglewood/boost/folds.h"

namespace tanglewood::python {
namespace {

using namespace nb::literals;  // NOLINT(google-build-using-namespace)
using gbdt::Booster;
using gbdt::Dataset;
using gbdt::Folds;
using gbdt::Importance;
using gbdt::Matrix;
using gbdt::Parameters;
using gbdt::PredictType;
using std::int64_t;

void define_model(nb::class_<Booster>& type) {
  type.def_static("from_text", &Booster::from_text, "text"_a, WithoutGil())
      .def_static(
          "from_text",
          [](const nb::bytes& text) {
            const std::string_view view(text.c_str(), text.size());
            return without_gil([&] { return Booster::from_text(view); });
          },
          "text"_a)
      .def("clone", &Booster::clone, WithoutGil())
      .def("rounds", &Booster::rounds, WithoutGil())
      .def("outputs", &Booster::outputs, WithoutGil())
      .def("features", &Booster::features, WithoutGil())
      .def("feature_names", &Booster::feature_names, WithoutGil())
      .def("objective", &Booster::objective, WithoutGil())
      .def("parameters", &Booster::parameters, WithoutGil())
      .def("label_index", &Booster::label_index, WithoutGil())
      .def("pandas_categorical", &Booster::pandas_categorical, WithoutGil())
      .def("set_pandas_categorical", &Booster::set_pandas_categorical, "json"_a, WithoutGil())
      .def("pandas_categorical_columns", &Booster::pandas_categorical_columns, WithoutGil())
      .def("set_pandas_categorical_columns", &Booster::set_pandas_categorical_columns, "columns"_a,
           WithoutGil())
      .def("bounds", &Booster::bounds, WithoutGil())
      .def("leaf_value", &Booster::leaf_value, "tree"_a, "leaf"_a, WithoutGil())
      .def("set_leaf_value", &Booster::set_leaf_value, "tree"_a, "leaf"_a, "value"_a, WithoutGil())
      .def("shuffle_rounds", &Booster::shuffle_rounds, "first"_a, "end"_a, WithoutGil())
      .def(
          "to_text",
          [](const Booster& self, int64_t first, int64_t count, Importance importance) {
            return self.to_text({first, count}, importance);
          },
          "first"_a, "count"_a, "importance"_a, WithoutGil())
      .def(
          "to_json",
          [](const Booster& self, int64_t first, int64_t count, Importance importance) {
            return self.to_json({first, count}, importance);
          },
          "first"_a, "count"_a, "importance"_a, WithoutGil())
      .def(
          "feature_importances",
          [](const Booster& self, Importance importance, int64_t rounds) {
            return to_numpy(
                without_gil([&] { return self.feature_importances(importance, rounds); }));
          },
          "importance"_a, "rounds"_a);
}

/// The built-in results, and what a custom metric gets. One in Python may give any number of
/// results, so it cannot itself be a `Metric`.
auto evaluate_with_rows(Booster& self, std::size_t set) {
  std::vector<double> predictions;
  std::optional<Dataset> rows;
  const gbdt::Metric keep{"", [&](std::span<const double> values, const Dataset& data) {
                            predictions.assign(values.begin(), values.end());
                            rows = data;
                            return 0.0;
                          }};
  gbdt::EvalResults results = without_gil([&] { return self.evaluate(set, {&keep, 1}); });
  results.pop_back();
  return std::tuple(std::move(results), to_numpy(std::move(predictions)), std::move(rows).value());
}

void define_training(nb::class_<Booster>& type) {
  type.def(nb::init<const Dataset&, const Parameters&>(), "training_set"_a, "parameters"_a,
           WithoutGil())
      .def(nb::init<const Dataset&, const Parameters&, const Booster&>(), "training_set"_a,
           "parameters"_a, "init_model"_a, WithoutGil())
      .def("add_validation_set", &Booster::add_validation_set, "data"_a, "name"_a, WithoutGil())
      .def("set_training_set", &Booster::set_training_set, "data"_a, WithoutGil())
      .def("reset_parameters", &Booster::reset_parameters, "changes"_a, WithoutGil())
      .def("train_round", nb::overload_cast<>(&Booster::train_round), WithoutGil())
      .def(
          "train_round",
          [](Booster& self, const Vector<float>& gradients, const Vector<float>& hessians) {
            return self.train_round(span_of(gradients), span_of(hessians));
          },
          "gradients"_a, "hessians"_a, WithoutGil())
      .def("objective_scores",
           [](Booster& self) {
             return to_numpy(without_gil([&] { return self.objective_scores(); }));
           })
      .def("rollback_round", &Booster::rollback_round, WithoutGil())
      .def(
          "evaluate", [](Booster& self, std::size_t set) { return self.evaluate(set); }, "index"_a,
          WithoutGil())
      .def("evaluate_with_rows", &evaluate_with_rows, "index"_a)
      .def(
          "dataset_predictions",
          [](Booster& self, std::size_t set) {
            return to_numpy(without_gil([&] { return self.dataset_predictions(set); }));
          },
          "index"_a)
      .def(
          "dataset_predictions",
          [](Booster& self, const Dataset& data, int64_t rounds) {
            return to_numpy(without_gil([&] { return self.dataset_predictions(data, rounds); }));
          },
          "data"_a, "rounds"_a)
      .def(
          "save_checkpoint",
          [](Booster& self, const std::filesystem::path& path, int64_t begin,
             const std::vector<gbdt::EvalResults>& history) {
            self.save_checkpoint(path, begin, history);
          },
          "path"_a, "begin"_a, "history"_a, WithoutGil())
      .def("resume", &Booster::resume, "checkpoint"_a, WithoutGil())
      .def("end_training", &Booster::end_training, "rounds"_a, WithoutGil())
      .def("refit",
           nb::overload_cast<const Matrix&, const Dataset&, const Parameters&, const Parameters&>(
               &Booster::refit, nb::const_),
           "features"_a, "data"_a, "parameters"_a, "prediction"_a, WithoutGil());
}

void define_folds(nb::module_& module) {
  nb::class_<Folds>(module, "Folds")
      .def(nb::init<const Dataset&, std::uint32_t>(), "whole"_a, "count"_a)
      .def(
          "add",
          [](Folds& self, const Dataset& data, const Parameters& parameters, const Booster* start) {
            auto booster = without_gil([&] {
              return start ? self.add(data, parameters, *start) : self.add(data, parameters);
            });
            // Freeing a fold takes the lock that it shares with the others.
            Booster* const address = booster.get();
            return std::shared_ptr<Booster>(address,
                                            [owner = std::move(booster)](Booster*) mutable {
                                              without_gil([&] { owner.reset(); });
                                            });
          },
          "training_set"_a, "parameters"_a, "init_model"_a = nb::none())
      .def("train_round", &Folds::train_round, WithoutGil());
}

/// One column gives one dimension.
NumpyArray<double> as_array(gbdt::Predictions<double> result) {
  if (result.columns == 1) return to_numpy(std::move(result.data), {result.rows});
  return to_numpy(std::move(result.data), {result.rows, result.columns});
}

NumpyArray<double> predict(const Booster& self, const Matrix& features, PredictType type,
                           int64_t first, int64_t count, const Parameters& parameters) {
  return as_array(
      without_gil([&] { return self.predict(features, {type, {first, count}}, parameters); }));
}

NumpyArray<double> predict_quantiles(const Booster& self, const Matrix& features,
                                     const std::vector<double>& alphas, int64_t first,
                                     int64_t count, const Parameters& parameters) {
  return as_array(without_gil(
      [&] { return self.predict_quantiles(features, alphas, {first, count}, parameters); }));
}

NumpyArray<std::int32_t> predict_leaves(const Booster& self, const Matrix& features, int64_t first,
                                        int64_t count, const Parameters& parameters) {
  auto result =
      without_gil([&] { return self.predict_leaves(features, {first, count}, parameters); });
  return to_numpy(std::move(result.data), {result.rows, result.columns});
}

auto predict_used_contributions(const Booster& self, const Matrix& features, int64_t first,
                                int64_t count, const Parameters& parameters) {
  auto [used, result] = without_gil(
      [&] { return self.predict_used_contributions(features, {first, count}, parameters); });
  return std::pair(to_numpy(std::move(used)),
                   to_numpy(std::move(result.data), {result.rows, result.columns}));
}

const Bindings bindings("boost", [](nb::module_& module) {
  nb::enum_<PredictType>(module, "PredictType")
      .value("prediction", PredictType::prediction)
      .value("raw_score", PredictType::raw_score)
      .value("contribution", PredictType::contribution)
      .value("interaction", PredictType::interaction);
  nb::enum_<Importance>(module, "Importance")
      .value("split", Importance::split)
      .value("gain", Importance::gain);
  nb::class_<Booster> type(module, "Booster");
  type.def("predict", &predict, "features"_a, "type"_a, "first"_a, "count"_a, "parameters"_a)
      .def("predict_leaves", &predict_leaves, "features"_a, "first"_a, "count"_a, "parameters"_a)
      .def("predict_quantiles", &predict_quantiles, "features"_a, "alphas"_a, "first"_a, "count"_a,
           "parameters"_a)
      .def("predict_used_contributions", &predict_used_contributions, "features"_a, "first"_a,
           "count"_a, "parameters"_a);
  define_model(type);
  define_training(type);
  define_folds(module);
});

}  // namespace
}  // namespace tanglewood::python
