#include "runtime/backend.h"

#include <charconv>
#include <utility>

#include "runtime/counters.h"
#include "runtime/fork_safe_mutex.h"
#include "runtime/process.h"

namespace tanglewood {
namespace {

ForkSafeMutex& registry_mutex() {
  static auto* mutex = new ForkSafeMutex;
  return *mutex;
}

// Never destroyed: at exit a driver may be gone before the objects that came from it.
std::vector<Backend*>& registry() {
  static auto& all = *new std::vector<Backend*>;
  return all;
}

Backend& backend_named(std::string_view name) {
  std::string known;
  for (Backend* backend : backends()) {
    if (backend->name() == name || backend->device_type() == name) return *backend;
    known += concat(known.empty() ? "" : ", ", backend->device_type());
  }
  fail<DeviceUnavailable>("this build of tanglewood has no device '", name, "'; it has ", known);
}

Backend& any_gpu() {
  std::string reasons;
  for (Backend* backend : backends()) {
    if (!backend->is_gpu()) continue;
    try {
      backend->devices();
      return *backend;
    } catch (const Error& reason) {
      reasons += concat("\n  ", backend->device_type(), ": ", reason.what());
    }
  }
  fail<DeviceUnavailable>("no GPU is available", reasons);
}

}  // namespace

Backend& register_backend(std::unique_ptr<Backend> backend) {
  const std::lock_guard lock(registry_mutex());
  for (const Backend* other : registry()) {
    if (other->name() == backend->name()) fail("there is already a backend named ", other->name());
  }
  counters_of(backend->name());
  return *registry().emplace_back(backend.release());
}

std::vector<Backend*> backends() {
  const std::lock_guard lock(registry_mutex());
  return registry();
}

Backend& find_backend(std::string_view name) {
  if (name == "gpu") return any_gpu();
  if (name == "cpu") return backend_named(environment("TANGLEWOOD_BACKEND").value_or("cpu"));
  return backend_named(name);
}

std::unique_ptr<Queue> open_queue(std::string_view device, QueueOptions options) {
  const std::size_t colon = device.find(':');
  std::size_t index = 0;
  if (colon != std::string_view::npos) {
    const char* end = device.data() + device.size();
    const auto [stop, error] = std::from_chars(device.data() + colon + 1, end, index);
    if (error != std::errc() || stop != end) {
      fail("a device is written like 'cuda' or 'cuda:1', not '", device, "'");
    }
  }
  Backend& backend = find_backend(device.substr(0, colon));
  const std::vector<Device> devices = backend.devices();
  if (index >= devices.size()) {
    fail<DeviceUnavailable>("there is no device '", device, "': ", backend.device_type(), " has ",
                            devices.size());
  }
  return backend.open(devices[index], std::move(options));
}

std::unique_ptr<Queue> open_beside(const Queue& queue) {
  return backend_named(queue.device().backend)
      .open(queue.device(), {.thread_pool = queue.thread_pool()});
}

}  // namespace tanglewood
