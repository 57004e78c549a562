// Tables in files.
#include "tanglewood/boost/table_file.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/boost/bindings.h"

namespace tanglewood::python {
namespace {

using namespace nb::literals;  // NOLINT(google-build-using-namespace)
using gbdt::FileTable;
using Hooks = gbdt::ReaderHooks;

/// The hooks of a Python object, which must outlive them. They are called without the GIL.
Hooks hooks_of(nb::handle helper) {
  const auto gunzip = [helper](std::string_view packed) {
    const nb::gil_scoped_acquire gil;
    std::string plain;
    try {
      for (const nb::handle part : helper.attr("gunzip")(nb::bytes(packed.data(), packed.size()))) {
        const auto bytes = nb::cast<nb::bytes>(part);
        plain.append(bytes.c_str(), bytes.size());
      }
    } catch (const nb::python_error& error) {
      if (!error.matches(helper.attr("GZIP_ERRORS"))) throw;
      throw Error(nb::str(error.value()).c_str());
    }
    return plain;
  };
  const auto open_parquet = [helper](std::optional<std::string_view> contents) {
    const nb::gil_scoped_acquire gil;
    const nb::object opened = helper.attr("open_parquet")(
        contents ? nb::object(nb::bytes(contents->data(), contents->size())) : nb::none());
    // The helper owns it, since the columns are destroyed without the GIL.
    helper.attr("parquet_file") = opened;
    const nb::handle file = opened;
    Hooks::Columns table;
    for (const nb::handle column : file.attr("columns")) {
      table.columns.push_back({nb::cast<std::string>(column[0]),
                               nb::cast<Hooks::Column::Kind>(column[1]),
                               nb::cast<std::string>(column[2])});
    }
    table.row_offsets = nb::cast<std::vector<std::size_t>>(file.attr("row_offsets"));
    table.distinct = [file](std::size_t column) {
      const nb::gil_scoped_acquire held;
      return nb::cast<std::vector<std::string>>(file.attr("distinct")(column));
    };
    table.read = [file](std::size_t batch, const std::vector<Hooks::Columns::Wanted>& wanted,
                        const std::vector<std::span<double>>& to) {
      const nb::gil_scoped_acquire held;
      nb::list arrays;
      for (const std::span<double> values : to) {
        arrays.append(
            nb::cast(NumpyArray<double>(values.data(), {values.size()}), nb::rv_policy::reference));
      }
      file.attr("read")(batch, wanted, arrays);
    };
    return table;
  };
  const auto match = [helper](const std::vector<Hooks::Candidate>& candidates,
                              const Hooks::Distinct& distinct) {
    const nb::gil_scoped_acquire gil;
    const Hooks::Distinct released = [&](const auto& features, bool with_marks) {
      return without_gil([&] { return distinct(features, with_marks); });
    };
    return nb::cast<Hooks::Matches>(
        helper.attr("match_categories")(nb::cast(candidates, nb::rv_policy::copy), released));
  };
  return {gunzip, open_parquet, match};
}

FileTable read_table(const std::filesystem::path& path, const gbdt::Settings& parameters,
                     std::vector<std::string> feature_names, std::string pandas_categorical,
                     std::optional<std::int32_t> label_index, bool labelled, nb::handle on_batch,
                     nb::handle on_large, nb::handle helper) {
  gbdt::TableOptions options{.feature_names = std::move(feature_names),
                             .pandas_categorical = std::move(pandas_categorical),
                             .label_index = label_index,
                             .labelled = labelled,
                             .hooks = hooks_of(helper)};
  if (!on_batch.is_none()) {
    options.on_batch = [on_batch](gbdt::Matrix batch, std::size_t first_row, std::size_t all_rows) {
      const nb::gil_scoped_acquire gil;
      on_batch(std::move(batch), first_row, all_rows);
    };
  }
  if (!on_large.is_none()) {
    options.on_large = [on_large](const gbdt::TableInfo& info, gbdt::Batches features) {
      const nb::gil_scoped_acquire gil;
      on_large(std::move(features), info.names, info.coded, info.pandas_categorical);
    };
  }
  return without_gil([&] { return gbdt::read_table(path, parameters, options); });
}

void raise_as_value_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const gbdt::CategoryError& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  }
}

void define_table_file(nb::module_& module) {
  nb::register_exception_translator(&raise_as_value_error);
  nb::enum_<Hooks::Column::Kind>(module, "ColumnKind")
      .value("numbers", Hooks::Column::Kind::numbers)
      .value("text", Hooks::Column::Kind::text)
      .value("other", Hooks::Column::Kind::other);
  nb::class_<Hooks::Candidate>(module, "FileColumn")
      .def_ro("feature", &Hooks::Candidate::feature)
      .def_ro("name", &Hooks::Candidate::name)
      .def_ro("has_text", &Hooks::Candidate::has_text)
      .def_ro("is_declared", &Hooks::Candidate::is_declared);
  nb::class_<FileTable>(module, "FileTable")
      .def_ro("features", &FileTable::features)
      .def_ro("names", &FileTable::names)
      .def_ro("coded", &FileTable::coded)
      .def_ro("pandas_categorical", &FileTable::pandas_categorical)
      .def_ro("label_index", &FileTable::label_index)
      .def_ro("label_columns", &FileTable::label_columns)
      .def("take_fields", [](FileTable& self) {
        nb::dict fields;
        const auto take = [&](const char* name, auto& values) {
          if (!values.empty()) fields[name] = to_numpy(std::move(values));
        };
        take("label", self.labels);
        take("weight", self.weights);
        take("group", self.query_sizes);
        take("init_score", self.init_scores);
        take("position", self.positions);
        return fields;
      });
  module.def("read_table", &read_table, "path"_a, "parameters"_a, "feature_names"_a,
             "pandas_categorical"_a, "label_index"_a.none(), "labelled"_a, "on_batch"_a.none(),
             "on_large"_a.none(), "helper"_a);
}

const Bindings table_file_bindings("boost", &define_table_file);

}  // namespace
}  // namespace tanglewood::python
