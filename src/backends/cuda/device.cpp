#include "backends/cuda/device.h"

#include <algorithm>
#include <cstring>

#include "runtime/interrupt.h"

namespace tanglewood::cuda {
namespace {

// The driver stages pageable memory on one thread, at a seventh of the speed of an H100's link.
constexpr std::size_t least_staged_bytes = std::size_t{1} << 20;
constexpr std::size_t stage_bytes = std::size_t{16} << 20;

void copy_together(void* to, const void* from, std::size_t bytes, const ThreadPool& thread_pool) {
  // A thread that holds the GIL may be waiting for the stages.
  const Interruptible never(false);
  thread_pool.ranges(bytes, std::size_t{1} << 18, [&](std::size_t begin, std::size_t end) {
    std::memcpy(static_cast<char*>(to) + begin, static_cast<const char*>(from) + begin,
                end - begin);
  });
}

}  // namespace

CudaDevice::CudaDevice(int index) {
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
  target_ = {10 * attribute(Attribute::capability_major) + attribute(Attribute::capability_minor),
             driver_major()};
  // Cards before Volta have no more to ask for, and may say that they have none.
  const int local_bytes =
      std::max(attribute(Attribute::default_local_bytes), attribute(Attribute::max_local_bytes));
  device_ = {
      .backend = "cuda",
      .index = index,
      .model = name.data(),
      .memory_bytes = memory,
      .capabilities = {.max_group_size = 1024,
                       .local_bytes = std::size_t(local_bytes),
                       .has_f64 = true,
                       .compiles_at_run_time = true,
                       .compute_units = unsigned(attribute(Attribute::multiprocessors)),
                       .unit_local_bytes = std::size_t(attribute(Attribute::unit_local_bytes)),
                       .cache_bytes = std::size_t(attribute(Attribute::l2_bytes))}};
}

CudaDevice::Scope::Scope(CudaDevice& gpu) {
  std::call_once(gpu.retained_, [&] {
    check(driver_.retain_context(&gpu.context_, gpu.handle_), "start a device");
  });
  Context current = nullptr;
  check(driver_.current_context(&current), "find the current device");
  if (current == gpu.context_) return;
  check(driver_.set_context(gpu.context_), "select a device");
  displaced_ = current;
}

CudaDevice::Scope::~Scope() {
  if (displaced_) driver_.set_context(*displaced_);
}

Function CudaDevice::function(const Kernel& kernel, bool has_f64) {
  const std::lock_guard lock(functions_mutex_);
  const std::size_t index = 2 * kernel.id + std::size_t(has_f64);
  if (index >= functions_.size()) functions_.resize(index + 1);
  if (functions_[index] == nullptr) {
    Module module = timed_compile(kernel, [&] {
      Module loaded = nullptr;
      check(driver().load_module(&loaded, compile(kernel, target_, has_f64).c_str()),
            "load a kernel");
      return loaded;
    });
    Function function = nullptr;
    check(driver().get_function(&function, module, kernel.name().c_str()), "find a kernel");
    check(driver().set_function_attribute(function, dynamic_local_bytes_attribute,
                                          int(kernel.local_bytes)),
          "reserve local memory");
    functions_[index] = function;
  }
  return functions_[index];
}

CudaDevice::Stage& CudaDevice::drained_stage(std::size_t turn) {
  Stage& stage = stages_[turn % stages_.size()];
  if (stage.drained == nullptr) {
    check(driver().allocate_pinned(&stage.memory, stage_bytes), "pin host memory");
    check(driver().create_event(&stage.drained, untimed_event), "create an event");
  }
  check(driver().wait_for_event(stage.drained), "finish a copy");
  return stage;
}

void CudaDevice::upload(Address to, const void* from, std::size_t bytes, Stream stream,
                        const ThreadPool& thread_pool) {
  if (bytes < least_staged_bytes) {
    return check(driver().copy_to_device(to, from, bytes, stream), "copy to the device");
  }
  const std::lock_guard lock(stages_mutex_);
  for (std::size_t done = 0; done < bytes; done += stage_bytes) {
    const Stage& stage = drained_stage(turns_++);
    const std::size_t size = std::min(stage_bytes, bytes - done);
    copy_together(stage.memory, static_cast<const char*>(from) + done, size, thread_pool);
    check(driver().copy_to_device(to + done, stage.memory, size, stream), "copy to the device");
    check(driver().record_event(stage.drained, stream), "copy to the device");
  }
}

void CudaDevice::download(void* to, Address from, std::size_t bytes, Stream stream,
                          const ThreadPool& thread_pool) {
  if (bytes < least_staged_bytes) {
    check(driver().copy_to_host(to, from, bytes, stream), "copy to the host");
    return check(driver().wait_for_stream(stream), "finish its work");
  }
  const std::lock_guard lock(stages_mutex_);
  const std::size_t pieces = (bytes + stage_bytes - 1) / stage_bytes;
  const auto size = [&](std::size_t piece) {
    return std::min(stage_bytes, bytes - piece * stage_bytes);
  };
  // Each piece is fetched while the one before it is unpacked.
  for (std::size_t piece = 0; piece <= pieces; ++piece) {
    if (piece < pieces) {
      const Stage& stage = drained_stage(piece);
      check(driver().copy_to_host(stage.memory, from + piece * stage_bytes, size(piece), stream),
            "copy to the host");
      check(driver().record_event(stage.drained, stream), "copy to the host");
    }
    if (piece == 0) continue;
    copy_together(static_cast<char*>(to) + (piece - 1) * stage_bytes,
                  drained_stage(piece - 1).memory, size(piece - 1), thread_pool);
  }
}

}  // namespace tanglewood::cuda
