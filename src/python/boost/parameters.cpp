// The parameter table and the log.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "boost/log.h"
#include "boost/parameters.h"
#include "python/module.h"

namespace tanglewood::python {
namespace {

using boost::ParameterInfo;

void log_in_python(boost::LogLevel level, const std::string& message) {
  const nb::gil_scoped_acquire gil;
  nb::module_::import_("tanglewood.boost._log")
      .attr("native")(level, nb::bytes(message.data(), message.size()));
}

void define(nb::module_& module) {
  boost::set_log_sink(&log_in_python);
  nb::enum_<boost::LogLevel>(module, "LogLevel")
      .value("warning", boost::LogLevel::warning)
      .value("info", boost::LogLevel::info)
      .value("alert", boost::LogLevel::alert);
  module.def("verbosity", &boost::verbosity);

  nb::enum_<ParameterInfo::Use>(module, "ParameterUse")
      .value("training", ParameterInfo::Use::training)
      .value("extra", ParameterInfo::Use::extra)
      .value("harmless", ParameterInfo::Use::harmless)
      .value("refused", ParameterInfo::Use::refused)
      .value("unsaved", ParameterInfo::Use::unsaved);
  module.def("parameter_table", [] {
    nb::list table;
    for (const ParameterInfo& p : boost::parameter_table()) {
      table.append(
          nb::make_tuple(p.name, p.type, p.initial, p.accepted, p.aliases, p.use, p.description));
    }
    return table;
  });
  nb::class_<boost::Parameters>(module, "Parameters")
      .def("__init__", [](boost::Parameters* self, const boost::Settings& settings) {
        new (self) boost::Parameters(boost::parse_parameters(settings));
      });
  module.def("resolve_parameters", [](const boost::Settings& settings) {
    return boost::parse_parameters(settings).saved(/*with_unsaved=*/true);
  });
}

const Bindings bindings("boost", &define);

}  // namespace
}  // namespace tanglewood::python
