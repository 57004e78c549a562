// A block's distances in SIMD registers, with the bits that distance.kernel.h promises.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "graph/spatial/blocks.kernel.h"
#include "runtime/simd.h"

namespace tanglewood::graph::spatial {

/// The 16 lanes of a block, in registers of `Bytes`. GCC compares wider ones lane by lane.
template <class T, std::size_t Bytes>
struct BlockLanes {
  static constexpr std::size_t bytes = std::min<std::size_t>(Bytes, 32);
  static constexpr u32 width = bytes / sizeof(T);
  static constexpr u32 parts = block_size / width;
  // NOLINTNEXTLINE(modernize-use-using): an alias would drop the attribute
  typedef T Vector __attribute__((vector_size(bytes)));
  using Mask = decltype(Vector{} > Vector{});

  /// Adds one axis's terms.
  void add_squares(T x, const T* values) {
    for (u32 part = 0; part < parts; ++part) {
      Vector gap;
      std::memcpy(&gap, values + part * width, bytes);
      gap = x - gap;
      at[part] += gap * gap;
    }
  }

  /// A bit for each lane that is not above `reach`.
  [[nodiscard]] u32 within(T reach) const {
    Mask first{};
    for (u32 lane = 0; lane < width; ++lane) first[lane] = 1 << lane;
    Mask bits{};
    for (u32 part = 0; part < parts; ++part) bits |= ~(at[part] > reach) & (first << part * width);
    std::array<u64, bytes / 8> words;
    std::memcpy(words.data(), &bits, bytes);
    u64 all = 0;
    for (const u64 word : words) all |= word;
    return u32(all | all >> 32);
  }

  [[nodiscard]] std::array<T, block_size> values() const {
    std::array<T, block_size> lanes;
    for (u32 part = 0; part < parts; ++part) {
      const Vector own = at[part];
      std::memcpy(&lanes[part * width], &own, bytes);
    }
    return lanes;
  }

  Vector at[parts] = {};
};

}  // namespace tanglewood::graph::spatial
