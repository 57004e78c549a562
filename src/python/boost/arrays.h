// Passing lists of numbers between numpy and the boosting library.
#pragma once

#include <nanobind/ndarray.h>

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "python/module.h"

namespace tanglewood::python {

using Unlocked = nb::call_guard<nb::gil_scoped_release>;

/// Returns `work()`, which runs without the interpreter's lock.
auto unlocked(const auto& work) {
  const nb::gil_scoped_release release;
  return work();
}

template <class T>
using Vector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <class T>
std::span<const T> span_of(const Vector<T>& vector) {
  return {vector.data(), vector.size()};
}

inline std::string_view text_of(const Vector<std::uint8_t>& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline nb::bytes to_bytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }

template <class T>
nb::object to_numpy(std::vector<T> values) {
  auto* owned = new std::vector<T>(std::move(values));
  const nb::capsule owner(owned, [](void* p) noexcept { delete static_cast<std::vector<T>*>(p); });
  return nb::ndarray<nb::numpy, T>(owned->data(), {owned->size()}, owner).cast();
}

template <class T>
nb::object to_numpy(std::unique_ptr<T[]> values, std::initializer_list<std::size_t> shape) {
  T* data = values.release();
  const nb::capsule owner(data, [](void* p) noexcept { delete[] static_cast<T*>(p); });
  return nb::ndarray<nb::numpy, T>(data, shape, owner).cast();
}

}  // namespace tanglewood::python
