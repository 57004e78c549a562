#include "runtime/backend.h"

#include <algorithm>
#include <deque>

#include "backends/cuda_hip/queue.h"
#include "backends/hip/compiler.h"
#include "backends/hip/runtime.h"
#include "system/pci.h"

namespace tanglewood::hip {
namespace {

// The variants for more are not compiled by any check.
constexpr std::size_t most_local_bytes = std::size_t{64} << 10;

class HipDevice final : public cuda_hip::Gpu {
 public:
  explicit HipDevice(int index) : Gpu(runtime()) {
    Properties gpu{};
    calls_.check(calls_.properties(&gpu, index), "describe a device");
    architecture_ = gpu.architecture.data();
    // Without libdrm's list of products, the name is empty or says only "AMD Radeon Graphics".
    const std::string family = architecture_.substr(0, architecture_.find(':'));
    describe({.backend = "hip",
              .index = index,
              .model = concat(gpu.name[0] != 0 ? gpu.name.data() : "AMD GPU", " (", family, ")"),
              .memory_bytes = gpu.memory_bytes,
              .capabilities = {.max_group_size = 1024,
                               .local_bytes = std::min(gpu.local_bytes, most_local_bytes),
                               .has_f64 = true,
                               .compiles_at_run_time = true,
                               .compute_units = unsigned(gpu.compute_units),
                               .unit_local_bytes = gpu.local_bytes,
                               .cache_bytes = std::size_t(gpu.l2_bytes)}});
  }

 private:
  std::optional<std::uintptr_t> make_current() override {
    int current = 0;
    calls_.check(calls_.current_device(&current), "find the current device");
    if (current == device().index) return std::nullopt;
    calls_.check(calls_.set_device(device().index), "select a device");
    return current;
  }

  void put_back(std::uintptr_t displaced) noexcept override { calls_.set_device(int(displaced)); }

  [[nodiscard]] std::string compile(const Kernel& kernel, bool has_f64) const override {
    return hip::compile(kernel, architecture_, has_f64);
  }

  const Runtime& calls_ = runtime();
  std::string architecture_;
};

class HipBackend final : public Backend {
 public:
  [[nodiscard]] std::string name() const override { return "hip"; }

  [[nodiscard]] bool has_hardware() const override {
    // -1 is the usual way to ask for no GPU.
    return !environment("HIP_VISIBLE_DEVICES").value_or("").starts_with('-') &&
           has_pci_gpu(PciVendor::amd);
  }

  std::vector<Device> devices() override {
    std::vector<Device> devices;
    for (const HipDevice& gpu : gpus()) devices.push_back(gpu.device());
    return devices;
  }

  std::unique_ptr<Queue> open(const Device& device, QueueOptions options) override {
    return std::make_unique<cuda_hip::StreamQueue>(gpus().at(device.index), options);
  }

 private:
  std::deque<HipDevice>& gpus() {
    const Runtime& calls = runtime();
    const std::lock_guard lock(mutex_);
    if (gpus_.empty()) {
      expect_compiler();
      int count = 0;
      calls.check(calls.count_devices(&count), "count devices");
      for (int index = 0; index < count; ++index) gpus_.emplace_back(index);
    }
    return gpus_;
  }

  std::mutex mutex_;
  std::deque<HipDevice> gpus_;
};

[[maybe_unused]] const Backend& registered =
    register_backend(std::make_unique<HipBackend>(), /*priority=*/3);

}  // namespace
}  // namespace tanglewood::hip
