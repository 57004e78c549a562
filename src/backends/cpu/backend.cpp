#include "runtime/backend.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "runtime/kernel.h"
#include "runtime/simd.h"

namespace tanglewood {
namespace {

class CpuQueue final : public Queue {
 public:
  using Queue::Queue;

 private:
  Allocation do_allocate(std::size_t bytes) override {
    // Huge pages spare the TLB when rows are gathered from all over a large array.
    constexpr std::size_t huge_page = std::size_t{2} << 20;
    const bool huge = bytes >= 2 * huge_page;
    void* memory = nullptr;
    if (posix_memalign(&memory, huge ? huge_page : 64, bytes) != 0) {
      fail<OutOfMemory>("cannot allocate ", bytes, " bytes of host memory");
    }
#ifdef MADV_HUGEPAGE
    if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return {memory, &std::free};
  }

  void do_write(Buffer to, const void* from) override { std::memcpy(address(to), from, to.bytes); }
  void do_read(Buffer from, void* to) override { std::memcpy(to, address(from), from.bytes); }
  void do_launch(const Launch& launch) override { launch.kernel.cpu_loop(launch, thread_pool()); }
  void do_wait() override {}

  static void* address(Buffer buffer) { return static_cast<char*>(buffer.handle) + buffer.offset; }
};

class CpuBackend final : public Backend {
 public:
  [[nodiscard]] std::string name() const override { return "cpu"; }

  std::vector<Device> devices() override {
    const unsigned cores = available_cores();
    return {{
        .backend = name(),
        .model = concat(cores, cores == 1 ? " core, " : " cores, ", simd_bytes() * 8, "-bit SIMD"),
        .memory_bytes = std::size_t(sysconf(_SC_PHYS_PAGES)) * std::size_t(sysconf(_SC_PAGESIZE)),
        .capabilities = {.has_f64 = true, .runs_cpu_loops = true, .compute_units = cores},
    }};
  }

  std::unique_ptr<Queue> open(const Device& device, QueueOptions options) override {
    return std::make_unique<CpuQueue>(device, std::move(options));
  }
};

[[maybe_unused]] const Backend& registered = register_backend(std::make_unique<CpuBackend>());

}  // namespace
}  // namespace tanglewood
