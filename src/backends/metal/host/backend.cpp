#include "backends/metal/host/backend.h"

#include "backends/metal/host/queue.h"
#include "backends/metal/program.h"

namespace tanglewood::metal {
namespace {

/// There is no default device in a program that lacks CoreGraphics, and the list can be empty in a
/// headless or virtual session.
std::vector<Owned> all_devices(const Api& api) {
  std::vector<Owned> devices;
  const Owned all = api.adopt(api.copy_all_devices());
  for (UInteger i = 0; i < api.count(all.get()); ++i) {
    devices.push_back(api.keep(api.object_at(all.get(), i)));
  }
  if (!devices.empty()) return devices;
  if (Owned only = api.adopt(api.create_default_device())) devices.push_back(std::move(only));
  return devices;
}

}  // namespace

std::vector<Device> MetalBackend::devices() {
  check_not_forked();
  const std::lock_guard lock(mutex_);
  if (devices_.empty()) find_gpus();
  return devices_;
}

void MetalBackend::find_gpus() {
  const Api& api = api_ ? *api_ : api_.emplace(libraries_);
  const Pool pool(api);
  std::string others;
  for (const Owned& listed : all_devices(api)) {
    Id device = listed.get();
    // The M1 is of family 7, but in a virtual machine it claims no more than 5.
    if (api.supports_family(device, family_apple5)) {
      devices_.push_back(gpus_.emplace_back(api, device).describe(name(), int(devices_.size())));
    } else {
      others += concat(others.empty() ? "" : ", ", api.text(api.name(device)));
    }
  }
  if (devices_.empty()) {
    fail<DeviceUnavailable>("Metal needs an Apple silicon GPU, and this Mac has ",
                            others.empty() ? "none that the process may use" : others);
  }
}

std::unique_ptr<Queue> MetalBackend::open(const Device& device, QueueOptions options) {
  check_not_forked();
  if (options.native) fail("a Metal queue cannot be borrowed");
  Gpu& gpu = gpus_.at(std::size_t(device.index));
  const Pool pool(gpu.api());
  return make_queue(gpu, device, std::move(options));
}

std::unique_ptr<Queue> MetalBackend::make_queue(Gpu& gpu, const Device& device,
                                                QueueOptions options) const {
  return std::make_unique<MetalQueue>(gpu, device, std::move(options));
}

}  // namespace tanglewood::metal
