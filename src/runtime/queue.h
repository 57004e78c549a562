#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "runtime/buffer.h"
#include "runtime/device.h"
#include "runtime/thread_pool.h"

namespace tanglewood {

struct Counters;
struct Kernel;
struct Launch;

/// What a queue borrows from the program around it.
struct QueueOptions {
  /// Threads for CPU loops and host steps.
  ThreadPool thread_pool{};
  /// The vendor's own stream or queue, to put work on in place of a new one.
  std::optional<void*> native{};
  /// Allocates in place of the backend. Its handles must be of the kind that the backend uses.
  std::function<Allocation(std::size_t bytes)> allocator{};
};

/// A copy from a device to the host.
struct Readback {
  template <class T>
  Readback(Span<T> span, std::remove_const_t<T>* host) : from(span.buffer()), to(host) {}

  Buffer from;
  void* to;
};

/// Runs work on one device, in order. One thread uses a queue at a time. Memory from one queue may
/// be used by another on the same device once the first has been waited for.
///
/// A backend derives from this and knows no ops. Its `do_` functions never see zero bytes.
class Queue {
 public:
  Queue(Device device, QueueOptions options);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] const Capabilities& capabilities() const { return device_.capabilities; }
  [[nodiscard]] const ThreadPool& thread_pool() const { return options_.thread_pool; }

  /// Uninitialised memory, aligned to 64 bytes.
  template <class T>
  Array<T> allocate(std::size_t count) {
    Allocation owner = allocate_items(count, sizeof(T));
    const Span<T> span({owner.get(), 0, count * sizeof(T)});
    return {std::move(owner), span};
  }

  /// Queues a copy to the device. `from` may be reused as soon as this returns.
  template <class T>
  void write(Span<T> to, const std::type_identity_t<T>* from) {
    write_bytes(to.buffer(), from);
  }

  /// Waits for the work queued so far, and copies to the host.
  template <class T>
  void read(Span<T> from, std::remove_const_t<T>* to) {
    const Readback copy(from, to);
    read_all({&copy, 1});
  }

  /// Several reads in one wait.
  void read_all(std::span<const Readback> copies);

  /// A new device array with the contents of a vector, a span or the like.
  template <class Range>
  auto upload(const Range& values) {
    auto array = allocate<std::remove_cvref_t<decltype(*std::data(values))>>(std::size(values));
    write(array, std::data(values));
    return array;
  }

  template <class T>
  std::vector<std::remove_const_t<T>> download(Span<T> from) {
    std::vector<std::remove_const_t<T>> values(from.size());
    read(from, values.data());
    return values;
  }

  /// Host memory as the device's own, for reading, or nothing if it cannot be had without a copy or
  /// is too small to gain by that. The result keeps the memory's owner for as long as queued work
  /// needs it. Without an owner, wait for the queue before the memory changes or goes.
  template <class T>
  std::optional<Array<T>> share(const Array<T>& on_host) {
    const std::optional<Array<std::byte>> shared =
        share_bytes({on_host.owner(), Span<std::byte>(on_host.buffer())});
    if (!shared) return std::nullopt;
    return Array<T>(shared->owner(), Span<T>(shared->buffer()));
  }

  /// Host memory that kernels read across the link, whose handle is also its address on the host.
  /// It is empty if the backend has none to give. Wait for the queue before changing its contents.
  template <class T>
  Array<T> allocate_mapped(std::size_t count) {
    Allocation owner = count == 0 ? nullptr : do_allocate_mapped(count * sizeof(T));
    const Span<T> span({owner.get(), 0, owner ? count * sizeof(T) : 0});
    return {std::move(owner), span};
  }

  [[nodiscard]] bool can_run(const Kernel& kernel) const;
  void submit(const Launch& launch);

  /// Calls `work`, which launches kernels that are likely to be launched again with the very same
  /// arguments. A backend may record them, and replay the recording in one call. They start only
  /// when `work` returns or waits, so their memory must live until then.
  void batch(const std::function<void()>& work);

  void wait();

 private:
  virtual Allocation do_allocate(std::size_t bytes) = 0;
  virtual Allocation do_allocate_mapped(std::size_t /*bytes*/) { return nullptr; }
  virtual void do_write(Buffer to, const void* from) = 0;
  virtual void do_read(Buffer from, void* to) = 0;
  virtual void do_launch(const Launch& launch) = 0;
  virtual void do_wait() = 0;
  virtual void do_batch(const std::function<void()>& work) { work(); }
  virtual std::optional<Array<std::byte>> do_share(const Array<std::byte>& /*on_host*/) {
    return std::nullopt;
  }
  /// For limits that show only once a variant is compiled.
  [[nodiscard]] virtual bool do_can_run(const Kernel& /*kernel*/) const { return true; }

  Allocation allocate_items(std::size_t count, std::size_t item_bytes);
  std::optional<Array<std::byte>> share_bytes(const Array<std::byte>& on_host);
  void write_bytes(Buffer to, const void* from);

  Device device_;
  QueueOptions options_;
  Counters& counters_;
};

}  // namespace tanglewood
