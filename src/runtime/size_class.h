#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

namespace tanglewood {

/// Rounds up by at most an eighth, and to at most `limit`, so that requests of about one size share
/// the blocks of a pool.
inline std::size_t size_class(std::size_t bytes, std::size_t limit) {
  const std::size_t step = std::max<std::size_t>(256, std::bit_floor(bytes) / 8);
  return bytes + std::min((step - bytes % step) % step, limit - bytes);
}

}  // namespace tanglewood
