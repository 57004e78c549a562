#include "backends/cuda/card.h"

#include <algorithm>
#include <cstring>

#include "backends/cuda/compiler.h"

namespace tanglewood::cuda {

Card::Card(int index) {
  check(driver().get_device(&handle_, index), "open a device");
  const auto attribute = [this](Attribute which) {
    int value = 0;
    check(driver().device_attribute(&value, which, handle_), "describe a device");
    return value;
  };
  std::array<char, 256> name{};
  check(driver().device_name(name.data(), int(name.size()), handle_), "name a device");
  std::size_t memory = 0;
  check(driver().device_memory(&memory, handle_), "measure a device");
  architecture_ =
      10 * attribute(Attribute::capability_major) + attribute(Attribute::capability_minor);
  device_ = {.backend = "cuda",
             .index = index,
             .model = name.data(),
             .memory_bytes = memory,
             .capabilities = {.max_group_size = 1024,
                              .local_bytes = std::size_t(attribute(Attribute::most_local_bytes)),
                              .has_f64 = true,
                              .compute_units = unsigned(attribute(Attribute::multiprocessors)),
                              .cache_bytes = std::size_t(attribute(Attribute::l2_bytes))}};
}

Card::Scope::Scope(Card& card) {
  std::call_once(card.retained_, [&] {
    check(driver_.retain_context(&card.context_, card.handle_), "start a device");
  });
  Context current = nullptr;
  check(driver_.current_context(&current), "find the current device");
  if (current == card.context_) return;
  check(driver_.set_context(card.context_), "select a device");
  displaced_ = current;
}

Card::Scope::~Scope() {
  if (displaced_ != nullptr) driver_.set_context(displaced_);
}

Function Card::function(const Kernel& kernel, bool has_f64) {
  const std::lock_guard lock(functions_mutex_);
  const std::size_t index = 2 * kernel.id + std::size_t(has_f64);
  if (index >= functions_.size()) functions_.resize(index + 1);
  if (functions_[index] == nullptr) {
    const std::string program = compile(kernel, {architecture_, has_f64});
    Module module = nullptr;
    Function function = nullptr;
    check(driver().load_module(&module, program.c_str()), "load a kernel");
    check(driver().get_function(&function, module, kernel.name().c_str()), "find a kernel");
    check(driver().set_function_attribute(function, dynamic_local_bytes_attribute,
                                          int(kernel.local_bytes)),
          "reserve local memory");
    functions_[index] = function;
  }
  return functions_[index];
}

void Card::upload(Address to, const void* from, std::size_t bytes, Stream stream,
                  const Workers& workers) {
  // The driver stages pageable memory on one thread, at a seventh of the speed of an H100's link.
  constexpr std::size_t stage_bytes = std::size_t{16} << 20;
  if (bytes < stage_bytes) {
    return check(driver().copy_to_device(to, from, bytes, stream), "copy to the device");
  }
  const std::lock_guard lock(stages_mutex_);
  for (std::size_t done = 0; done < bytes; done += stage_bytes) {
    Stage& stage = stages_[done / stage_bytes % stages_.size()];
    if (stage.drained == nullptr) {
      check(driver().allocate_pinned(&stage.memory, stage_bytes), "pin host memory");
      check(driver().create_event(&stage.drained, untimed_event), "create an event");
    }
    check(driver().wait_for_event(stage.drained), "copy to the device");
    const std::size_t size = std::min(stage_bytes, bytes - done);
    workers.ranges(size, std::size_t{1} << 19, [&](std::size_t begin, std::size_t end) {
      std::memcpy(static_cast<char*>(stage.memory) + begin,
                  static_cast<const char*>(from) + done + begin, end - begin);
    });
    check(driver().copy_to_device(to + done, stage.memory, size, stream), "copy to the device");
    check(driver().record_event(stage.drained, stream), "copy to the device");
  }
}

}  // namespace tanglewood::cuda
