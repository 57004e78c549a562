#pragma once

#include <cstdint>
#include <deque>
#include <unordered_set>

#include "backends/metal/host/gpu.h"
#include "runtime/queue.h"

namespace tanglewood::metal {

/// Gathers launches into command buffers, whose dispatches run one after another. A handle is an
/// MTLBuffer, which the host reads and writes in place.
class MetalQueue : public Queue {
 public:
  MetalQueue(Gpu& gpu, const Device& device, QueueOptions options);
  ~MetalQueue() override;

 protected:
  Allocation do_allocate(std::size_t bytes) override;
  void do_launch(const Launch& launch) override;

 private:
  /// A command buffer, with the buffers that its dispatches use.
  struct Commands {
    Owned buffer;
    std::unordered_set<void*> used{};
    unsigned dispatches = 0;
    double seconds = 0;  // estimated
  };

  std::optional<Array<std::byte>> do_share(const Array<std::byte>& on_host) override;
  void do_write(Buffer to, const void* from) override;
  void do_read(Buffer from, void* to) override;
  void do_wait() override;
  [[nodiscard]] bool do_can_run(const Kernel& kernel) const override;

  /// Every entry starts with this.
  [[nodiscard]] Pool enter() const;
  [[nodiscard]] std::byte* address(Buffer buffer) const;
  Id encoder();
  void commit();
  /// Waits for the oldest command buffer, and returns it.
  Owned finish_oldest();
  /// Waits until at most `keep` command buffers are unfinished, and reports the first that failed.
  void retire(std::size_t keep);

  Gpu& gpu_;
  const Api& api_;
  Owned queue_;
  /// In order. The last is being filled if there is an encoder, and the others are committed.
  std::deque<Commands> unfinished_;
  Owned encoder_;
};

}  // namespace tanglewood::metal
