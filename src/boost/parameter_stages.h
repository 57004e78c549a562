// Which parameters may still change, by the `stage` column of parameters.def.
#pragma once

#include <string>

#include "boost/parameters.h"
#include "tanglewood/boost/parameters.h"

namespace tanglewood::boost {

/// A parameter's value in its usual spelling. `info` is a row of `gbdt::parameter_table`.
std::string value_text(const Parameters& parameters, const gbdt::ParameterInfo& info);

/// Those of the settings that a data set's file records.
Settings binning_settings(const Settings& settings);

/// Settings of known parameters, each with the value that it has in `parsed`.
Settings spelled_as_parsed(Settings settings, const Parameters& parsed);

/// Throws unless a booster in training can go from the one to the other.
void check_may_change(const Parameters& now, const Parameters& next);

}  // namespace tanglewood::boost
