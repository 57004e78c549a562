#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

#include "runtime/buffer.h"
#include "runtime/device.h"

namespace tanglewood {

class ThreadPool;
struct Launch;

/// One variant of a kernel, in every form that a backend may want. `launch<K>` makes these.
struct Kernel {
  struct Binding {
    const std::type_info* item;
    bool written;
  };

  const std::type_info* type;
  std::string_view file;  // relative to src/
  bool cooperative;       // defines `run`, not `item`
  bool needs_f64;
  std::uint32_t group_size;
  std::size_t params_bytes;
  std::size_t local_bytes;
  std::vector<Binding> bindings;  // buffer i is bound at index i + 1, after the parameters
  void (*cpu_loop)(const Launch&, const ThreadPool&);
  std::size_t row = 0;   // its place in kernel_table(), or that of the variant it specialises
  std::size_t id = 0;    // a small number that no other has
  std::string macros{};  // go before its file

  /// The name of the entry point: an identifier, unique in the table.
  [[nodiscard]] std::string name() const;

  /// Dialect text that, after a backend's prelude, is a whole program with one entry point.
  [[nodiscard]] std::string text() const;

  [[nodiscard]] bool fits(const Capabilities& device) const {
    return device.runs_cpu_loops ||
           (group_size <= device.max_group_size && local_bytes <= device.local_bytes &&
            (device.has_f64 || !needs_f64));
  }
};

/// A launch's work beyond a few operations a thread and one pass over its buffers, good to a factor
/// of a few. A backend whose system ends long dispatches cuts launches by it.
struct Cost {
  double operations = 0;
  double real_operations = 0;  // on `Real`, which may be software
  double bytes = 0;
};

/// One run of a kernel, as data.
struct Launch {
  const Kernel& kernel;
  std::span<const std::byte> params;
  std::span<const Buffer> buffers;  // one for each binding; an absent one has no bytes
  std::uint32_t groups;             // at least one
  Cost cost{};
};

/// Adds a variant to the table, unless it is there. Called while the library loads.
const Kernel& register_kernel(Kernel kernel);

/// The same variant, compiled with these macros. It lasts as long as the process, and counts as the
/// variant does.
const Kernel& specialised(const Kernel& kernel, const std::string& macros);

/// Every variant that the library can launch.
std::vector<const Kernel*> kernel_table();

/// What `specialised` has made so far.
std::vector<const Kernel*> specialised_kernels();

/// How often this process has launched the variant, on any device.
std::atomic<std::uint64_t>& launch_count(const Kernel& kernel);

/// How long this process has spent compiling the variant, or loading it from a cache.
std::atomic<std::uint64_t>& compile_microseconds(const Kernel& kernel);

/// Returns `compile()`, and adds its time to the variant's.
auto timed_compile(const Kernel& kernel, const auto& compile) {
  const auto start = std::chrono::steady_clock::now();
  auto program = compile();
  compile_microseconds(kernel) +=
      std::chrono::ceil<std::chrono::microseconds>(std::chrono::steady_clock::now() - start)
          .count();
  return program;
}

}  // namespace tanglewood
