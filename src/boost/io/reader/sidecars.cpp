#include "boost/io/reader/sidecars.h"

#include <cmath>
#include <map>
#include <set>

#include "boost/io/envelope.h"
#include "boost/io/reader/blocks.h"
#include "boost/io/reader/decimal.h"
#include "boost/io/reader/libsvm_line.h"
#include "boost/text.h"

namespace tanglewood::boost::reader {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> find_sidecar(const fs::path& table, const char* suffix) {
  const fs::path unpacked =
      table.extension() == ".gz" ? fs::path(table).replace_extension() : table;
  for (fs::path path : {fs::path(table) += suffix, fs::path(unpacked) += suffix,
                        (fs::path(unpacked) += suffix) += ".gz"}) {
    if (std::error_code ignored; fs::exists(path, ignored)) return path;
  }
  return std::nullopt;
}

/// The numbers of a file, column after column. White space parts them, and # starts a comment.
std::vector<double> read_numbers(const Source& source, bool is_one_column) {
  std::vector<std::vector<double>> columns(is_one_column ? 1 : 0);
  std::vector<double> row;
  std::string text;
  for (const Block& block : cut_into_blocks(source)) {
    load(source, block, text);
    std::size_t line = block.lines_before + 1;
    for (std::string_view rest = text; !rest.empty(); ++line, row.clear()) {
      std::string_view tokens = take_line(rest);
      for (auto token = take_token(tokens); !token.empty(); token = take_token(tokens)) {
        const auto value = number_in(token);
        if (!value) source.refuse("line ", line, " has ", shown(token), ", which is not a number");
        row.push_back(*value);
      }
      if (columns.empty()) columns.resize(row.size());
      if (!row.empty() && row.size() != columns.size()) {
        source.refuse("line ", line, " has ", row.size(), " numbers, not ", columns.size());
      }
      for (std::size_t i = 0; i < row.size(); ++i) columns[i].push_back(row[i]);
    }
  }
  if (columns.empty() || columns[0].empty()) source.refuse("the file has no numbers");
  std::vector<double> values = std::move(columns[0]);
  for (const auto& more : std::span(columns).subspan(1)) {
    values.insert(values.end(), more.begin(), more.end());
  }
  return values;
}

/// A line is a whole number, or any other name for a position. A name stands for its checksum, on
/// which workers that each read a file of their own agree.
std::vector<std::int32_t> read_positions(const Source& source) {
  std::vector<std::int32_t> positions;
  std::map<std::string, std::int32_t, std::less<>> named;
  std::set<std::uint32_t> taken;
  std::string text;
  for (const Block& block : cut_into_blocks(source)) {
    load(source, block, text);
    for (std::string_view rest = text; !rest.empty();) {
      const std::string_view line = trimmed(take_line(rest));
      if (line.empty() || line.starts_with("# ")) continue;
      const auto value = number_in(line);
      if (value && *value == std::trunc(*value) && *value >= 0 && *value < 0x1p31) {
        positions.push_back(std::int32_t(*value));
        continue;
      }
      auto found = named.find(line);
      if (found == named.end()) {
        std::uint32_t code = crc32(line) / 2;
        while (!taken.insert(code).second) code = (code + 1) % (1U << 31);
        found = named.emplace(line, -1 - std::int32_t(code)).first;
      }
      positions.push_back(found->second);
    }
  }
  if (positions.empty()) source.refuse("the file has no positions");
  return positions;
}

}  // namespace

void read_sidecars(const fs::path& path, const Request& request, gbdt::TableInfo& info) {
  const gbdt::ReaderHooks& hooks = request.hooks;
  const auto unless_named = [&](const char* suffix, const std::string& column) {
    std::optional<fs::path> found = find_sidecar(path, suffix);
    if (found && !column.empty()) {
      log_message(LogLevel::alert, concat(found->string(), " is ignored, since the column ",
                                          shown(column), " holds that field."));
      found.reset();
    }
    return found;
  };
  if (const auto found = unless_named(".weight", request.parameters.weight_column)) {
    info.weights = read_numbers({*found, hooks}, /*is_one_column=*/true);
  }
  if (const auto found = find_sidecar(path, ".init")) {
    info.init_scores = read_numbers({*found, hooks}, /*is_one_column=*/false);
  }
  if (const auto found = unless_named(".query", request.parameters.group_column)) {
    const Source source(*found, hooks);
    info.query_sizes.clear();
    for (const double size : read_numbers(source, /*is_one_column=*/true)) {
      if (size != std::trunc(size) || std::abs(size) > 0x1p53) {
        source.refuse("the sizes of queries must be whole numbers, but one is ", size);
      }
      info.query_sizes.push_back(std::int64_t(size));
    }
  }
  if (const auto found = find_sidecar(path, ".position")) {
    info.positions = read_positions({*found, hooks});
  }
}

}  // namespace tanglewood::boost::reader
