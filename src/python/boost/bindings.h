// What the bindings of the boosting library share. They use its public headers alone.
#pragma once

#include <nanobind/ndarray.h>

#include <memory>
#include <span>
#include <vector>

#include "python/module.h"
#include "tanglewood/boost/collective.h"

namespace tanglewood::python {

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

/// Returns `work()`, which runs without the GIL.
auto without_gil(const auto& work) {
  const nb::gil_scoped_release release;
  return work();
}

template <class T>
using Vector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <class T>
using NumpyArray = nb::ndarray<nb::numpy, T>;

template <class T>
std::span<const T> span_of(const Vector<T>& vector) {
  return {vector.data(), vector.size()};
}

template <class T>
NumpyArray<T> to_numpy(std::vector<T> values) {
  auto* owned = new std::vector<T>(std::move(values));
  const nb::capsule owner(owned, [](void* p) noexcept { delete static_cast<std::vector<T>*>(p); });
  return NumpyArray<T>(owned->data(), {owned->size()}, owner);
}

template <class T>
NumpyArray<T> to_numpy(std::span<const T> values) {
  return to_numpy(std::vector<T>(values.begin(), values.end()));
}

template <class T>
NumpyArray<T> to_numpy(std::unique_ptr<T[]> values, std::initializer_list<std::size_t> shape) {
  T* data = values.release();
  const nb::capsule owner(data, [](void* p) noexcept { delete[] static_cast<T*>(p); });
  return NumpyArray<T>(data, shape, owner);
}

/// The collective of a Python object with `rank`, `size`, `takes_cuda`, `sum(tensor)` and
/// `gather(bytes)`, or null for None.
std::shared_ptr<gbdt::Collective> collective_of(nb::handle workers);

}  // namespace tanglewood::python
