#include "runtime/backend.h"

#include <cstring>
#include <map>
#include <mutex>

#include "backends/metal/source.h"
#include "emulator/dispatch.h"

namespace tanglewood::emulator {
namespace {

class EmulatorQueue final : public Queue {
 public:
  using Queue::Queue;

 private:
  Allocation do_allocate(std::size_t bytes) override {
    void* memory = nullptr;
    if (posix_memalign(&memory, 256, bytes) != 0) fail<OutOfMemory>("cannot allocate ", bytes);
    return {std::memset(memory, 0xcd, bytes), &std::free};
  }
  void do_write(Buffer to, const void* from) override { std::memcpy(address(to), from, to.bytes); }
  void do_read(Buffer from, void* to) override { std::memcpy(to, address(from), from.bytes); }
  void do_wait() override {}

  void do_launch(const Launch& launch) override {
    static std::mutex mutex;
    static std::map<std::size_t, const Program*> programs;
    const std::lock_guard lock(mutex);
    const Program*& program = programs[launch.kernel.id];
    if (program == nullptr) program = &compile(metal::source(launch.kernel));
    std::vector<std::byte> params(launch.params.begin(), launch.params.end());
    Bindings bindings{params};
    for (std::size_t i = 0; i < launch.buffers.size(); ++i) {
      const Buffer buffer = launch.buffers[i];
      bindings[i + 1] = std::span(buffer.bytes != 0 ? address(buffer) : nullptr, buffer.bytes);
    }
    dispatch(*program, bindings, launch.groups, launch.kernel.group_size);
  }

  static std::byte* address(Buffer at) { return static_cast<std::byte*>(at.handle) + at.offset; }
};

class EmulatorBackend final : public Backend {
 public:
  [[nodiscard]] std::string name() const override { return "metal-emulator"; }
  std::vector<Device> devices() override {
    return {{name(), 0, "Metal emulator", std::size_t{8} << 30, {.compute_units = 2}}};
  }
  std::unique_ptr<Queue> open(const Device& device, QueueOptions options) override {
    return std::make_unique<EmulatorQueue>(device, std::move(options));
  }
};

[[maybe_unused]] const Backend& registered = register_backend(std::make_unique<EmulatorBackend>());

}  // namespace
}  // namespace tanglewood::emulator
