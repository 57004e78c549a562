#include "boost/io/reader/coding.h"

#include <algorithm>
#include <unordered_map>

#include "boost/io/reader/unicode.h"

namespace tanglewood::boost::reader {
namespace {

using Hooks = gbdt::ReaderHooks;

bool has_known(const std::vector<std::int32_t>& codes) {
  return std::ranges::any_of(codes, [](std::int32_t code) { return code >= 0; });
}

Hooks::Matches match_in_order(std::vector<Hooks::Candidate> candidates,
                              const Hooks::Distinct& distinct, const Request& request) {
  const std::vector<Texts>& known = *request.categories;
  const bool is_recorded = !request.coded.empty();
  const bool lacks_text =
      std::ranges::count_if(candidates, &Hooks::Candidate::has_text) < std::ssize(known);
  std::erase_if(candidates, [&](const Hooks::Candidate& candidate) {
    if (is_recorded) return std::ranges::count(request.coded, candidate.feature) == 0;
    return !candidate.has_text && !(lacks_text && candidate.is_declared);
  });
  if (candidates.size() != known.size()) return {};
  std::vector<std::size_t> features;
  for (const Hooks::Candidate& candidate : candidates) features.push_back(candidate.feature);
  Hooks::Matches matches;
  for (const Texts& cells : distinct(features, /*with_marks=*/true)) {
    const std::size_t list = matches.size();
    std::unordered_map<std::string_view, std::int32_t> code_of;
    for (std::int32_t code = 0; const std::string& text : known[list]) {
      code_of.emplace(stripped(text), code);
      code_of[text] = code++;
    }
    std::vector<std::int32_t> codes;
    for (const std::string& text : cells) {
      const auto found = code_of.find(text);
      codes.push_back(found == code_of.end() ? -1 : found->second);
    }
    // Numbers may be codes, which must not all be taken for unknown words.
    if (!candidates[list].has_text && !has_known(codes) &&
        !distinct({features[list]}, /*with_marks=*/false).front().empty()) {
      return {};
    }
    matches.emplace_back(features[list], std::move(codes));
  }
  return matches;
}

class Coder {
 public:
  Coder(RawTable& raw, const Layout& layout, const Request& request)
      : raw_(raw), layout_(layout), request_(request), wanted_(layout.features.size()) {
    for (std::size_t i = 0; i < wanted_.size(); ++i) {
      if (!layout.roles.unused.contains(i)) wanted_[i].column = layout.features[i];
    }
  }

  std::vector<RawTable::Wanted> code(std::vector<Texts>& found) && {
    // If training met no text, text here has no codes.
    const bool is_training = !request_.categories && request_.feature_names.empty();
    const std::size_t lists = request_.categories ? request_.categories->size() : 0;
    const std::size_t matched = lists > 0 ? match_known() : 0;
    std::vector<std::size_t> others;
    for (std::size_t i = 0; i < wanted_.size(); ++i) {
      const auto& [column, codes] = wanted_[i];
      if (!column || codes) continue;
      const bool may_mix = is_training && is_declared(i);
      const bool has_text = raw_.has_text(*column);
      has_text ? raw_.check_text(*column, may_mix) : raw_.check_numbers(*column);
      if (has_text || (may_mix && raw_.has_long_ids(*column))) others.push_back(i);
    }
    if (is_training) {
      found = distinct(others, /*with_marks=*/false);
      for (const std::size_t i : others) number_in_order(wanted_[i]);
    } else if (matched != lists || !others.empty()) {
      Texts names;
      for (const std::size_t i : others) {
        names.push_back(layout_.names.empty() ? concat("Column_", i) : layout_.names[i]);
      }
      fail<gbdt::CategoryError>(
          "train and valid dataset categorical_feature do not match. The training data had ", lists,
          " columns of categories, and this has ", shown(names), '.');
    }
    return std::move(wanted_);
  }

 private:
  [[nodiscard]] bool is_declared(std::size_t feature) const {
    return layout_.roles.categorical.contains(feature);
  }

  std::vector<Texts> distinct(const std::vector<std::size_t>& features, bool with_marks) {
    std::vector<std::size_t> columns;
    for (const std::size_t i : features) columns.push_back(wanted_.at(i).column.value());
    raw_.find_distinct(columns);
    std::vector<Texts> all;
    for (const std::size_t column : columns) {
      std::ranges::copy_if(
          raw_.distinct.at(column), std::back_inserter(all.emplace_back()),
          [&](const std::string& text) { return with_marks || !raw_.is_mark(text); });
    }
    return all;
  }

  void number_in_order(RawTable::Wanted& wanted) const {
    wanted.codes.emplace();
    for (std::int32_t next = 0; const std::string& text : raw_.distinct.at(*wanted.column)) {
      wanted.codes->push_back(raw_.is_mark(text) ? -1 : next++);
    }
  }

  /// Returns how many of training's lists found a column.
  std::size_t match_known() {
    std::vector<Hooks::Candidate> candidates;
    for (std::size_t i = 0; i < wanted_.size(); ++i) {
      if (const auto column = wanted_[i].column) {
        candidates.push_back(
            {i, raw_.names.empty() ? std::to_string(*column + 1) : raw_.names[*column],
             raw_.has_text(*column), is_declared(i)});
      }
    }
    const Hooks::Distinct cells = [&](const auto& features, bool with_marks) {
      return distinct(features, with_marks);
    };
    const auto& hook = request_.hooks.match_categories;
    const Hooks::Matches matches =
        hook ? hook(candidates, cells) : match_in_order(candidates, cells, request_);
    for (std::size_t list = 0; const auto& [feature, codes] : matches) {
      const std::size_t column = wanted_.at(feature).column.value();
      if (codes.size() != raw_.distinct.at(column).size()) {
        fail("match_categories must give a code for each distinct cell of feature ", feature);
      }
      if (raw_.has_text(column)) raw_.check_text(column, is_declared(feature) || has_known(codes));
      // One or two may well be new. More suggest another spelling, as when a spreadsheet saves
      // dates.
      if (codes.size() > 2 && !has_known(codes)) {
        raw_.source.alert(
            "every value of column ", column + 1,
            " counts as missing, since none is a category of training. It has such as ",
            shown(raw_.distinct.at(column).front()));
      }
      raw_.check_categories(column, request_.categories->at(list++));
      wanted_[feature].codes = codes;
    }
    return matches.size();
  }

  RawTable& raw_;
  const Layout& layout_;
  const Request& request_;
  std::vector<RawTable::Wanted> wanted_;
};

}  // namespace

std::vector<RawTable::Wanted> code_features(RawTable& raw, const Layout& layout,
                                            const Request& request, std::vector<Texts>& found) {
  return Coder(raw, layout, request).code(found);
}

}  // namespace tanglewood::boost::reader
