// Borrows torch's memory, streams and threads through its Python interface, so that nothing links
// to libtorch and one build serves every version. `tanglewood._sparse.bridge` says which backend
// serves each kind of device.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "kernel/scalar.h"
#include "python/module.h"
#include "runtime/backend.h"
#include "runtime/interrupt.h"

namespace tanglewood::python {

// These name torch's types in signatures. They check nothing: the bridge has the better messages.

// NOLINTBEGIN(readability-identifier-naming, google-explicit-constructor): nanobind's protocol
template <class Base, auto name>
struct Annotated : Base {
  static constexpr auto Name = name;
  using Base::Base;
  Annotated(Base given) : Base(std::move(given)) {}
  static bool check_(nb::handle /*given*/) { return true; }
};
// NOLINTEND(readability-identifier-naming, google-explicit-constructor)

using TensorArg = Annotated<nb::handle, nb::detail::const_name("torch.Tensor")>;
using DtypeArg = Annotated<nb::handle, nb::detail::const_name("torch.dtype")>;
using DeviceArg = Annotated<nb::handle, nb::detail::const_name("torch.device")>;
using TensorResult = Annotated<nb::object, nb::detail::const_name("torch.Tensor")>;
using DeviceResult = Annotated<nb::object, nb::detail::const_name("torch.device")>;
template <class... Items>
using Tuple = nb::typed<nb::tuple, Items...>;

/// How work reaches one torch device. These last as long as the process.
struct TorchDevice {
  nb::object device;  // the torch.device
  Backend* backend;
  Device description;
  nb::object stream;              // returns torch's current stream as an int; or None
  bool tensor_handles;            // a buffer's handle is the tensor's PyObject, and not an address
  std::vector<nb::dict> options;  // the keyword arguments of `torch.empty`, for each `Scalar`
};

/// For a `torch.device` or its name.
const TorchDevice& torch_device(nb::handle device);
const TorchDevice& device_of(nb::handle tensor);

Scalar scalar_of(nb::handle dtype);

/// A contiguous tensor, and its memory. The default stands for an absent one.
struct Tensor : Values {
  nb::object object;
  std::vector<std::size_t> shape;

  /// Keeps the tensor alive. It may be dropped without the GIL.
  [[nodiscard]] Allocation owner() const;

  template <class T>
  [[nodiscard]] Array<T> array() const {
    return {owner(), span<T>()};
  }
};

/// A queue for the length of one call from Python. Its work is in order with torch's own, and torch
/// allocates its memory. It is made and used with the GIL; the `Queue` itself does without. Making
/// one under a tracer throws.
class TorchQueue {
 public:
  /// For an operator's kernel, whose caller has made sure that nothing traces.
  struct Untraced {};

  explicit TorchQueue(const TorchDevice& device);
  TorchQueue(const TorchDevice& device, Untraced /*known*/);
  TorchQueue(const TorchQueue&) = delete;
  TorchQueue& operator=(const TorchQueue&) = delete;
  ~TorchQueue() noexcept(false);

  operator Queue&() const { return *queue_; }  // NOLINT(google-explicit-constructor)
  Queue* operator->() const { return queue_.get(); }
  [[nodiscard]] const TorchDevice& device() const { return device_; }

  /// A tensor on this device, copied if it is strided or misaligned. None gives an absent one.
  Tensor view(nb::handle tensor);

  /// A new tensor, uninitialised.
  Tensor empty(std::vector<std::size_t> shape, Scalar type);

 private:
  void keep(const Tensor& tensor);

  const TorchDevice& device_;
  /// Graphs never change, so any call can be abandoned. A call on a GPU only queues its work.
  Interruptible interruptible_{device_.description.capabilities.runs_cpu_loops};
  /// What a queue outside torch's order is using, until it has been waited for.
  std::optional<std::vector<Allocation>> in_use_;
  std::unique_ptr<Queue> queue_;
};

}  // namespace tanglewood::python
