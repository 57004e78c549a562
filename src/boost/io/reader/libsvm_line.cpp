#include "boost/io/reader/libsvm_line.h"

#include <algorithm>
#include <cmath>

#include "boost/io/reader/unicode.h"

namespace tanglewood::boost::reader {
namespace {

constexpr std::size_t npos = std::string_view::npos;
constexpr std::string_view query_prefix = "qid:";

bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
bool ends_token(char c) { return is_space(c) || c == '#'; }

bool is_whole(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, is_digit);
}

/// Reads the usual form of an entry, and returns its end or null.
const char* scan_entry(const char* at, LibsvmLine::Entry& entry) {
  const char* const first = at;
  entry.column = 0;
  for (; is_digit(*at) && at - first < 9; ++at) entry.column = 10 * entry.column + (*at - '0');
  if (at == first || *at != ':') return nullptr;
  at = scan_decimal(at + 1, '.', entry.number);
  return at != nullptr && ends_token(*at) ? at : nullptr;
}

}  // namespace

std::string_view take_token(std::string_view& rest) {
  const auto first = std::ranges::find_if_not(rest, is_space);
  const auto end = std::find_if(first, rest.end(), ends_token);
  const std::string_view token(first, end);
  rest = {end, rest.end()};
  return token;
}

void LibsvmLine::parse(std::string_view line, std::size_t number, const Source& source) {
  label.reset();
  query = {};
  entries.clear();
  const char* at = line.data();
  const char* const end = at + line.size();
  while (at < end) {
    Entry entry{};
    if (const char* stop = scan_entry(at + int(*at == ' '), entry)) {
      entries.push_back(entry);
      at = stop;
      continue;
    }
    std::string_view rest(at, end);
    const std::string_view token = take_token(rest);
    at = end - rest.size();
    if (token.empty() || (!is_row() && stripped(line).empty())) break;
    const std::size_t colon = token.find(':');
    const auto value = number_in(colon == npos ? token : token.substr(colon + 1));
    const double column = colon == npos ? -1 : number_in(token.substr(0, colon)).value_or(-1);
    if (value && colon == npos && !is_row()) {
      label = value;
    } else if (value && token.starts_with(query_prefix) && query.empty()) {
      query = token;
    } else if (value && column >= 0 && column < INT32_MAX && column == std::trunc(column)) {
      entries.push_back({std::int32_t(column), {*value}});
    } else {
      source.refuse("line ", number, " has ", shown(token), ", where column:value was expected");
    }
  }
  const auto first_fall = [&] {
    return std::ranges::adjacent_find(entries, std::greater_equal(), &Entry::column);
  };
  if (first_fall() == entries.end()) return;
  std::ranges::sort(entries, {}, &Entry::column);
  if (const auto twice = first_fall(); twice != entries.end()) {
    source.refuse("line ", number, " has two values for column ", twice->column);
  }
}

bool looks_like_libsvm(std::string_view line, bool may_hold_text) {
  std::string_view token = take_token(line);
  const bool has_label = token.find_first_of(",;:") == npos;
  if (has_label) token = take_token(line);
  const bool has_query =
      token.starts_with(query_prefix) && is_whole(token.substr(query_prefix.size()));
  if (has_query) token = take_token(line);
  const auto value_of = [](std::string_view entry) {
    const std::size_t colon = entry.find(':');
    return colon != npos && is_whole(entry.substr(0, colon)) ? entry.substr(colon + 1) : "";
  };
  const std::string_view value = value_of(token);
  if (value.empty() || value.find_first_of(",;:") != npos) return false;
  if (may_hold_text && has_label && !has_query && stripped(line).empty() && value.size() == 2 &&
      is_whole(value) && value[0] <= '5' &&
      (token.size() == 4 || (token.size() == 5 && token[0] <= '2'))) {
    return false;
  }
  for (token = take_token(line); !token.empty(); token = take_token(line)) {
    if (value_of(token).empty()) return false;
  }
  return true;
}

}  // namespace tanglewood::boost::reader
