// Filling and copying device memory.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "runtime/queue.h"

namespace tanglewood {

/// Repeats the low `width` bytes of `pattern`; `width` is 1, 4 or 8.
void fill_bytes(Queue& queue, Buffer to, std::uint64_t pattern, std::size_t width);
void copy_bytes(Queue& queue, Buffer from, Buffer to);

template <class T>
void fill(Queue& queue, Span<T> to, std::type_identity_t<T> value) {
  static_assert(sizeof(T) == 1 || sizeof(T) == 4 || sizeof(T) == 8);
  std::uint64_t pattern = 0;
  std::memcpy(&pattern, &value, sizeof value);
  fill_bytes(queue, to.buffer(), pattern, sizeof value);
}

template <class T>
void fill_zero(Queue& queue, Span<T> to) {
  fill_bytes(queue, to.buffer(), 0, alignof(T) >= 8 ? 8 : alignof(T) >= 4 ? 4 : 1);
}

template <class T>
Array<T> zeros(Queue& queue, std::size_t count) {
  Array<T> array = queue.allocate<T>(count);
  fill_zero(queue, array);
  return array;
}

/// Copies between spans of one size that do not overlap.
template <class T>
void copy(Queue& queue, Span<const std::type_identity_t<T>> from, Span<T> to) {
  copy_bytes(queue, from.buffer(), to.buffer());
}

/// A longer array that starts with the contents of `old`.
template <class T>
Array<T> enlarged(Queue& queue, const Array<T>& old, std::size_t count) {
  Array<T> array = queue.allocate<T>(count);
  copy<T>(queue, old, array.subspan(0, old.size()));
  return array;
}

}  // namespace tanglewood
