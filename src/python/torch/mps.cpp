// Graphs on `mps`. Only torch can put work on its Metal stream, so this backend hands each copy and
// launch to `tanglewood._sparse.mps`. A buffer's handle is a tensor.
#include <nanobind/stl/string.h>

#include <cstring>

#include "backends/metal/program.h"
#include "conformance/table.h"
#include "python/torch/bridge.h"

namespace tanglewood::python {
namespace {

nb::object as_python(Buffer buffer) {
  if (buffer.bytes == 0) return nb::none();
  return nb::make_tuple(nb::handle(static_cast<PyObject*>(buffer.handle)), buffer.offset,
                        buffer.bytes);
}

class MpsQueue final : public Queue {
 public:
  MpsQueue(nb::handle stream, double& open_seconds, const Device& device, QueueOptions options)
      : Queue(device, std::move(options)), stream_(stream), open_seconds_(open_seconds) {}

 private:
  Allocation do_allocate(std::size_t /*bytes*/) override {
    fail("internal error: only torch allocates on mps");
  }

  void do_write(Buffer to, const void* from) override {
    const nb::gil_scoped_acquire gil;
    stream_.attr("write")(as_python(to), nb::bytearray(from, to.bytes));
  }

  void do_read(Buffer from, void* to) override {
    const nb::gil_scoped_acquire gil;
    const nb::object on_host = stream_.attr("read")(as_python(from));
    const auto address = nb::cast<std::uintptr_t>(on_host.attr("data_ptr")());
    std::memcpy(to, reinterpret_cast<const void*>(address), from.bytes);
  }

  void do_launch(const Launch& launch) override {
    const nb::gil_scoped_acquire gil;
    const Kernel& kernel = launch.kernel;
    nb::object function = stream_.attr("functions").attr("get")(kernel.id);
    if (function.is_none()) {
      function = timed_compile(kernel, [&] {
        return stream_.attr("compile")(nb::cast(&kernel, nb::rv_policy::reference));
      });
      stream_.attr("functions")[nb::int_(kernel.id)] = function;
    }
    nb::list buffers;
    for (const Buffer& buffer : launch.buffers) buffers.append(as_python(buffer));
    for (metal::Slices slices(launch, capabilities()); slices.next();) {
      nb::list words;
      for (const std::int64_t word : slices.words()) words.append(word);
      stream_.attr("launch")(function, words, buffers, slices.groups(), kernel.group_size);
      open_seconds_ += slices.seconds();
      if (open_seconds_ < metal::seconds_to_commit) continue;
      open_seconds_ = 0;
      stream_.attr("commit")();
    }
  }

  void do_wait() override {
    const nb::gil_scoped_acquire gil;
    stream_.attr("wait")();
  }

  nb::handle stream_;
  double& open_seconds_;
};

class MpsBackend final : public Backend {
 public:
  MpsBackend(nb::object stream, const std::string& name, const std::string& model,
             std::uint32_t cores, std::size_t memory_bytes)
      : stream_(std::move(stream)),
        device_{name, 0, model, memory_bytes, metal::capabilities_of(model, cores)} {}

  [[nodiscard]] std::string name() const override { return device_.backend; }
  [[nodiscard]] std::string device_type() const override { return "mps"; }
  std::vector<Device> devices() override { return {device_}; }

  std::unique_ptr<Queue> open(const Device& device, QueueOptions options) override {
    metal::check_not_forked();
    return std::make_unique<MpsQueue>(stream_, open_seconds_, device, std::move(options));
  }

 private:
  nb::object stream_;
  Device device_;
  /// Our estimated work since we last had torch commit its command buffer. Python's lock guards it.
  double open_seconds_ = 0;
};

void define(nb::module_& module) {
  module.def("source", &metal::source);
  module.def("capabilities", [] { return metal::capabilities_of("", 0); });
  module.def("check_pipeline", &metal::check_pipeline);
  module.def("check_not_forked", &metal::check_not_forked);
  // It lasts as long as the process, like the backends that are registered.
  module.def(
      "mps_backend",
      [](nb::object stream, const std::string& name, const std::string& model, std::uint32_t cores,
         std::size_t memory_bytes) -> Backend* {
        return new MpsBackend(std::move(stream), name, model, cores, memory_bytes);
      },
      nb::rv_policy::reference);
  module.def("run_through_torch", [](const ConformanceCase& test, nb::handle device) {
    test.run(TorchQueue(torch_device(device)));
  });
}

const Bindings bindings("metal", &define);

}  // namespace
}  // namespace tanglewood::python
