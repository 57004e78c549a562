#include "boost/io/envelope.h"

#include <array>
#include <cstring>

#include "boost/io/archive.h"

namespace tanglewood::boost {
namespace {

constexpr u32 latest_version = 3;

struct Header {
  u32 version = 0;
  u32 checksum = 0;
  u64 metadata_bytes = 0;
};

void fields(auto& archive, Header& h) { archive(h.version, h.checksum, h.metadata_bytes); }

constexpr std::size_t slices = 16;

/// `crc_tables[n][b]` is the remainder of the byte b followed by n zero bytes.
constexpr auto crc_tables = [] {
  std::array<std::array<u32, 256>, slices> tables{};
  for (u32 byte = 0; byte < 256; ++byte) {
    u32 crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320U);
      table[byte] = crc;
    }
  }
  return tables;
}();

}  // namespace

u32 crc32(std::string_view bytes, u32 before) {
  u32 crc = ~before;
  for (; bytes.size() >= slices; bytes.remove_prefix(slices)) {
    std::array<u32, slices / 4> words{};
    std::memcpy(words.data(), bytes.data(), slices);
    words[0] ^= crc;
    crc = 0;
    for (std::size_t i = 0; i < slices; ++i) {
      crc ^= crc_tables[slices - 1 - i][u8(words[i / 4] >> (i % 4 * 8))];
    }
  }
  for (const char byte : bytes) crc = (crc >> 8) ^ crc_tables[0][u8(crc ^ u8(byte))];
  return ~crc;
}

Envelope Envelope::open(std::string_view bytes, std::string_view what) {
  if (bytes.size() < sizeof(Header)) fail(what, " is cut short");
  const auto header = deserialize<Header>(bytes.substr(0, sizeof(Header)));
  if (header.version == 0 || header.version > latest_version) {
    fail(what, " has version ", header.version, ", and this release reads 1 to ", latest_version);
  }
  bytes.remove_prefix(sizeof(Header));
  if (header.metadata_bytes > bytes.size() || crc32(bytes) != header.checksum) {
    fail(what, " is damaged or cut short");
  }
  return {bytes.substr(0, header.metadata_bytes), bytes.substr(header.metadata_bytes),
          header.version};
}

std::string Envelope::header() const {
  return serialize(Header{version, crc32(payload, crc32(metadata)), metadata.size()});
}

}  // namespace tanglewood::boost
