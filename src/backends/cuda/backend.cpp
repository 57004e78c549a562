#include "runtime/backend.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <deque>
#include <exception>

#include "backends/cuda/caching_allocator.h"
#include "backends/cuda/recordings.h"
#include "runtime/pci.h"

namespace tanglewood::cuda {
namespace {

class CudaQueue final : public Queue {
 public:
  CudaQueue(CudaDevice& gpu, const QueueOptions& options)
      : Queue(gpu.device(), options),
        gpu_(gpu),
        stream_(static_cast<Stream>(options.native.value_or(nullptr))),
        owns_stream_(!options.native) {
    if (!owns_stream_) return;
    const CudaDevice::Scope scope(gpu_);
    check(driver().create_stream(&stream_, non_blocking_stream), "create a stream");
  }

  ~CudaQueue() override {
    allocator_->close();
    if (owns_stream_) gpu_.release_quietly([this] { driver().destroy_stream(stream_); });
  }

 private:
  Allocation do_allocate(std::size_t bytes) override { return allocator_->take(bytes); }

  Allocation do_allocate_mapped(std::size_t bytes) override {
    const CudaDevice::Scope scope(gpu_);
    void* memory = nullptr;
    if (driver().allocate_pinned(&memory, bytes) != 0) return nullptr;
    return {memory, [&gpu = gpu_](void* pinned) {
              gpu.release_quietly([=] {
                driver().wait_for_context();
                driver().release_pinned(pinned);
              });
            }};
  }

  void do_write(Buffer to, const void* from) override {
    const CudaDevice::Scope scope(gpu_);
    recordings_.start(stream_);
    gpu_.upload(address(to), from, to.bytes, stream_, thread_pool());
  }

  void do_read(Buffer from, void* to) override {
    const CudaDevice::Scope scope(gpu_);
    recordings_.start(stream_);
    gpu_.download(to, address(from), from.bytes, stream_, thread_pool());
  }

  void do_launch(const Launch& launch) override {
    const CudaDevice::Scope scope(gpu_);
    const Kernel& kernel = launch.kernel;
    Function function = gpu_.function(kernel, capabilities().has_f64);
    if (is_batching_) return recordings_.add(function, launch);
    std::array<Address, 30> addresses{};
    std::array<void*, 31> arguments{const_cast<std::byte*>(launch.params.data())};
    for (std::size_t binding = 0; binding < launch.buffers.size(); ++binding) {
      addresses[binding] = address(launch.buffers[binding]);
      arguments[binding + 1] = &addresses[binding];
    }
    const Status status = driver().launch(function, launch.groups, 1, 1, kernel.group_size, 1, 1,
                                          kernel.cooperative ? unsigned(kernel.local_bytes) : 0,
                                          stream_, arguments.data(), nullptr);
    if (status != 0) check(status, concat("launch ", kernel.name()).c_str());
  }

  void do_wait() override {
    const CudaDevice::Scope scope(gpu_);
    recordings_.start(stream_);
    check(driver().wait_for_stream(stream_), "finish its work");
  }

  void do_batch(const std::function<void()>& work) override {
    // A borrowed stream may be under capture.
    if (is_batching_ || !owns_stream_) return work();
    const CudaDevice::Scope scope(gpu_);
    is_batching_ = true;
    std::exception_ptr error;
    try {
      work();
    } catch (...) {
      error = std::current_exception();
    }
    is_batching_ = false;
    recordings_.start(stream_);
    if (error) std::rethrow_exception(error);
  }

  CudaDevice& gpu_;
  Recordings recordings_{gpu_};
  bool is_batching_ = false;
  std::shared_ptr<CachingAllocator> allocator_ = std::make_shared<CachingAllocator>(gpu_);
  Stream stream_;
  bool owns_stream_;
};

class CudaBackend final : public Backend {
 public:
  [[nodiscard]] std::string name() const override { return "cuda"; }

  [[nodiscard]] bool has_hardware() const override {
    // An empty list, or -1, is the usual way to ask for no GPU.
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    if (visible != nullptr && (*visible == '\0' || *visible == '-')) return false;
    return driver_has_started() || has_pci_gpu(PciVendor::nvidia);
  }

  /// A GPU that no NVRTC serves keeps its place beside one that is served, as torch counts it.
  std::vector<Device> devices() override {
    std::vector<Device> devices;
    for (const CudaDevice& gpu : gpus()) devices.push_back(gpu.device());
    std::ranges::max_element(gpus(), {}, &CudaDevice::architecture)->expect_compiler();
    return devices;
  }

  std::unique_ptr<Queue> open(const Device& device, QueueOptions options) override {
    CudaDevice& gpu = gpus().at(device.index);
    gpu.expect_compiler();
    return std::make_unique<CudaQueue>(gpu, options);
  }

 private:
  std::deque<CudaDevice>& gpus() {
    const Driver& calls = driver();
    const std::lock_guard lock(mutex_);
    if (gpus_.empty()) {
      int count = 0;
      check(calls.count_devices(&count), "count devices");
      if (count == 0) fail<DeviceUnavailable>("the NVIDIA driver reports no GPU");
      for (int index = 0; index < count; ++index) gpus_.emplace_back(index);
    }
    return gpus_;
  }

  std::mutex mutex_;
  std::deque<CudaDevice> gpus_;
};

[[maybe_unused]] const Backend& registered = register_backend(std::make_unique<CudaBackend>());

}  // namespace
}  // namespace tanglewood::cuda
