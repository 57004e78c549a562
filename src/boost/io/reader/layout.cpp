#include "boost/io/reader/layout.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "boost/io/reader/cells.h"
#include "boost/io/reader/unicode.h"
#include "boost/text.h"

namespace tanglewood::boost::reader {
namespace {

constexpr std::string_view name_prefix = "name:";

std::string default_name(std::size_t feature) { return "Column_" + std::to_string(feature); }

bool has_own_names(const Texts& names) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] != default_name(i)) return true;
  }
  return false;
}

/// Where each name occurs, by the form in which a model stores it.
using Places = std::unordered_map<std::string, std::vector<std::size_t>>;

Places places_of(const Texts& names) {
  Places places;
  for (std::size_t i = 0; i < names.size(); ++i) places[stored_name(names[i])].push_back(i);
  return places;
}

using Columns = std::vector<std::size_t>;

Texts without(const Texts& names, const Columns& places) {
  Texts rest;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (std::ranges::count(places, i) == 0) rest.push_back(names[i]);
  }
  return rest;
}

class LayoutFinder {
 public:
  LayoutFinder(const RawTable& raw, const Request& request)
      : raw_(raw),
        parameters_(request.parameters),
        expected_(request.feature_names),
        label_index_(request.label_index),
        labelled_(request.labelled),
        label_count_(std::max<std::size_t>(split(parameters_.label_column, ',').size(), 1)),
        places_(places_of(raw.names)) {}

  Layout find() && {
    if (expected_.empty()) {
      put_labels_at(label_columns(), raw_.width);
      find_roles(layout_.names, layout_.features.size());
      return std::move(layout_);
    }
    // Training may have been given names other than those of its file.
    const bool is_renamed =
        raw_.names.size() > expected_.size() &&
        std::ranges::none_of(expected_, [&](const auto& name) { return places_.contains(name); });
    find_roles(is_renamed ? without(raw_.names, label_columns()) : expected_, expected_.size());
    if (!match_by_name()) {
      match_by_place();
      if (!raw_.names.empty()) check_names();
    }
    return std::move(layout_);
  }

 private:
  /// The places, among `count` columns, that a parameter gives by number or by name.
  [[nodiscard]] std::vector<std::size_t> listed(std::string_view parameter, std::string_view value,
                                                const Texts& names, std::size_t count) const {
    if (value.empty()) return {};
    const bool by_name = value.starts_with(name_prefix);
    const Places places = places_of(names);
    // A model's features may have been renamed, and prediction needs no role but the label's.
    const bool is_needed =
        parameter == "label_column" || (labelled_ && parameter != "categorical_feature");
    std::vector<std::size_t> found;
    for (const std::string_view item : split(value.substr(by_name ? name_prefix.size() : 0), ',')) {
      const auto number = parse_number<std::size_t>(item);
      const auto named = places.find(stored_name(stripped(item)));
      if (number && !by_name && *number < count) {
        found.push_back(*number);
      } else if (named != places.end()) {
        found.push_back(named->second.front());
      } else if (is_needed) {
        raw_.source.refuse(parameter, " is ", shown(item), ", but the file has ",
                           raw_.names.empty() ? concat(raw_.width, " unnamed columns")
                                              : "the columns " + shown(raw_.names));
      }
    }
    return found;
  }

  [[nodiscard]] Columns label_columns() const {
    const std::string& given = parameters_.label_column;
    if (raw_.names.empty() && label_index_ && label_count_ == 1 && !given.empty() &&
        !parse_number<std::size_t>(given)) {
      // A model that does not know the place has 0 too.
      if (label_index_ == 0) raw_.source.alert("the first column is read as the label, ", given);
      if (std::size_t(*label_index_) < raw_.width) return {std::size_t(*label_index_)};
    }
    const Columns found = listed("label_column", given, raw_.names, raw_.width);
    if (std::set(found.begin(), found.end()).size() != found.size()) {
      raw_.source.refuse("label_column lists a column twice: ", shown(given));
    }
    return found.empty() ? Columns{0} : found;
  }

  void find_roles(const Texts& names, std::size_t count) {
    Roles& roles = layout_.roles;
    const auto first_unused = [&](std::string_view parameter, std::string_view value) {
      const auto found = listed(parameter, value, names, count);
      roles.unused.insert(found.begin(), found.end());
      return found.empty() ? std::nullopt : std::optional(found.front());
    };
    roles.weight = first_unused("weight_column", parameters_.weight_column);
    roles.group = first_unused("group_column", parameters_.group_column);
    for (const std::size_t i : listed("ignore_column", parameters_.ignore_column, names, count)) {
      roles.ignored.insert(i);
      roles.unused.insert(i);
    }
    const auto declared =
        listed("categorical_feature", parameters_.categorical_feature, names, count);
    roles.categorical.insert(declared.begin(), declared.end());
  }

  /// Makes features of the others among the first `width` columns.
  void put_labels_at(const Columns& labels, std::size_t width) {
    layout_.labels = labels;
    for (std::size_t i = 0; i < width; ++i) {
      if (std::ranges::count(labels, i) != 0) continue;
      layout_.features.emplace_back(i);
      if (!raw_.names.empty()) layout_.names.push_back(raw_.names[i]);
    }
  }

  /// Takes the columns with training's names, if the header has all that are needed.
  bool match_by_name() {
    if (raw_.names.empty() || !has_own_names(expected_)) return false;
    const auto& optional = labelled_ ? layout_.roles.ignored : layout_.roles.unused;
    std::vector<std::optional<std::size_t>> features(expected_.size());
    std::vector<bool> is_feature(raw_.width);
    for (std::size_t i = 0; i < expected_.size(); ++i) {
      const auto found = places_.find(expected_[i]);
      const std::size_t count = found == places_.end() ? 0 : found->second.size();
      if (count != 1 && !optional.contains(i)) return false;
      if (count == 0) continue;
      features[i] = found->second.back();
      is_feature[found->second.back()] = true;
    }
    std::vector<std::size_t> others;
    for (std::size_t i = 0; i < raw_.width; ++i) {
      if (!is_feature[i] && !(labelled_ && raw_.is_empty(i))) others.push_back(i);
    }
    if (labelled_ && (others.size() != 1 || label_count_ > 1) &&
        !parameters_.label_column.empty()) {
      others = label_columns();
      std::erase_if(others, [&](std::size_t i) {
        return is_feature[i] || (label_count_ == 1 && raw_.is_empty(i));
      });
    }
    const auto is_in_place = [&](std::size_t i) { return features[i] == i + 1; };
    if (labelled_ && label_count_ == 1 && others.size() > 1 &&
        std::ranges::all_of(std::views::iota(std::size_t{0}, features.size()), is_in_place)) {
      return false;  // the label is first, and the other columns are last
    }
    if (labelled_ && others.size() != label_count_) {
      raw_.source.refuse("it needs a label. Of its columns ", shown(raw_.names),
                         ", exactly one must be no feature of training, or be named by "
                         "label_column");
    }
    layout_.labels = std::move(others);
    layout_.features = std::move(features);
    layout_.names = expected_;
    return true;
  }

  /// Whether a file to predict has a label, if its first `width` columns are its own.
  [[nodiscard]] bool has_label(std::size_t width) const {
    const std::size_t count = expected_.size();
    if (label_count_ > 1 || width != count + 1 || width < raw_.width || !raw_.is_empty(count))
      return width != count;
    // The empty column is either the last feature, or what follows a separator at the end.
    if (!raw_.names.empty()) return raw_.names.back() != default_name(count);
    const auto may_be_text = [&](std::size_t feature) {
      return layout_.roles.categorical.contains(feature) || layout_.roles.unused.contains(feature);
    };
    bool with_label = true;
    bool without_label = true;
    for (std::size_t i = 0; i < count; ++i) {
      if (!raw_.has_text(i)) continue;
      with_label = with_label && i > 0 && may_be_text(i - 1);
      without_label = without_label && may_be_text(i);
    }
    if (with_label && without_label) {
      raw_.source.alert(
          "every line ends with a separator. The first column is read as the label, and the last "
          "feature as missing");
    }
    return with_label || !without_label;
  }

  void match_by_place() {
    std::size_t width = raw_.width;
    // A separator ends each line.
    const std::size_t whole = expected_.size() + label_count_;
    if (width == whole + 1 && raw_.is_empty(width - 1)) --width;
    if (labelled_ && width > whole && std::ranges::max(label_columns()) < whole) {
      width = whole;
      raw_.source.alert("column ", label_columns()[0] + 1,
                        " is read as the label, and those after ", width,
                        " are ignored, since training had no more");
    }
    if (!labelled_ && !has_label(width)) return put_labels_at({}, expected_.size());
    const Places known = places_of(expected_);
    std::vector<std::size_t> others;
    for (std::size_t i = 0; i < std::min(raw_.names.size(), width); ++i) {
      if (!known.contains(stored_name(raw_.names[i]))) others.push_back(i);
    }
    put_labels_at(others.size() == 1 && label_count_ == 1 ? others : label_columns(), width);
  }

  /// Columns that go by position may have been renamed, but may not have moved.
  void check_names() const {
    const Places places = places_of(layout_.names);
    Texts absent;
    bool has_moved = false;
    for (std::size_t i = 0; i < expected_.size(); ++i) {
      const auto found = places.find(expected_[i]);
      if (found == places.end()) {
        absent.push_back(expected_[i]);
      } else {
        has_moved = has_moved || found->second.back() != i;
      }
    }
    if (absent.empty() || !has_own_names(expected_)) return;
    const std::string cause =
        "it lacks the training columns " + shown(absent) + ", and has " + shown(raw_.names);
    const std::string_view label = parameters_.label_column;
    const bool label_is_feature = label.starts_with(name_prefix) &&
                                  places.contains(stored_name(label.substr(name_prefix.size())));
    if (label_is_feature || has_moved) raw_.source.refuse(cause);
    if (absent.size() < expected_.size() || layout_.labels.empty()) {
      raw_.source.alert("columns are matched by position: ", cause);
    }
  }

  const RawTable& raw_;
  const Parameters& parameters_;
  const Texts& expected_;
  std::optional<std::int32_t> label_index_;
  bool labelled_;
  std::size_t label_count_;
  Places places_;  // of the file's names
  Layout layout_;
};

}  // namespace

Layout find_layout(const RawTable& raw, const Request& request) {
  return LayoutFinder(raw, request).find();
}

}  // namespace tanglewood::boost::reader
