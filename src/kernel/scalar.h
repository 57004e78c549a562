// Element types that are known only at run time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/buffer.h"

namespace tanglewood {

enum class Scalar : std::uint8_t {
  float16,
  bfloat16,
  float32,
  float64,
  int32,
  int64,
  uint8,
  boolean
};

struct ScalarInfo {
  const char* name;
  std::size_t bytes;
};

constexpr std::array<ScalarInfo, 8> scalars{{{"float16", 2},
                                             {"bfloat16", 2},
                                             {"float32", 4},
                                             {"float64", 8},
                                             {"int32", 4},
                                             {"int64", 8},
                                             {"uint8", 1},
                                             {"bool", 1}}};

constexpr const char* name_of(Scalar type) { return scalars[std::size_t(type)].name; }
constexpr std::size_t bytes_of(Scalar type) { return scalars[std::size_t(type)].bytes; }

/// Device memory with its element type. It starts on a 16-byte boundary.
struct Values {
  Buffer buffer;
  Scalar type = Scalar::float32;

  [[nodiscard]] std::size_t size() const { return buffer.bytes / bytes_of(type); }
  [[nodiscard]] bool empty() const { return buffer.bytes == 0; }

  template <class T>
  [[nodiscard]] Span<T> span() const {
    return Span<T>(buffer);
  }
};

}  // namespace tanglewood
