#include "backends/plugin/device.h"

#include <algorithm>
#include <utility>

#include "backends/plugin/spirv.h"
#include "runtime/size_class.h"

namespace tanglewood {
namespace {

tw_buffer to_plugin(Buffer buffer) { return {buffer.handle, buffer.offset, buffer.bytes}; }

}  // namespace

PluginDevice::PluginDevice(const tw_plugin& plugin, Device device)
    : plugin_(plugin), device_(std::move(device)) {}

std::unique_lock<std::mutex> PluginDevice::lock() {
  check_process();
  return std::unique_lock(mutex_);
}

void PluginDevice::check(tw_error error, std::string_view doing) const {
  if (error != nullptr) fail(device_.backend, " failed in ", doing, ": ", error);
}

void* PluginDevice::enter() {
  const auto held = lock();
  if (!opened_) check(plugin_.open(device_.index, &own_queue_), "opening a queue");
  opened_ = true;
  ++users_;
  return own_queue_;
}

void PluginDevice::leave() noexcept {
  if (fork_guard_.forked()) return;
  const std::lock_guard held(mutex_);
  if (--users_ == 0) release_idle();
}

Allocation PluginDevice::allocate(std::size_t bytes) {
  const std::size_t size = size_class(bytes, device_.capabilities.max_buffer_bytes);
  void* handle = take_block(size);
  if (handle == nullptr) {
    fail<OutOfMemory>("cannot allocate ", bytes, " bytes on ", device_.backend, " device '",
                      device_.model, "'");
  }
  return {handle, [this, size](void* block) { return_block(block, size); }};
}

void* PluginDevice::take_block(std::size_t bytes) {
  const auto held = lock();
  if (const auto block = idle_.extract(bytes)) {
    idle_bytes_ -= bytes;
    return block.mapped();
  }
  void* handle = nullptr;
  check(plugin_.allocate(own_queue_, bytes, &handle), "an allocation");
  if (handle == nullptr && !idle_.empty()) {
    release_idle();
    check(plugin_.allocate(own_queue_, bytes, &handle), "an allocation");
  }
  return handle;
}

void PluginDevice::return_block(void* handle, std::size_t bytes) noexcept {
  if (fork_guard_.forked()) return;
  const std::lock_guard held(mutex_);
  idle_.emplace(bytes, handle);
  idle_bytes_ += bytes;
  if (users_ == 0 || idle_bytes_ > device_.memory_bytes / 8) release_idle();
}

void PluginDevice::release_idle() noexcept {
  if (idle_.empty()) return;
  // Nothing may throw here, so a failure of the queued work is kept for the next to wait.
  if (const tw_error error = plugin_.wait(own_queue_)) unreported_ = error;
  for (const auto& [bytes, handle] : idle_) plugin_.release(own_queue_, handle);
  idle_.clear();
  idle_bytes_ = 0;
}

void PluginDevice::report_earlier_failure() {
  const auto held = lock();
  if (unreported_) check(std::exchange(unreported_, {})->c_str(), "queued work");
}

void PluginDevice::write(void* queue, Buffer to, const void* from) {
  const auto held = lock();
  check(plugin_.write(queue, to_plugin(to), from), "a copy to the device");
}

void PluginDevice::read(void* queue, Buffer from, void* to) {
  report_earlier_failure();
  check(plugin_.read(queue, to_plugin(from), to), "a copy to the host");
}

void PluginDevice::wait(void* queue) {
  report_earlier_failure();
  check(plugin_.wait(queue), "queued work");
}

void* PluginDevice::program(void* queue, const Kernel& kernel, bool has_f64) {
  auto& forms = programs_[&kernel];
  if (forms[has_f64]) return *forms[has_f64];

  const std::string name = kernel.name();
  const std::string text = kernel.text();
  const Spirv spirv = plugin_.wants_spirv ? read_spirv(kernel, has_f64) : Spirv{};
  const tw_kernel source{.name = name.c_str(),
                         .text = text.c_str(),
                         .spirv = spirv.words.empty() ? nullptr : spirv.words.data(),
                         .spirv_bytes = spirv.words.size() * sizeof(std::uint32_t),
                         .local_bytes = kernel.local_bytes,
                         .has_f64 = has_f64};
  void* made = timed_compile(kernel, [&] {
    void* compiled = nullptr;
    check(plugin_.compile(queue, &source, &compiled), "compiling " + name);
    return compiled;
  });
  forms[has_f64] = made;
  if (spirv.only_form) forms[!has_f64] = made;
  return made;
}

void PluginDevice::launch(void* queue, const Launch& launch, bool has_f64) {
  std::array<tw_buffer, 30> buffers;
  std::ranges::transform(launch.buffers, buffers.begin(), &to_plugin);
  const auto held = lock();
  const tw_launch data{.program = program(queue, launch.kernel, has_f64),
                       .params = launch.params.data(),
                       .params_bytes = launch.params.size(),
                       .buffers = buffers.data(),
                       .buffer_count = std::uint32_t(launch.buffers.size()),
                       .groups = launch.groups,
                       .group_size = launch.kernel.group_size};
  if (const tw_error error = plugin_.launch(queue, &data)) check(error, launch.kernel.name());
}

}  // namespace tanglewood
