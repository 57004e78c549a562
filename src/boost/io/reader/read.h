// Reads a table from a file. `source` has its bytes, which `blocks` cuts into lines. From there
// `libsvm` reads on its own. Delimited text and Parquet become a `RawTable`, whose columns `layout`
// gives their roles, and `coding` their categories.
#pragma once

#include <filesystem>

#include "boost/io/reader/request.h"

namespace tanglewood::boost::reader {

/// The features go to the request's `deliver`.
gbdt::TableInfo read(const std::filesystem::path& path, const Request& request);

}  // namespace tanglewood::boost::reader
