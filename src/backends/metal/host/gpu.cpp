#include "backends/metal/host/gpu.h"

#include "backends/metal/program.h"

namespace tanglewood::metal {
namespace {

/// Metal does not tell this, but the driver's entry in the registry does. 0 in a virtual machine.
std::uint32_t core_count(const Api& api) {
  const unsigned entry = api.matching_entry(0, api.new_matching("AGXAccelerator"));
  if (entry == 0) return 0;
  const Owned cores = api.adopt(api.copy_property(entry, api.string("gpu-core-count"), nullptr, 0));
  api.release_entry(entry);
  return std::uint32_t(api.integer(cores.get()));
}

}  // namespace

Gpu::Gpu(const Api& api, Id device)
    : api_(api),
      device_(api.keep(device)),
      buffers_(api, device),
      placeholder_(buffers_.allocate(4096)) {}

Device Gpu::describe(const std::string& backend, int index) const {
  const std::string model = api_.text(api_.name(device_.get()));
  Device device{backend, index, model, api_.working_set_bytes(device_.get()),
                capabilities_of(model, core_count(api_))};
  device.capabilities.local_bytes = api_.max_local_bytes(device_.get());
  device.capabilities.max_buffer_bytes = api_.max_buffer_bytes(device_.get());
  return device;
}

Owned Gpu::new_queue() const {
  Owned queue = api_.adopt(api_.new_queue(device_.get()));
  if (!queue) fail("Metal has no more command queues to give");
  return queue;
}

Id Gpu::compiled(const Kernel& kernel) {
  const std::lock_guard lock(mutex_);
  auto found = pipelines_.find(kernel.id);
  if (found == pipelines_.end()) {
    found =
        pipelines_.emplace(kernel.id, timed_compile(kernel, [&] { return compile(kernel); })).first;
  }
  return found->second.get();
}

Id Gpu::pipeline(const Kernel& kernel) {
  Id made = compiled(kernel);
  check_pipeline(kernel, api_.warp_width(made), api_.max_threads(made));
  return made;
}

bool Gpu::holds_group(const Kernel& kernel) {
  return api_.max_threads(compiled(kernel)) >= kernel.group_size;
}

Owned Gpu::compile(const Kernel& kernel) const {
  const Owned options = api_.adopt(api_.new_object(api_.class_named("MTLCompileOptions")));
  api_.set_fast_math(options.get(), false);
  // The default follows the SDK that the main program, such as Python, was linked against.
  api_.set_language(options.get(), language_3_0);

  // A warning also sets the error, so only the result tells of failure.
  Id error = nullptr;
  const auto checked = [&](Id made) {
    if (made == nullptr) {
      fail("Metal cannot compile ", kernel.name(), ": ", api_.text(api_.description(error)));
    }
    return api_.adopt(made);
  };
  const Owned library =
      checked(api_.new_library(device_.get(), api_.string(source(kernel)), options.get(), &error));
  const Owned function = checked(api_.new_function(library.get(), api_.string(kernel.name())));
  return checked(api_.new_pipeline(device_.get(), function.get(), &error));
}

}  // namespace tanglewood::metal
