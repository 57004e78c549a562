#include "tanglewood/boost/parameters.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "api/cpp/boost/impl.h"
#include "boost/log.h"
#include "boost/parameter_stages.h"
#include "boost/text.h"

namespace tanglewood::gbdt {

Parameters::Parameters() {
  static const auto defaults = std::make_shared<const Impl>(Impl{{}, boost::parse_parameters({})});
  impl_ = defaults;
}

Parameters::Parameters(const Settings& settings)
    : impl_(std::make_shared<Impl>(Impl{settings, boost::parse_parameters(settings)})) {}

Parameters::Parameters(std::initializer_list<Settings::value_type> settings)
    : Parameters(Settings(settings)) {}

// Parsed afresh, since a value that an old one implied, such as an objective's metric, must go too.
Parameters Parameters::with(const Settings& changes) const {
  Settings settings = impl_->given;
  for (const auto& change : changes) {
    std::erase_if(settings, [row = find_parameter(change.first)](const auto& setting) {
      return row != nullptr && find_parameter(setting.first) == row;
    });
  }
  settings.insert(settings.end(), changes.begin(), changes.end());
  return settings;
}

std::string Parameters::get(std::string_view name) const {
  const ParameterInfo* row = find_parameter(name);
  if (row == nullptr) fail("there is no parameter named ", boost::excerpt(name));
  return boost::value_text(impl_->parsed, *row);
}

Settings Parameters::all() const { return impl_->parsed.saved(/*with_unsaved=*/true); }

std::vector<Column> parse_categorical_feature(std::string_view text) {
  constexpr std::string_view prefix = "name:";
  std::vector<Column> columns;
  if (text.starts_with(prefix)) {
    // Spaces may be part of a name, so these are not trimmed.
    for (std::size_t start = prefix.size(); start <= text.size();) {
      const std::size_t end = std::min(text.find(',', start), text.size());
      columns.emplace_back(std::string(text.substr(start, end - start)));
      start = end + 1;
    }
    return columns;
  }
  for (const std::string_view item : boost::split(text, ',')) {
    const auto number = boost::parse_number<std::int64_t>(item);
    columns.push_back(number && *number >= 0 ? Column(*number) : Column(std::string(item)));
  }
  return columns;
}

std::vector<std::uint32_t> categorical_columns(std::span<const Column> columns,
                                               std::span<const std::string> names,
                                               std::size_t count) {
  if (columns.empty()) return {};
  std::unordered_map<std::string_view, std::uint32_t> by_name;
  for (std::uint32_t i = 0; i < names.size(); ++i) by_name[names[i]] = i;
  std::set<std::uint32_t> numbers;
  for (const Column& column : columns) {
    if (const auto* name = std::get_if<std::string>(&column)) {
      const auto found = by_name.find(*name);
      if (found == by_name.end()) {
        fail("Wrong type(str) or unknown name(", *name, ") in categorical_feature");
      }
      numbers.insert(found->second);
    } else if (const auto number = std::get<std::int64_t>(column); std::size_t(number) < count) {
      numbers.insert(std::uint32_t(number));
    } else {
      boost::log_message(LogLevel::alert, concat("categorical_feature ", number,
                                                 " is ignored: data has ", count, " columns."));
    }
  }
  return {numbers.begin(), numbers.end()};
}

}  // namespace tanglewood::gbdt
