// Models, training and prediction. The interpreter's lock is let go before a booster's own is
// taken, since whoever holds that may need the interpreter to log or to check for Ctrl-C.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "boost/booster.h"
#include "boost/model/formats.h"
#include "python/boost/arrays.h"

namespace tanglewood::python {
namespace {

using namespace boost;  // NOLINT(google-build-using-namespace)
using Class = nb::class_<Booster>;
using SharedData = std::shared_ptr<Dataset>;

Model model_of(const Booster& booster) { return booster.read(std::identity{}); }

/// A method that returns a member of the model.
auto getter(auto member) {
  return [member](const Booster& self) {
    return self.read([&](const Model& model) { return std::invoke(member, model); });
  };
}

/// A method that calls `function` on the model, or the trainer, with its own arguments.
template <class Result, class Part, class... Arguments>
auto method(Result (*function)(Part&, Arguments...)) {
  return [function](Booster& self, Arguments... arguments) {
    const auto call = [&](Part& part) { return function(part, arguments...); };
    if constexpr (std::is_same_v<Part, Trainer>) return self.train(call);
    if constexpr (std::is_same_v<Part, Model>) return self.edit(call);
    if constexpr (std::is_same_v<Part, const Model>) return self.read(call);
  };
}

void def(Class& type, const char* name, auto function) {
  type.def(name, method(+function), Unlocked());
}

/// The same, for a function whose numbers or bytes Python then takes over.
template <class Result, class Part, class... Arguments>
void def_bulk(Class& type, const char* name, Result (*function)(Part&, Arguments...)) {
  type.def(name, [call = method(function)](Booster& self, Arguments... arguments) -> nb::object {
    Result result = unlocked([&] { return call(self, arguments...); });
    if constexpr (std::is_same_v<Result, std::string>) {
      return to_bytes(result);
    } else {
      return to_numpy(std::move(result));
    }
  });
}

Importance importance(bool by_gain) { return by_gain ? Importance::gain : Importance::split; }

auto& leaf_value(auto& model, i64 tree, i64 leaf) {
  if (tree < 0 || tree >= std::ssize(model.trees)) {
    fail("tree_id is ", tree, ", but the model has ", model.trees.size(), " trees");
  }
  auto& leaves = model.trees[tree].leaves;
  if (leaf < 0 || leaf >= std::ssize(leaves)) {
    fail("leaf_id is ", leaf, ", but tree ", tree, " has ", leaves.size(), " leaves");
  }
  return leaves[leaf].value;
}

void define_model(Class& type) {
  type.def(
          "__init__",
          [](Booster* self, std::string_view text) { new (self) Booster(parse_model(text)); },
          Unlocked())
      .def(
          "__init__",
          [](Booster* self, const Booster& other) { new (self) Booster(model_of(other)); },
          Unlocked())
      .def("rounds", getter(&Model::rounds), Unlocked())
      .def("features", getter(&Model::features), Unlocked())
      .def("feature_names", getter(&Model::feature_names), Unlocked())
      .def("parameters", getter(&Model::parameters), Unlocked())
      .def("categories", getter(&Model::pandas_categorical), Unlocked())
      .def("bounds", getter(&Model::bounds), Unlocked());
  def(type, "outputs", [](const Model& model) { return model.loss.outputs; });
  def(type, "objective", [](const Model& model) { return model.loss.name; });
  def(type, "set_categories",
      [](Model& model, const std::string& json) { model.pandas_categorical = json; });
  def(type, "to_text", [](const Model& model, i64 first, i64 count, bool by_gain, bool exact) {
    return to_text(model, {{first, count}, importance(by_gain), exact});
  });
  def(type, "to_json", [](const Model& model, i64 first, i64 count, bool by_gain) {
    return to_json(model, {{first, count}, importance(by_gain)});
  });
  def_bulk(
      type, "importances", +[](const Model& model, bool by_gain, i64 rounds) {
        return model.importances(importance(by_gain), rounds);
      });
  def(type, "shuffle", [](Model& model, i64 first, i64 end) { model.shuffle(first, end); });
  def(type, "leaf_value",
      [](const Model& model, i64 tree, i64 leaf) { return leaf_value(model, tree, leaf); });
  def(type, "set_leaf_value", [](Model& model, i64 tree, i64 leaf, double value) {
    leaf_value(model, tree, leaf) = value;
  });
}

void define_training(Class& type) {
  type.def(
      "__init__",
      [](Booster* self, const Settings& settings, SharedData data, const Booster* inherited) {
        new (self) Booster(inherited != nullptr ? model_of(*inherited) : Model{},
                           parse_parameters(settings), std::move(data));
      },
      nb::arg(), nb::arg(), nb::arg().none(), Unlocked());
  type.def(
      "end_training",
      [](Booster& self, i64 kept_rounds) {
        self.end_training();
        self.edit([&](Model& m) { m.trees.resize(m.trees_of({0, kept_rounds}).size()); });
      },
      Unlocked());
  def(type, "add_validation_set",
      [](Trainer& trainer, const SharedData& data) { trainer.add_validation_set(data); });
  def(type, "replace_training_set",
      [](Trainer& trainer, const SharedData& data) { trainer.replace_training_set(data); });
  def(type, "reset_parameters",
      [](Trainer& trainer, const Settings& settings) { trainer.reset_parameters(settings); });
  def(type, "train_round", [](Trainer& trainer) { return trainer.train_round(std::nullopt); });
  def(type, "train_round",
      [](Trainer& trainer, const Vector<f32>& gradients, const Vector<f32>& hessians) {
        return trainer.train_round({{span_of(gradients), span_of(hessians)}});
      });
  def(type, "roll_back", [](Trainer& trainer) { trainer.roll_back(); });
  def(type, "refit",
      [](Trainer& trainer, const Vector<i32>& leaves) { trainer.refit(span_of(leaves)); });
  def(type, "measure", [](Trainer& trainer, std::size_t set) {
    std::vector<std::tuple<std::string, double, bool>> results;
    for (const auto& [metric, value] : trainer.measure(set)) {
      results.emplace_back(metric.name, value, metric.higher_is_better);
    }
    return results;
  });
  def_bulk(
      type, "predictions",
      +[](Trainer& trainer, std::size_t set) { return trainer.predictions(set); });
  def_bulk(
      type, "scores_for_objective",
      +[](Trainer& trainer) { return trainer.scores_for_objective(); });
  def_bulk(type, "state", +[](Trainer& trainer) { return trainer.state(); });
  def(type, "resume", [](Trainer& trainer, std::string_view model, const Vector<u8>& state) {
    trainer.resume(parse_model(model), text_of(state));
  });
}

nb::object predict(const Booster& self, const Matrix& matrix, PredictType answer, i64 first,
                   i64 count, const Parameters& parameters) {
  Predictions result =
      unlocked([&] { return self.predict(matrix, answer, {first, count}, parameters); });
  if (result.leaves) return to_numpy(std::move(result.leaves), {result.rows, result.columns});
  if (result.columns == 1) return to_numpy(std::move(result.values), {result.rows});
  return to_numpy(std::move(result.values), {result.rows, result.columns});
}

const Bindings bindings("boost", [](nb::module_& module) {
  nb::enum_<PredictType>(module, "Answer")
      .value("prediction", PredictType::prediction)
      .value("raw_score", PredictType::raw_score)
      .value("leaf", PredictType::leaf)
      .value("contribution", PredictType::contribution);
  Class type(module, "Booster");
  type.def("predict", &predict);
  define_model(type);
  define_training(type);
});

}  // namespace
}  // namespace tanglewood::python
