// Values as little-endian bytes. One list of a struct's fields serves both directions:
//
//     void fields(auto& archive, Point& point) { archive(point.x, point.y); }
#pragma once

#include <bit>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "kernel/dialect.kernel.h"
#include "runtime/fail.h"

namespace tanglewood::boost {

template <bool Reading>
class Archive {
  static_assert(std::endian::native == std::endian::little);

 public:
  Archive(std::string_view bytes, u32 version) : unread_(bytes), version_(version) {}

  /// Of the format. Fields that an earlier one lacks keep their defaults.
  [[nodiscard]] u32 version() const { return version_; }

  template <class... Values>
  void operator()(Values&... values) {
    (transfer(values), ...);
  }

  std::string take_written() { return std::move(written_); }
  [[nodiscard]] bool is_exhausted() const { return unread_.empty(); }

 private:
  template <class T>
  void transfer(T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      u8 byte = u8(value);
      transfer(byte);
      value = byte != 0;
    } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      transfer_bytes(&value, sizeof value);
    } else if constexpr (requires { value.resize(0); }) {
      transfer_list(value);
    } else if constexpr (requires { value.second; }) {
      (*this)(value.first, value.second);
    } else {
      fields(*this, value);
    }
  }

  /// A list grows only as its items are read, so a damaged count cannot claim much memory.
  template <class List>
  void transfer_list(List& list) {
    using Item = typename List::value_type;
    u64 count = list.size();
    transfer(count);
    if constexpr (std::is_arithmetic_v<Item>) {
      require(count, sizeof(Item));
      list.resize(count);
      transfer_bytes(list.data(), count * sizeof(Item));
    } else {
      for (u64 i = 0; i < count; ++i) transfer(Reading ? list.emplace_back() : list[i]);
    }
  }

  void require(u64 count, std::size_t each) const {
    if (Reading && count > unread_.size() / each) fail("it ends too early");
  }

  void transfer_bytes(void* at, std::size_t size) {
    if (size == 0) return;
    require(size, 1);
    if constexpr (Reading) {
      std::memcpy(at, unread_.data(), size);
      unread_.remove_prefix(size);
    } else {
      written_.append(static_cast<const char*>(at), size);
    }
  }

  std::string_view unread_;
  std::string written_;
  u32 version_;
};

template <class T>
std::string serialize(T value, u32 version = 1) {
  Archive<false> archive({}, version);
  archive(value);
  return archive.take_written();
}

template <class T>
T deserialize(std::string_view bytes, u32 version = 1) {
  Archive<true> archive(bytes, version);
  T value{};
  archive(value);
  if (!archive.is_exhausted()) fail("it goes on past its end");
  return value;
}

}  // namespace tanglewood::boost
