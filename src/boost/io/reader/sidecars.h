#pragma once

#include <filesystem>

#include "boost/io/reader/request.h"

namespace tanglewood::boost::reader {

/// Replaces the fields that have a file of their own beside the table at `path`. As in LightGBM, a
/// column that a parameter names wins over such a file.
void read_sidecars(const std::filesystem::path& path, const Request& request,
                   gbdt::TableInfo& info);

}  // namespace tanglewood::boost::reader
