#include "boost/parameter_stages.h"

#include <algorithm>
#include <iterator>

#include "runtime/fail.h"

namespace tanglewood::boost {
namespace {

using Info = gbdt::ParameterInfo;

/// It may rise later, since that only bars more features from being split.
bool filters_features(const Info& info) { return info.name == "min_data_in_leaf"; }

bool needs_filtered_features(const Parameters& now, const Parameters& next) {
  return now.feature_pre_filter && next.min_data_in_leaf < now.min_data_in_leaf;
}

Settings filtered(const Settings& settings, const auto& is_wanted) {
  Settings kept;
  std::ranges::copy_if(settings, std::back_inserter(kept), [&](const auto& setting) {
    const Info* info = gbdt::find_parameter(setting.first);
    return info != nullptr && is_wanted(*info);
  });
  return kept;
}

}  // namespace

Settings binning_settings(const Settings& settings) {
  return filtered(settings, [](const Info& info) {
    return info.stage == Info::Stage::binning || filters_features(info);
  });
}

Settings spelled_as_parsed(Settings settings, const Parameters& parsed) {
  for (auto& [name, value] : settings) value = value_text(parsed, *gbdt::find_parameter(name));
  return settings;
}

void check_may_change(const Parameters& now, const Parameters& next) {
  for (const Info& info : gbdt::parameter_table()) {
    // A new `seed` gives a new `data_random_seed`, which is of no more use and does no harm.
    if (info.stage == Info::Stage::anytime || info.stage == Info::Stage::loading) continue;
    if (value_text(now, info) != value_text(next, info)) {
      fail("Cannot change ", info.name, " during training");
    }
  }
  if (needs_filtered_features(now, next)) {
    fail("Reducing `min_data_in_leaf` with `feature_pre_filter=true` would not bring back the ",
         "features that were filtered out: set feature_pre_filter=false");
  }
}

}  // namespace tanglewood::boost

namespace tanglewood::gbdt {

std::optional<std::string> dataset_conflict(const Settings& constructed,
                                            const Settings& requested) {
  const auto matters = [](const ParameterInfo& info) {
    return info.is_fixed_by_dataset() || boost::filters_features(info);
  };
  const Settings given = boost::filtered(requested, matters);
  if (given.empty()) return std::nullopt;
  const boost::Parameters now = boost::parse_parameters(boost::filtered(constructed, matters));
  const boost::Parameters next = boost::parse_parameters(given);
  bool gives_filter = false;
  for (const auto& setting : given) {
    const ParameterInfo& info = *find_parameter(setting.first);
    if (boost::filters_features(info)) {
      gives_filter = true;
    } else if (boost::value_text(now, info) != boost::value_text(next, info)) {
      const std::string_view name = info.name == "forcedbins_filename" ? "forced bins" : info.name;
      return concat("Cannot change ", name, " after constructed Dataset handle.");
    }
  }
  if (!gives_filter || !boost::needs_filtered_features(now, next)) return std::nullopt;
  return "Reducing `min_data_in_leaf` with `feature_pre_filter=true` may cause a worse model: it "
         "cannot bring back the features that were dropped. Construct the Dataset with "
         "`feature_pre_filter=false`.";
}

}  // namespace tanglewood::gbdt
