#include "boost/auto_device.h"

#include <atomic>
#include <map>

#include "boost/log.h"
#include "boost/trial.h"
#include "runtime/backend.h"
#include "runtime/embedded.h"
#include "runtime/fork_safe_mutex.h"
#include "runtime/kernel_cache.h"
#include "runtime/pci.h"

namespace tanglewood::boost {
namespace {

/// Smaller jobs take a CPU milliseconds, and stay there untried.
constexpr std::uint64_t smallest_trial = std::uint64_t{1} << 16;
/// 256 MB of values.
constexpr std::uint64_t largest_trial = std::uint64_t{1} << 26;

void say_once(const std::string& reasons) {
  static std::atomic_flag said;
  if (reasons.empty() || said.test_and_set()) return;
  log_message(
      LogLevel::alert,
      concat("device=\"auto\" uses the CPU, since this machine's GPU cannot be used.", reasons,
             "\n`tanglewood doctor` tells more, and device=\"cpu\" ends this message."));
}

bool has_usable_gpu() {
  std::string reasons;
  for (Backend* backend : backends()) {
    if (!backend->is_gpu()) continue;
    try {
      backend->devices();
      return true;
    } catch (const Error& reason) {
      if (backend->has_hardware())
        reasons += concat("\n  ", backend->device_type(), ": ", reason.what());
    }
  }
  if (has_pci_gpu(PciVendor::amd)) reasons += "\n  AMD GPUs are not supported";
  say_once(reasons);
  return false;
}

/// All that the outcome of a trial depends on. The kernels' text stands for the library's version.
std::string describe(const Queue& gpu) {
  static const std::size_t kernels = [] {
    std::size_t hash = 0;
    for (const EmbeddedFile& file : embedded_files())
      hash += std::hash<std::string_view>()(file.text);
    return hash;
  }();
  const Capabilities& limits = gpu.capabilities();
  const Device cpu = find_backend("cpu").devices().front();
  return concat("trial ", kernels, ' ', gpu.device().backend, ' ', gpu.device().model, ' ',
                limits.compute_units, ' ', limits.local_bytes, ' ', limits.has_f64, " against ",
                cpu.backend, ' ', cpu.model, ' ', gpu.workers().size());
}

/// Kept in memory too, for a cache that cannot be written. No lock is held over `trial`, which may
/// need Python's.
bool remembered(const std::string& key, const std::function<bool()>& trial) {
  static auto& mutex = *new ForkSafeMutex;
  static auto& outcomes = *new std::map<std::string, bool>;
  {
    const std::lock_guard lock(mutex);
    if (const auto found = outcomes.find(key); found != outcomes.end()) return found->second;
  }
  const bool outcome = cached_build(key, [&] { return trial() ? "gpu" : "cpu"; }) == "gpu";
  const std::lock_guard lock(mutex);
  return outcomes.emplace(key, outcome).first->second;
}

}  // namespace

bool wins_a_trial(std::uint64_t cells, const std::function<bool(std::uint64_t cells)>& gpu_wins) {
  for (std::uint64_t size = smallest_trial; size <= std::min(cells, largest_trial); size *= 4) {
    if (gpu_wins(size)) return true;
  }
  return false;
}

std::string auto_device(const std::string& gpu, const Workers& workers, Workload workload,
                        std::uint64_t cells) {
  // A server that predicts a few rows at a time starts no driver, and so may still fork.
  if (cells < smallest_trial && workload != Workload::training) return "cpu";
  if (!has_usable_gpu() || cells < smallest_trial) return "cpu";
  try {
    const std::string machine = describe(*open_queue(gpu, {.workers = workers}));
    const bool wins = wins_a_trial(cells, [&](std::uint64_t size) {
      return remembered(concat(machine, ' ', int(workload), ' ', size),
                        [&] { return beats_cpu(gpu, workers.size(), workload, size); });
    });
    return wins ? gpu : "cpu";
  } catch (const Error& reason) {
    say_once(concat("\n  ", reason.what()));
    return "cpu";
  }
}

}  // namespace tanglewood::boost
