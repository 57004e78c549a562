// What the readers are asked for, and what they give.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "boost/data/scratch.h"
#include "boost/parameters.h"
#include "runtime/thread_pool.h"
#include "tanglewood/boost/table_file.h"

namespace tanglewood::boost::reader {

using Texts = std::vector<std::string>;

/// The features of some rows.
struct Rows {
  std::size_t count = 0;
  std::size_t columns = 0;
  /// Floats where they hold every value exactly.
  std::variant<Scratch<double>, Scratch<float>> values{};
  bool is_by_column = false;
  std::vector<std::int64_t> offsets{};  // empty unless the rows are sparse
  Scratch<std::int32_t> indices{};
};

/// One pass over the features of a file.
struct Scan {
  /// Without batches, `take` gets all rows in one call. It may keep their memory.
  bool in_batches;
  /// If there are any, only these rows are read. They ascend.
  std::span<const std::uint32_t> chosen{};
  std::function<void(Rows& rows, std::size_t first_row)> take;

  /// How many blocks make one call of `take`, out of `all`.
  [[nodiscard]] std::size_t blocks_at_once(std::size_t all, const ThreadPool& thread_pool) const {
    return in_batches ? 8 + std::size_t{4} * thread_pool.size() : all;
  }
};

/// The features of a file that has been checked. A scan of all rows also reads its fields.
struct Features {
  std::size_t rows;
  std::size_t columns;
  std::size_t bytes;     // of all the rows in memory
  bool samples_quickly;  // without which a scan cannot choose rows
  std::function<void(const Scan&)> scan;
};

struct Request {
  Parameters parameters;
  /// Unset if the file is to tell.
  std::optional<bool> header;
  /// Training's, if it is over.
  Texts feature_names;
  std::optional<std::vector<Texts>> categories;
  std::vector<std::uint32_t> coded;  // the feature of each list, if that is known
  std::optional<std::int32_t> label_index;
  bool labelled;
  const gbdt::ReaderHooks& hooks;
  ThreadPool thread_pool;
  /// Gets the names and categories, and may scan the features any number of times.
  std::function<void(const gbdt::TableInfo&, const Features&)> deliver;
};

/// Hands the features to the request, and reads the fields if it has not.
inline void deliver(const Request& request, const gbdt::TableInfo& info, const Features& features) {
  bool has_fields = false;
  Features watched = features;
  watched.scan = [&](const Scan& scan) {
    features.scan(scan);
    has_fields = has_fields || scan.chosen.empty();
  };
  request.deliver(info, watched);
  if (!has_fields) features.scan({.in_batches = true, .take = [](Rows&, std::size_t) {}});
}

}  // namespace tanglewood::boost::reader
