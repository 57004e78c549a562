#pragma once

#include <filesystem>

#include "tanglewood/boost/table_file.h"

namespace tanglewood::boost::reader {

/// Replaces the fields that have a file of their own beside the table at `path`.
void read_sidecars(const std::filesystem::path& path, const gbdt::ReaderHooks& hooks,
                   gbdt::TableInfo& info);

}  // namespace tanglewood::boost::reader
