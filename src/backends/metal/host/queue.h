#pragma once

#include <cstdint>
#include <deque>
#include <unordered_set>

#include "backends/metal/host/gpu.h"
#include "runtime/queue.h"

namespace tanglewood::metal {

/// Gathers launches into command buffers, whose dispatches run one after another. A handle is an
/// MTLBuffer, which the host reads and writes in place. A command buffer keeps those that it uses.
class MetalQueue : public Queue {
 public:
  MetalQueue(Gpu& gpu, const Device& device, QueueOptions options);
  ~MetalQueue() override;

 protected:
  void do_launch(const Launch& launch) override;

 private:
  Allocation do_allocate(std::size_t bytes) override;
  void do_write(Buffer to, const void* from) override;
  void do_read(Buffer from, void* to) override;
  void do_wait() override;

  /// Every entry starts with this.
  [[nodiscard]] Pool enter() const;
  [[nodiscard]] std::byte* address(Buffer buffer) const;
  Id encoder();
  void commit();
  /// Waits until at most `keep` command buffers are unfinished, and reports the first that failed.
  void retire(std::size_t keep);

  Gpu& gpu_;
  const Api& api_;
  Owned queue_;

  // The command buffer that is being filled.
  Owned open_;
  Owned encoder_;
  unsigned open_dispatches_ = 0;
  std::uint64_t open_threads_ = 0;

  std::deque<Owned> committed_;
  std::unordered_set<void*> used_since_wait_;
};

}  // namespace tanglewood::metal
