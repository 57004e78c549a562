#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

#include "runtime/fail.h"

namespace tanglewood {

/// Bytes on a device. Only the queue knows what a handle is: it need not be an address.
struct Buffer {
  void* handle = nullptr;
  std::size_t offset = 0;
  std::size_t bytes = 0;
};

/// Keeps device memory alive; `get()` is its handle. Dropping it while work that uses it is still
/// queued is safe.
using Allocation = std::shared_ptr<void>;

/// A typed view of device memory that owns nothing. An empty one stands for an absent buffer.
template <class T>
class Span {
 public:
  Span() = default;
  explicit Span(Buffer buffer) : buffer_(buffer) {}
  template <class Mutable>
    requires std::is_same_v<const Mutable, T>
  Span(const Span<Mutable>& other) : buffer_(other.buffer()) {}

  [[nodiscard]] Buffer buffer() const { return buffer_; }
  [[nodiscard]] std::size_t size() const { return buffer_.bytes / sizeof(T); }
  [[nodiscard]] bool empty() const { return buffer_.bytes == 0; }

  [[nodiscard]] Span subspan(std::size_t first, std::size_t count) const {
    if (first > size() || count > size() - first) {
      fail("internal error: ", count, " items from ", first, " lie outside a span of ", size());
    }
    return Span({buffer_.handle, buffer_.offset + first * sizeof(T), count * sizeof(T)});
  }

  /// The same bytes as items of another type.
  template <class U>
  [[nodiscard]] Span<std::conditional_t<std::is_const_v<T>, const U, U>> as() const {
    return Span<std::conditional_t<std::is_const_v<T>, const U, U>>(buffer_);
  }

 private:
  Buffer buffer_;
};

/// A span that shares in the ownership of its memory. Copies are shallow.
template <class T>
class Array : public Span<T> {
 public:
  Array() = default;
  Array(Allocation owner, Span<T> span) : Span<T>(span), owner_(std::move(owner)) {}

  [[nodiscard]] const Allocation& owner() const { return owner_; }

 private:
  Allocation owner_;
};

}  // namespace tanglewood
