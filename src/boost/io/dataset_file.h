// Saved data sets. docs/formats.md gives the layout.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "boost/data/host_dataset.h"
#include "boost/parameters.h"

namespace tanglewood::boost {

struct DatasetFile {
  static constexpr std::string_view magic = "tanglewood data\n";

  HostDataset contents;
  /// Those that decided the bins, each with its value in the usual spelling.
  Settings parameters;
  std::string pandas_categorical;  // JSON

  /// Whether the file starts as one of these. Throws if it is LightGBM's own kind.
  static bool is_at(const std::filesystem::path& path);
  /// `name` is for messages.
  static DatasetFile from_bytes(std::string_view bytes, const std::string& name);
  std::string to_bytes() &&;
  void write(const std::filesystem::path& path) &&;
};

}  // namespace tanglewood::boost
