#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "kernel/dialect.kernel.h"

namespace tanglewood::boost {

/// Numbers positions from 0, in the order in which they first occur.
class PositionNumbers {
 public:
  std::vector<i32> of(std::span<const i32> positions) {
    std::vector<i32> numbers;
    numbers.reserve(positions.size());
    for (const i32 position : positions) {
      const auto [found, is_new] = numbers_.try_emplace(position, i32(distinct_.size()));
      if (is_new) distinct_.push_back(position);
      numbers.push_back(found->second);
    }
    return numbers;
  }

  [[nodiscard]] const std::vector<i32>& distinct() const { return distinct_; }

 private:
  std::unordered_map<i32, i32> numbers_;
  std::vector<i32> distinct_;
};

}  // namespace tanglewood::boost
