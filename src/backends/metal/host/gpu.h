#pragma once

#include <mutex>
#include <unordered_map>

#include "backends/metal/host/buffer_pool.h"
#include "runtime/kernel.h"

namespace tanglewood::metal {

/// One MTLDevice, and what its queues share. Callers hold a Pool.
class Gpu {
 public:
  Gpu(const Api& api, Id device);

  [[nodiscard]] const Api& api() const { return api_; }
  [[nodiscard]] Device describe(const std::string& backend, int index) const;

  [[nodiscard]] Owned new_queue() const;
  BufferPool& buffers() { return buffers_; }

  /// Stands in the slot of an absent buffer, which Metal does not allow to be empty.
  [[nodiscard]] Id placeholder() const { return static_cast<Id>(placeholder_.get()); }

  /// Compiled on first use. macOS keeps the result on disk for later processes.
  Id pipeline(const Kernel& kernel);

  /// Whether the compiler left the variant few enough registers for the size of its groups.
  bool holds_group(const Kernel& kernel);

 private:
  [[nodiscard]] Owned compile(const Kernel& kernel) const;
  Id compiled(const Kernel& kernel);

  const Api& api_;
  Owned device_;
  BufferPool buffers_;
  Allocation placeholder_;
  std::mutex mutex_;
  std::unordered_map<std::size_t, Owned> pipelines_;  // by the kernel's id
};

}  // namespace tanglewood::metal
