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

struct Request {
  Parameters parameters;
  /// Unset if the file is to tell.
  std::optional<bool> header;
  /// Training's, if it is over.
  Texts feature_names;
  std::optional<std::vector<Texts>> categories;
  std::vector<std::uint32_t> coded;  // the feature of each list, if that is known
  bool labelled;
  const gbdt::ReaderHooks& hooks;
  ThreadPool thread_pool;
  /// Without batches, `take` gets all rows in one call. It may keep their memory.
  bool in_batches;
  std::function<void(Rows& rows, std::size_t first_row, std::size_t all_rows)> take;

  /// How many blocks make one call of `take`, out of `all`.
  [[nodiscard]] std::size_t blocks_at_once(std::size_t all) const {
    return in_batches ? 8 + std::size_t{4} * thread_pool.size() : all;
  }
};

}  // namespace tanglewood::boost::reader
