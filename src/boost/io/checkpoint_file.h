// A model's text with one more line, which holds the state of its run. docs/formats.md gives the
// layout.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tanglewood/boost/evaluation.h"

namespace tanglewood::boost {

struct CheckpointFile {
  std::string model;  // its text
  std::int64_t begin = 0;
  std::vector<gbdt::EvalResults> history;
  std::string trainer_state;
  std::uint32_t version = 1;  // of that state

  /// None for a plain model. Throws, calling the text `name`, if a checksum is wrong.
  static std::optional<CheckpointFile> from_text(std::string_view text, std::string_view name);
  [[nodiscard]] std::string to_text() const;
};

}  // namespace tanglewood::boost
