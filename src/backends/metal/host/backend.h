#pragma once

#include <deque>
#include <mutex>
#include <optional>

#include "backends/metal/host/gpu.h"
#include "runtime/backend.h"

namespace tanglewood::metal {

/// Apple's GPUs, without torch.
class MetalBackend : public Backend {
 public:
  explicit MetalBackend(Libraries libraries = {}) : libraries_(std::move(libraries)) {}

  [[nodiscard]] std::string name() const override { return "metal"; }
  [[nodiscard]] bool has_hardware() const override { return true; }
  std::vector<Device> devices() override;
  std::unique_ptr<Queue> open(const Device& device, QueueOptions options) override;

 private:
  [[nodiscard]] virtual std::unique_ptr<Queue> make_queue(Gpu& gpu, const Device& device,
                                                          QueueOptions options) const;
  void find_gpus();

  Libraries libraries_;
  std::mutex mutex_;
  std::optional<Api> api_;
  std::deque<Gpu> gpus_;
  std::vector<Device> devices_;
};

}  // namespace tanglewood::metal
