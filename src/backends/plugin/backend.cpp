#include <algorithm>
#include <span>
#include <utility>

#include "backends/plugin/device.h"
#include "backends/plugin/plugin.h"

namespace tanglewood {
namespace {

class PluginQueue final : public Queue {
 public:
  PluginQueue(PluginDevice& shared, const QueueOptions& options)
      : Queue(shared.description(), options),
        shared_(shared),
        borrowed_(options.native.has_value()),
        queue_(borrowed_ ? *options.native : shared.enter()) {}

  ~PluginQueue() override {
    if (!borrowed_) shared_.leave();
  }

 private:
  Allocation do_allocate(std::size_t bytes) override { return shared_.allocate(bytes); }
  void do_write(Buffer to, const void* from) override { shared_.write(queue_, to, from); }
  void do_read(Buffer from, void* to) override { shared_.read(queue_, from, to); }
  void do_wait() override { shared_.wait(queue_); }
  void do_launch(const Launch& launch) override {
    shared_.launch(queue_, launch, capabilities().has_f64);
  }

  PluginDevice& shared_;
  bool borrowed_;
  void* queue_;
};

Device describe(const std::string& backend, int index, const tw_device& device) {
  return {.backend = backend,
          .index = index,
          .model = device.model != nullptr ? device.model : backend,
          .memory_bytes = device.memory_bytes,
          .capabilities = {.max_group_size = device.max_group_size,
                           .local_bytes = device.local_bytes,
                           .has_f64 = device.has_f64,
                           .compute_units = std::max(device.compute_units, 1U),
                           .cache_bytes = device.cache_bytes,
                           .max_buffer_bytes = device.max_buffer_bytes}};
}

}  // namespace

PluginBackend::PluginBackend(std::string name, std::string device_type,
                             std::function<const tw_plugin*()> find,
                             std::optional<PciVendor> vendor, std::string larger_buffers)
    : name_(std::move(name)),
      device_type_(std::move(device_type)),
      find_(std::move(find)),
      vendor_(vendor),
      larger_buffers_(std::move(larger_buffers)) {}

const std::vector<std::shared_ptr<PluginDevice>>& PluginBackend::started() {
  const std::lock_guard lock(mutex_);
  if (devices_.empty()) {
    const tw_plugin* plugin = find_();
    const tw_device* list = nullptr;
    std::uint32_t count = 0;
    if (const tw_error error = plugin->devices(&list, &count)) fail<DeviceUnavailable>(error);
    if (count == 0) fail<DeviceUnavailable>(name_, " has no device");
    for (const tw_device& device : std::span(list, count)) {
      Device described = describe(name_, int(devices_.size()), device);
      described.larger_buffers = larger_buffers_;
      devices_.push_back(std::make_shared<PluginDevice>(*plugin, std::move(described)));
    }
  }
  devices_.front()->check_process();
  return devices_;
}

std::vector<Device> PluginBackend::devices() {
  std::vector<Device> all;
  for (const auto& device : started()) all.push_back(device->description());
  return all;
}

std::unique_ptr<Queue> PluginBackend::open(const Device& device, QueueOptions options) {
  const auto& all = started();
  auto index = std::uint32_t(device.index);
  if (options.native) {
    const auto borrow = all.front()->plugin().borrow;
    if (borrow == nullptr) fail(name_, " cannot borrow a queue");
    if (!options.allocator) fail(name_, " borrows a queue only together with its allocator");
    // The queue says where it is, since its owner may number the devices differently.
    if (const tw_error error = borrow(*options.native, &index)) {
      fail(name_, " cannot borrow this queue: ", error);
    }
  }
  return std::make_unique<PluginQueue>(*all.at(index), options);
}

}  // namespace tanglewood
