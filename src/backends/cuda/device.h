#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "backends/cuda/compiler.h"
#include "backends/cuda/driver.h"
#include "runtime/fail.h"
#include "runtime/kernel.h"
#include "runtime/thread_pool.h"

namespace tanglewood::cuda {

/// One GPU, with what all queues on it share. It lives as long as the process.
class CudaDevice {
 public:
  explicit CudaDevice(int index);

  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] int architecture() const { return target_.architecture; }

  /// Throws DeviceUnavailable unless some NVRTC serves this GPU. Every op calls it.
  void expect_compiler() {
    if (has_compiler_) return;
    cuda::expect_compiler(target_);
    has_compiler_ = true;
  }

  /// Makes the GPU's primary context, which is also torch's, current for as long as it lives.
  class Scope {
   public:
    explicit Scope(CudaDevice& gpu);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    const Driver& driver_ = driver();
    /// Even a null one is put back: to torch, a current context is the current device.
    std::optional<Context> displaced_;
  };

  /// Gives something back to the driver, unless that is gone: after `fork`, a fault or its
  /// shutdown.
  template <class Release>
  void release_quietly(const Release& release) noexcept {
    if (driver_is_inherited()) return;
    try {
      const Scope scope(*this);
      release();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
  }

  /// Compiles and loads on first use. Needs a Scope.
  Function function(const Kernel& kernel, bool has_f64);

  /// Queues a copy, after which `from` may be reused. Needs a Scope.
  void upload(Address to, const void* from, std::size_t bytes, Stream stream,
              const ThreadPool& thread_pool);

  /// Copies once the stream's work is done. Needs a Scope.
  void download(void* to, Address from, std::size_t bytes, Stream stream,
                const ThreadPool& thread_pool);

 private:
  struct Stage {
    void* memory = nullptr;
    Event drained = nullptr;
  };

  /// One of the pinned buffers, which take turns, once the device has finished with it.
  Stage& drained_stage(std::size_t turn);

  int handle_ = 0;
  Target target_{};
  std::atomic<bool> has_compiler_ = false;
  Device device_;
  std::once_flag retained_;
  Context context_ = nullptr;
  std::mutex functions_mutex_;
  std::vector<Function> functions_;  // two for each kernel: with software and hardware doubles
  std::mutex stages_mutex_;
  std::array<Stage, 2> stages_;
  std::size_t turns_ = 0;
};

}  // namespace tanglewood::cuda
