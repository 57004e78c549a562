#pragma once

#include <mutex>
#include <unordered_map>

#include "backends/metal/host/api.h"
#include "runtime/kernel.h"

namespace tanglewood::metal {

/// One MTLDevice, and what its queues share. Callers hold a Pool.
class Gpu {
 public:
  Gpu(const Api& api, Id device);

  [[nodiscard]] const Api& api() const { return api_; }
  [[nodiscard]] Device describe(const std::string& backend, int index) const;

  [[nodiscard]] Owned new_queue() const;
  /// In memory that the CPU and the GPU share.
  [[nodiscard]] Owned new_buffer(std::size_t bytes) const;

  /// Stands in the slot of an absent buffer, which Metal does not allow to be empty.
  [[nodiscard]] Id placeholder() const { return placeholder_.get(); }

  /// Compiled on first use. macOS keeps the result on disk for later processes.
  Id pipeline(const Kernel& kernel);

 private:
  [[nodiscard]] Owned compile(const Kernel& kernel) const;

  const Api& api_;
  Owned device_;
  Owned placeholder_;
  std::mutex mutex_;
  std::unordered_map<std::size_t, Owned> pipelines_;  // by the kernel's id
};

}  // namespace tanglewood::metal
