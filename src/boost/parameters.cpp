// Reading and writing parameters by way of their table.
#include "boost/parameters.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <map>
#include <variant>

#include "boost/log.h"
#include "boost/objective/loss.h"
#include "boost/parameter_stages.h"
#include "boost/random.h"
#include "boost/synonyms.h"
#include "boost/text.h"

namespace tanglewood::boost {
namespace {

using Text = Parameters::Text;
using Texts = Parameters::Texts;
using Ints = Parameters::Ints;
using Doubles = Parameters::Doubles;
using IntLists = Parameters::IntLists;
using Use = gbdt::ParameterInfo::Use;
using Stage = gbdt::ParameterInfo::Stage;

template <class... Types>
using MemberOf = std::variant<Types Parameters::*...>;

struct Row {
  MemberOf<bool, int, double, Text, Texts, Ints, Doubles, IntLists> member;
  Use use;
  Stage stage;
  std::string_view type, name, accepted, aliases, description;
};

constexpr std::array rows{
#define TW_PARAMETER(use, type, name, initial, stage, ...) \
  Row{&Parameters::name, Use::use, Stage::stage, #type, #name, __VA_ARGS__},
#include "boost/parameters.def"
#undef TW_PARAMETER
};

const Row* row_named(std::string_view name) {
  static const auto by_name = [] {
    std::map<std::string_view, const Row*> all;
    for (const Row& row : rows) {
      all[row.name] = &row;
      for (const std::string_view alias : split(row.aliases, ' ')) all[alias] = &row;
    }
    return all;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

std::string lowered(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? char(c - 'A' + 'a') : c;
  return lower;
}

[[noreturn]] void wrong_type(const Row& row, std::string_view type, std::string_view text) {
  fail("Parameter ", row.name, " should be of type ", type, ", got ", excerpt(text));
}

void check_interval(const Row& row, double value, std::string_view text) {
  if (row.accepted.empty()) return;
  const auto ends = split(row.accepted.substr(1, row.accepted.size() - 2), ',');
  const double low = parse_number<double>(ends[0]).value();
  const double high = parse_number<double>(ends[1]).value();
  if ((row.accepted.front() == '[' ? value < low : value <= low) ||
      (row.accepted.back() == ']' ? value > high : value >= high)) {
    fail("Parameter ", row.name, " must lie in ", row.accepted, ", got ", text);
  }
}

void read(const Row& row, std::string_view text, bool& value) {
  const std::string word = lowered(text);
  value = word == "true" || word == "+" || word == "1";
  if (!value && word != "false" && word != "-" && word != "0") wrong_type(row, "bool", text);
}

void read(const Row& row, std::string_view text, double& value) {
  const auto number = parse_number<double>(text);
  if (!number || std::isnan(*number)) wrong_type(row, "double", text);
  check_interval(row, *number, text);
  value = *number;
}

/// Takes 8.0 for 8. Seeds are often drawn as unsigned 32-bit numbers, and wrap.
void read(const Row& row, std::string_view text, int& value) {
  const auto number = parse_number<double>(text);
  if (!number || *number != std::trunc(*number)) wrong_type(row, "int", text);
  check_interval(row, *number, text);
  const double limit = row.name.ends_with("seed") ? 0x1p53 : std::numeric_limits<int>::max();
  if (std::abs(*number) > limit) fail("Parameter ", row.name, " is too large: ", text);
  value = int(i64(*number));
}

void read(const Row& row, std::string_view text, Text& value) {
  value = canonical_value(row.name, lowered(text)).value_or(std::string(text));
  if (row.accepted.empty()) return;
  value = lowered(value);
  if (std::ranges::count(split(row.accepted, '|'), value) == 0) {
    fail("Parameter ", row.name, " must be one of ", row.accepted, ", got ", excerpt(text));
  }
}

template <class T>
void read(const Row& row, std::string_view text, std::vector<T>& values) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  values.clear();
  for (const std::string_view piece : split(text, ',')) read(row, piece, values.emplace_back());
}

void read(const Row& row, std::string_view text, IntLists& lists) {
  if (text.starts_with("[[") && text.ends_with("]]")) text = text.substr(1, text.size() - 2);
  lists.clear();
  for (std::string_view piece : split(text, ']')) {
    if (piece.starts_with(',')) piece = trimmed(piece.substr(1));
    if (!piece.starts_with('[')) wrong_type(row, "list of lists", text);
    read(row, piece.substr(1), lists.emplace_back());
  }
}

std::string as_text(const Text& value) { return value; }

std::string as_text(double value) {
  std::string text;
  // The shortest form of 200000 is 2e+05, which LightGBM does not read as an int.
  if (std::abs(value) < 1e15 && value == std::trunc(value)) {
    append_number(text, i64(value));
  } else {
    append_number(text, value);
  }
  return text;
}

template <class T>
std::string as_text(const std::vector<T>& values) {
  std::string text;
  append_joined(text, values, ",", [](const T& value) {
    return std::is_same_v<T, Ints> ? '[' + as_text(value) + ']' : as_text(value);
  });
  return text;
}

std::string as_text(const Parameters& parameters, const Row& row) {
  return std::visit([&](auto member) { return as_text(parameters.*member); }, row.member);
}

using Setting = Settings::value_type;
using Chosen = std::map<const Row*, const Setting*>;

/// A parameter's own name wins, then its shortest alias, then the first in the alphabet.
Chosen choose(const Settings& settings) {
  Chosen chosen;
  for (const Setting& setting : settings) {
    const Row* row = row_named(setting.first);
    if (row == nullptr || trimmed(setting.second).empty()) continue;
    const auto rank = [&](const Setting* some) {
      return std::tuple(some->first != row->name, some->first.size(), some->first);
    };
    const Setting*& best = chosen[row];
    if (best == nullptr || rank(&setting) < rank(best)) best = &setting;
  }
  return chosen;
}

void apply(Parameters& parameters, const Row& row, const Setting& setting) {
  std::visit([&](auto member) { read(row, trimmed(setting.second), parameters.*member); },
             row.member);
  if (row.use == Use::unsupported && as_text(parameters, row) != as_text(Parameters(), row)) {
    fail("Parameter ", setting.first, "=", setting.second, " is not supported by tanglewood");
  }
}

void warn_of_unused(const Settings& settings, const Chosen& chosen) {
  for (const auto& [name, value] : settings) {
    const Row* row = row_named(name);
    if (row == nullptr) warn("Unknown parameter: ", name);
    const auto used = chosen.find(row);
    if (used != chosen.end() && used->second->second != value) {
      warn(used->second->first, " is set=", used->second->second, ", ", name, "=", value,
           " will be ignored. Current value: ", row->name, "=", used->second->second);
    }
  }
}

void derive_seeds(Parameters& p) {
  Random random(p.seed);
  for (int* seed : {&p.data_random_seed, &p.bagging_seed, &p.drop_seed, &p.feature_fraction_seed,
                    &p.objective_seed, &p.extra_seed}) {
    *seed = int(random.next_short() % 32767);
  }
}

void derive_implied_values(Parameters& p) {
  if (p.alpha.empty()) fail("Parameter alpha needs at least one value");
  if (p.metric.empty()) p.metric = {canonical_value("metric", p.objective).value()};
  Texts distinct;
  for (const Text& name : p.metric) {
    if (std::ranges::count(distinct, name) == 0) distinct.push_back(name);
  }
  p.metric = std::move(distinct);
  std::ranges::sort(p.eval_at);
  if (p.boosting == "goss") {
    p.boosting = "gbdt";
    p.data_sample_strategy = "goss";
  }
  if (p.data_sample_strategy != "bagging") p.bagging_by_query = false;
  // Without a list of machines, LightGBM trains alone too.
  if (p.num_machines > 1 && p.tree_learner != "serial" && !p.machine_list_filename.empty()) {
    fail("Parameter machine_list_filename with num_machines=", p.num_machines,
         " is not supported by tanglewood: use num_gpu, or the workers of its Python or C++ API");
  }
  p.tree_learner = "serial";

  // A count guessed from hessians can be 1 for an empty side, which smoothing would give a gain.
  constexpr double epsilon = 1e-15F;
  if (p.path_smooth > epsilon && p.min_data_in_leaf < 2) {
    warn("path_smooth raises min_data_in_leaf to 2");
    p.min_data_in_leaf = 2;
  }
  if (p.min_data_in_leaf == 0 && p.min_sum_hessian_in_leaf <= epsilon) {
    warn("min_data_in_leaf is raised to 1, since min_sum_hessian_in_leaf is 0 too");
    p.min_data_in_leaf = 1;
  }
  if (p.feature_fraction_bynode != 1 && p.monotone_constraints_method != "basic") {
    warn("feature_fraction_bynode allows only monotone_constraints_method=basic, which is used");
    p.monotone_constraints_method = "basic";
  }
}

}  // namespace

void Parameters::update(const Settings& settings) {
  Parameters next = *this;
  const Chosen chosen = choose(settings);
  const auto apply_if_given = [&](std::string_view name) {
    const auto found = chosen.find(row_named(name));
    if (found != chosen.end()) apply(next, *found->first, *found->second);
    return found != chosen.end();
  };
  if (apply_if_given("verbosity")) set_verbosity(next.verbosity);
  if (apply_if_given("seed")) derive_seeds(next);
  warn_of_unused(settings, chosen);
  for (const auto& [row, setting] : chosen) apply(next, *row, *setting);
  if (apply_if_given("max_depth") && !apply_if_given("num_leaves") && next.max_depth > 0) {
    next.num_leaves = std::min(next.num_leaves, 1 << std::min(next.max_depth, 30));
  }
  derive_implied_values(next);
  *this = std::move(next);
}

bool measures_classes(const std::string& metric) {
  return metric.starts_with("multi_") || metric == "auc_mu";
}

void Parameters::check_for_training(unsigned label_columns) const {
  const Loss loss = Loss::of(*this, label_columns);
  const bool many = loss.has_classes() || (loss.is_custom() && num_class > 1 && label_columns == 1);
  if (many && num_class < 2) {
    fail("Number of classes should be specified and greater than 1 for multiclass training");
  }
  if (num_class != 1 && u32(num_class) != loss.outputs) {
    fail("Number of classes must be 1 for non-multiclass training, but num_class=", num_class,
         " with objective=", objective);
  }
  for (const Text& name : metric) {
    const bool suits_any = name == "custom" || (loss.is_custom() && name.ends_with("_nll"));
    if (!suits_any && many != measures_classes(name)) {
      fail("Multiclass objective and metrics don't match: objective=", objective,
           ", metric=", name);
    }
  }
  if (label_columns > 1 && bagging_freq > 0 && objective == "binary" &&
      std::min(pos_bagging_fraction, neg_bagging_fraction) < 1) {
    fail("pos_bagging_fraction and neg_bagging_fraction need one column of labels");
  }
  const bool bags = bagging_freq > 0 && bagging_fraction < 1;
  if (boosting == "rf" && data_sample_strategy == "bagging" && !bags && feature_fraction == 1) {
    fail("boosting=rf would grow the same tree again and again: set feature_fraction below 1, or ",
         "bagging_fraction below 1 with bagging_freq above 0");
  }
}

bool Parameters::counts_exactly() const {
  return exact_leaf_counts || Loss{objective}.is_distribution() ||
         (objective == "aft" && aft_loss_distribution == "extreme");
}

Settings Parameters::saved(bool with_unsaved) const {
  Settings settings;
  for (const Row& row : rows) {
    const bool is_unset =
        row.use == Use::extra && as_text(*this, row) == as_text(Parameters(), row);
    if (with_unsaved || (row.use != Use::unsaved && !is_unset))
      settings.emplace_back(row.name, as_text(*this, row));
  }
  return settings;
}

Parameters parse_parameters(const Settings& settings) {
  Parameters parameters;
  parameters.update(settings);
  return parameters;
}

std::string value_text(const Parameters& parameters, const gbdt::ParameterInfo& info) {
  return as_text(parameters, rows[&info - gbdt::parameter_table().data()]);
}

}  // namespace tanglewood::boost

namespace tanglewood::gbdt {

std::span<const ParameterInfo> parameter_table() {
  static const auto table = [] {
    const boost::Parameters defaults;
    std::vector<ParameterInfo> all;
    for (const boost::Row& row : boost::rows) {
      all.push_back({row.name, row.type == "DoubleOrList" ? "double" : row.type,
                     boost::as_text(defaults, row), row.accepted, boost::split(row.aliases, ' '),
                     row.use, row.stage, row.description});
    }
    return all;
  }();
  return table;
}

const ParameterInfo* find_parameter(std::string_view name) {
  const boost::Row* row = boost::row_named(name);
  return row == nullptr ? nullptr : &parameter_table()[row - boost::rows.data()];
}

}  // namespace tanglewood::gbdt
