#pragma once

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "kernel/dialect.kernel.h"
#include "runtime/buffer.h"
#include "runtime/fork_safe_mutex.h"

namespace tanglewood::boost {

/// A row-major copy of some columns of a paged table, in host memory.
struct HostPanels {
  Array<u64> words;
  /// The backend whose kernels read the words where they lie, if any.
  std::string mapped_by;
  u32 panel_words = 0;
  std::vector<u32> sources;  // the columns
};

/// Keeps a data set's panels between fits, since pinning and packing them costs as much as several
/// trees. One fit has them at a time.
class SparePanels {
 public:
  /// They are empty if there are none.
  HostPanels take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(panels_, {});
  }

  void keep(HostPanels panels) {
    const std::lock_guard lock(mutex_);
    std::swap(panels_, panels);
  }

 private:
  ForkSafeMutex mutex_;
  HostPanels panels_;
};

}  // namespace tanglewood::boost
