#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "backends/metal/host/api.h"
#include "runtime/buffer.h"

namespace tanglewood::metal {

/// The buffers of one device. Making one is a call into the kernel, so dropped ones are used again.
/// The host writes them in place, so that waits until no command buffer has them in use.
class BufferPool {
 public:
  BufferPool(const Api& api, Id device);

  /// In memory that the CPU and the GPU share. Callers hold a Pool, here and below.
  Allocation allocate(std::size_t bytes);

  /// A buffer over the pages that hold host memory, unless Metal refuses them.
  std::optional<Array<std::byte>> wrap(const Array<std::byte>& on_host);

  /// A command buffer starts or ends its use of a buffer. Those of other origin are ignored.
  void retain(void* handle);
  void release(void* handle) noexcept;

 private:
  struct Entry {
    Owned buffer;
    std::size_t reusable_bytes;  // 0 if it wraps host memory
    Allocation host_memory{};
    std::size_t users = 1;  // its allocation, and command buffers
  };

  Allocation lend(Entry entry);

  const Api& api_;
  Id device_;
  std::size_t max_buffer_bytes_;
  std::size_t working_set_bytes_;
  std::mutex mutex_;
  std::unordered_map<void*, Entry> lent_;
  std::multimap<std::size_t, Owned> idle_;
  std::size_t idle_bytes_ = 0;
};

}  // namespace tanglewood::metal
