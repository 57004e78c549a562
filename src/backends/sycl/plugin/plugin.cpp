// The SYCL plug-in: host code only, so any C++ compiler builds it, once for each major version of
// libsycl. A queue is the address of a `sycl::queue`, and a handle is a USM address.
#include "tanglewood/plugin.h"

#include <algorithm>
#include <cstdlib>
#include <list>
#include <mutex>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <sycl/sycl.hpp>
#include <vector>

namespace {

namespace info = sycl::info::device;
namespace oneapi = sycl::ext::oneapi::experimental;

struct Device {
  sycl::device device;
  sycl::context context;  // the platform's default, which is also torch's
  std::string model;
};

/// A copy to the device that may not have run yet.
struct StagedWrite {
  std::vector<std::byte> bytes;
  sycl::event done;
};

struct State {
  std::vector<Device> devices;
  std::vector<tw_device> descriptions;
  std::mutex staging_mutex;
  std::list<StagedWrite> staged;
};

// Never destroyed: at exit libsycl may be gone before the objects that came from it.
State& state = *new State;

template <class Action>
tw_error guarded(const Action& action) noexcept {
  thread_local std::string message;
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

template <class Values>
bool contains(const Values& values, typename Values::value_type value) {
  return std::ranges::find(values, value) != values.end();
}

sycl::queue& queue_at(void* queue) { return *static_cast<sycl::queue*>(queue); }

void* address(tw_buffer buffer) {
  return buffer.bytes == 0 ? nullptr : static_cast<std::byte*>(buffer.handle) + buffer.offset;
}

bool runs_our_kernels(const sycl::device& device) {
  return contains(device.get_info<info::sub_group_sizes>(), 32) &&
         device.has(sycl::aspect::usm_device_allocations) && device.has(sycl::aspect::atomic64);
}

/// The CPU device takes the GPUs' place only in a test of the backend: work asked of a GPU must
/// never land on it.
bool wants_cpu() {
  const char* tested = std::getenv("TANGLEWOOD_BACKEND");
  return tested != nullptr && std::string_view(tested) == "sycl";
}

/// What to say when SYCL finds no device, or fails as it looks.
std::string no_device(const std::string& cause = "") {
  if (wants_cpu()) return "SYCL has no CPU device" + cause + ": run `pip install intel-opencl-rt`";
  std::string remedy =
      "SYCL found no Intel GPU" + cause +
      ": install a current Intel Level Zero driver and loader (libze-intel-gpu1 and libze1, from "
      "https://dgpu-docs.intel.com), and join the group `render`. "
      "UR_LOG_LOADER=level:info shows what fails to load";
  if (const char* selector = std::getenv("ONEAPI_DEVICE_SELECTOR")) {
    remedy += std::string(". ONEAPI_DEVICE_SELECTOR is '") + selector + "', which may hide the GPU";
  }
  return remedy;
}

/// The Level Zero GPUs, discrete ones first, which numbers them as torch does.
std::vector<sycl::device> find_devices() {
  const bool want_cpu = wants_cpu();
  auto devices = sycl::device::get_devices(want_cpu ? sycl::info::device_type::cpu
                                                    : sycl::info::device_type::gpu);
  const auto backend = want_cpu ? sycl::backend::opencl : sycl::backend::ext_oneapi_level_zero;
  std::erase_if(devices, [&](const sycl::device& d) { return d.get_backend() != backend; });
  if (devices.empty()) throw std::runtime_error(no_device());

  const std::string first = devices.front().get_info<info::name>();
  std::erase_if(devices, [](const sycl::device& device) { return !runs_our_kernels(device); });
  if (devices.empty()) {
    throw std::runtime_error(first +
                             " lacks sub-groups of 32, device memory or 64-bit atomics, which the "
                             "kernels need. Update its driver, or ask for the device `cpu`");
  }
  std::ranges::stable_partition(devices, [](const sycl::device& device) {
    return !device.get_info<info::host_unified_memory>();
  });
  return devices;
}

tw_device describe(const Device& found) {
  const sycl::device& device = found.device;
  // A GPU counts its execution units, several of which share the local memory that a group needs.
  std::uint32_t units = device.get_info<info::max_compute_units>();
  if (device.has(sycl::aspect::ext_intel_gpu_eu_count_per_subslice)) {
    units /=
        std::max(1U, device.get_info<sycl::ext::intel::info::device::gpu_eu_count_per_subslice>());
  }
  return {.model = found.model.c_str(),
          .memory_bytes = device.get_info<info::global_mem_size>(),
          .max_buffer_bytes = device.get_info<info::max_mem_alloc_size>(),
          .cache_bytes = device.get_info<info::global_mem_cache_size>(),
          .local_bytes = device.get_info<info::local_mem_size>(),
          .max_group_size = std::uint32_t(device.get_info<info::max_work_group_size>()),
          .compute_units = units,
          .has_f64 = device.has(sycl::aspect::fp64)};
}

tw_error list_devices(const tw_device** list, std::uint32_t* count) {
  return guarded([&] {
    state.devices.clear();
    state.descriptions.clear();
    try {
      for (const sycl::device& device : find_devices()) {
        state.devices.push_back({device, device.get_platform().ext_oneapi_get_default_context(),
                                 device.get_info<info::name>()});
      }
      for (const Device& device : state.devices) state.descriptions.push_back(describe(device));
    } catch (const sycl::exception& error) {  // libsycl 8 throws if none of its adapters loads
      throw std::runtime_error(no_device(std::string(" (") + error.what() + ")"));
    }
    *list = state.descriptions.data();
    *count = state.descriptions.size();
  });
}

tw_error open_queue(std::uint32_t index, void** queue) {
  return guarded([&] {
    const auto rethrow = [](const sycl::exception_list& errors) {
      for (const std::exception_ptr& error : errors) std::rethrow_exception(error);
    };
    const Device& device = state.devices.at(index);
    *queue =
        new sycl::queue(device.context, device.device, rethrow, sycl::property::queue::in_order());
  });
}

tw_error borrow_queue(void* borrowed, std::uint32_t* index) {
  if (borrowed == nullptr) return "its address is null";
  return guarded([&] {
    const sycl::queue& queue = queue_at(borrowed);
    if (!queue.is_in_order()) throw std::runtime_error("it does not run in order");
    const auto device = std::ranges::find(state.devices, queue.get_device(), &Device::device);
    if (device == state.devices.end()) throw std::runtime_error("its device is not a listed one");
    if (queue.get_context() != device->context) {
      throw std::runtime_error("its context is not the platform's default");
    }
    *index = device - state.devices.begin();
  });
}

tw_error allocate(void* queue, std::size_t bytes, void** handle) {
  return guarded([&] { *handle = sycl::aligned_alloc_device(64, bytes, queue_at(queue)); });
}

void release(void* queue, void* handle) {
  guarded([&] { sycl::free(handle, queue_at(queue)); });
}

tw_error write_buffer(void* queue, tw_buffer to, const void* from) {
  return guarded([&] {
    // A small copy is staged, so that it need not wait. For a large one the wait costs less.
    constexpr std::size_t largest_staged = std::size_t{4} << 20;
    if (to.bytes > largest_staged) {
      return queue_at(queue).memcpy(address(to), from, to.bytes).wait_and_throw();
    }
    const std::lock_guard lock(state.staging_mutex);
    auto& staged = state.staged;
    while (!staged.empty() &&
           staged.front().done.get_info<sycl::info::event::command_execution_status>() ==
               sycl::info::event_command_status::complete) {
      staged.pop_front();
    }
    const auto* bytes = static_cast<const std::byte*>(from);
    StagedWrite& write = staged.emplace_back(StagedWrite{{bytes, bytes + to.bytes}, {}});
    write.done = queue_at(queue).memcpy(address(to), write.bytes.data(), to.bytes);
  });
}

tw_error read_buffer(void* queue, tw_buffer from, void* to) {
  return guarded([&] { queue_at(queue).memcpy(to, address(from), from.bytes).wait_and_throw(); });
}

std::vector<std::string> build_options(const sycl::device& device) {
  std::vector<std::string> options;
  if (contains(device.get_info<info::single_fp_config>(),
               sycl::info::fp_config::correctly_rounded_divide_sqrt)) {
    options.emplace_back("-cl-fp32-correctly-rounded-divide-sqrt");
  }
  // Otherwise offsets are 32 bits wide, and wrap in a large buffer.
  if (device.is_gpu()) options.emplace_back("-ze-opt-greater-than-4GB-buffer-required");
  return options;
}

tw_error compile(void* queue, const tw_kernel* kernel, void** program) {
  return guarded([&] {
    const sycl::device device = queue_at(queue).get_device();
    const auto* bytes = static_cast<const std::byte*>(kernel->spirv);
    auto source = oneapi::create_kernel_bundle_from_source(
        queue_at(queue).get_context(), oneapi::source_language::spirv,
        std::vector<std::byte>(bytes, bytes + kernel->spirv_bytes));
    auto built = oneapi::build(source, {device},
                               oneapi::properties{oneapi::build_options(build_options(device))});
    *program = new sycl::kernel(built.ext_oneapi_get_kernel(kernel->name));
  });
}

tw_error launch_kernel(void* queue, const tw_launch* launch) {
  return guarded([&] {
    oneapi::submit(queue_at(queue), [&](sycl::handler& handler) {
      int binding = 0;
      handler.set_arg(binding++, oneapi::raw_kernel_arg(launch->params, launch->params_bytes));
      for (const tw_buffer buffer : std::span(launch->buffers, launch->buffer_count)) {
        handler.set_arg(binding++, address(buffer));
      }
      const std::size_t group = launch->group_size;
      handler.parallel_for(sycl::nd_range<1>(group * launch->groups, group),
                           *static_cast<const sycl::kernel*>(launch->program));
    });
  });
}

tw_error wait_for_queue(void* queue) {
  return guarded([&] { queue_at(queue).wait_and_throw(); });
}

}  // namespace

const tw_plugin* tanglewood_plugin() {
  static const tw_plugin plugin{.abi = TANGLEWOOD_PLUGIN_ABI,
                                .name = "sycl",
                                .device_type = "xpu",
                                .wants_spirv = true,
                                .devices = &list_devices,
                                .open = &open_queue,
                                .borrow = &borrow_queue,
                                .allocate = &allocate,
                                .release = &release,
                                .write = &write_buffer,
                                .read = &read_buffer,
                                .compile = &compile,
                                .launch = &launch_kernel,
                                .wait = &wait_for_queue};
  return &plugin;
}
