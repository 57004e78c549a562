#pragma once

#include <atomic>
#include <memory>
#include <utility>

namespace tanglewood::graph {

/// A lazily computed, immutable value. No lock is held while it is computed, since that may need
/// Python's GIL: threads that race each compute one, and all get the first.
template <class T>
class Cached {
 public:
  Cached() = default;
  Cached(const Cached&) = delete;
  Cached& operator=(const Cached&) = delete;
  ~Cached() { delete value_.load(); }

  [[nodiscard]] const T* find() const { return value_.load(std::memory_order_acquire); }

  template <class Make>
  const T& get(const Make& make) const {
    const T* known = find();
    if (known != nullptr) return *known;
    auto made = std::make_unique<const T>(make());
    return value_.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
  }

 private:
  mutable std::atomic<const T*> value_{nullptr};
};

}  // namespace tanglewood::graph
