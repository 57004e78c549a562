#include "backends/metal/host/gpu.h"

#include "backends/metal/program.h"

namespace tanglewood::metal {

Gpu::Gpu(const Api& api, Id device)
    : api_(api), device_(api.keep(device)), placeholder_(new_buffer(4096)) {}

Device Gpu::describe(const std::string& backend, int index) const {
  const std::string model = api_.text(api_.name(device_.get()));
  Device device{backend, index, model, api_.working_set_bytes(device_.get()),
                capabilities_of(model)};
  device.capabilities.max_buffer_bytes = api_.max_buffer_bytes(device_.get());
  return device;
}

Owned Gpu::new_queue() const {
  Owned queue = api_.adopt(api_.new_queue(device_.get()));
  if (!queue) fail("Metal has no more command queues to give");
  return queue;
}

Owned Gpu::new_buffer(std::size_t bytes) const {
  Owned buffer = api_.adopt(api_.new_buffer(device_.get(), bytes, storage_shared));
  if (!buffer) fail<OutOfMemory>("cannot allocate ", bytes, " bytes on the Metal device");
  return buffer;
}

Id Gpu::pipeline(const Kernel& kernel) {
  const std::lock_guard lock(mutex_);
  auto found = pipelines_.find(kernel.id);
  if (found == pipelines_.end()) found = pipelines_.emplace(kernel.id, compile(kernel)).first;
  return found->second.get();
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
  Owned pipeline = checked(api_.new_pipeline(device_.get(), function.get(), &error));
  check_pipeline(kernel, api_.wave_width(pipeline.get()), api_.max_threads(pipeline.get()));
  return pipeline;
}

}  // namespace tanglewood::metal
