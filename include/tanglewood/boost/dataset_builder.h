#pragma once

#include <cstddef>
#include <memory>

#include "tanglewood/boost/dataset.h"

namespace tanglewood::gbdt {

/// Makes a data set from rows that are pushed to it once each, in any order. They are binned as
/// they come, a few megabytes at a time. Calls must not overlap.
class TANGLEWOOD_API DatasetBuilder {
 public:
  /// Expects `rows` rows, which get the bins and names of `reference`, such as a data set from
  /// `Dataset::from_sample`. The parameters count as they do for `create_valid`.
  DatasetBuilder(const Dataset& reference, std::size_t rows, const Parameters& parameters = {});

  DatasetBuilder(DatasetBuilder&&) noexcept;
  DatasetBuilder& operator=(DatasetBuilder&&) noexcept;
  ~DatasetBuilder();

  /// Adds rows on the host, from `first_row` on. Throws if one has been added before.
  void add(const Matrix& batch, std::size_t first_row);
  /// How many rows are yet to be added.
  [[nodiscard]] std::size_t missing_rows() const;

  /// What `create_valid` gives for all the rows in one matrix. Throws if any is missing.
  [[nodiscard]] Dataset finish();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tanglewood::gbdt
