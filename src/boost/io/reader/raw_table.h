#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "boost/io/reader/blocks.h"
#include "boost/io/reader/request.h"

namespace tanglewood::boost::reader {

/// Trees hold a category in 31 bits.
inline bool is_long_id(double value) { return value >= INT32_MAX; }

/// A file of rows and columns, before `Layout` says which column is what.
class RawTable {
 public:
  /// Where a feature or a field comes from. Without a column it is 0.
  struct Wanted {
    std::optional<std::size_t> column{};
    /// The code of each of the column's `distinct` cells, or -1. Without them it has numbers.
    std::optional<std::vector<std::int32_t>> codes{};
  };

  explicit RawTable(const Source& file) : source(file) {}
  RawTable(const RawTable&) = delete;
  RawTable& operator=(const RawTable&) = delete;
  virtual ~RawTable() = default;

  [[nodiscard]] virtual bool has_text(std::size_t column) const = 0;
  /// Whether it holds not even a mark, as after a separator that ends each line.
  [[nodiscard]] virtual bool is_empty(std::size_t /*column*/) const { return false; }
  [[nodiscard]] virtual bool has_long_ids(std::size_t column) const = 0;
  /// Whether a distinct cell stands for a missing value, as NA does.
  [[nodiscard]] virtual bool is_mark(std::string_view /*text*/) const { return false; }

  virtual void check_numbers(std::size_t column) const = 0;
  /// Looks for slips in a column of text. `may_mix` allows numbers among it.
  virtual void check_text(std::size_t /*column*/, bool /*may_mix*/) const {}
  /// Warns if `distinct` cells may be of several of training's categories, or of one or none.
  virtual void check_categories(std::size_t /*column*/, const Texts& /*known*/) const {}
  /// Without labels, an empty row amid the others may be one whose values are all missing.
  virtual void refuse_gaps() const {}

  /// Fills in `distinct` for those of the columns that it lacks.
  virtual void find_distinct(std::span<const std::size_t> columns) = 0;
  /// The spans must outlive the result, whose scans fill `field_values`. Missing values are NaN.
  virtual Features read(std::span<const Wanted> features, std::span<const Wanted> fields,
                        std::span<std::vector<double>* const> field_values) = 0;

  const Source& source;
  Texts names;  // empty without a header
  std::size_t width = 0;
  /// The sorted cells of some columns, as text, with marks but without empty ones.
  std::unordered_map<std::size_t, Texts> distinct;
};

std::unique_ptr<RawTable> open_delimited(const Source& source, std::span<const Block> blocks,
                                         const Request& request);
std::unique_ptr<RawTable> open_parquet(const Source& source, const Request& request);

}  // namespace tanglewood::boost::reader
