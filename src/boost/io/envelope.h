// The version and checksum around a data set or a checkpoint. docs/formats.md gives the layout.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tanglewood::boost {

/// zlib's CRC-32. `before` is that of the preceding bytes.
std::uint32_t crc32(std::string_view bytes, std::uint32_t before = 0);

struct Envelope {
  std::string_view metadata;  // JSON
  std::string_view payload;
  /// The earliest that can hold the payload, so that earlier releases open what they can.
  std::uint32_t version = 1;

  /// Views of the parts of `bytes`. Throws, calling them `what`, unless the header bears them out.
  static Envelope open(std::string_view bytes, std::string_view what);

  /// The bytes that go before the metadata and the payload.
  [[nodiscard]] std::string header() const;
};

}  // namespace tanglewood::boost
