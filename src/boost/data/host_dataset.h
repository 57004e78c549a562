#pragma once

#include <string>
#include <vector>

#include "boost/data/layout.h"
#include "boost/data/raw_values.h"
#include "boost/data/targets.h"

namespace tanglewood::boost {

/// All of a data set, on the host. It need not be consistent until a `Dataset` is made of it.
struct HostDataset {
  u32 rows = 0;
  std::vector<std::string> names;
  std::vector<FeatureBins> features;
  Columns columns;
  std::vector<u8> codes;
  std::vector<u64> entry_offsets;
  std::vector<u32> entries;
  Targets targets;
  RawValues raw{};

  /// The body of a data set file. docs/formats.md gives its layout.
  static HostDataset from_bytes(std::string_view bytes, u32 version);
  /// The earliest that holds it all.
  [[nodiscard]] u32 version() const;
  std::string to_bytes() &&;

  /// The layout of the bins. Throws unless every code and entry names one of its global bins.
  [[nodiscard]] Layout checked_layout() const;

  /// Puts the features of the same rows of another table after these.
  void append_features(const HostDataset& other);
};

}  // namespace tanglewood::boost
