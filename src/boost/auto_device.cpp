#include "boost/auto_device.h"

#include <algorithm>
#include <atomic>
#include <map>

#include "boost/log.h"
#include "boost/trial.h"
#include "runtime/backend.h"
#include "runtime/embedded.h"
#include "runtime/fork_safe_mutex.h"
#include "runtime/kernel_cache.h"
#include "system/conventions.h"
#include "system/pci.h"

namespace tanglewood::boost {
namespace {

/// Smaller jobs take a CPU milliseconds, so they stay there without a trial.
constexpr std::uint64_t smallest_trial = std::uint64_t{1} << 16;
/// 256 MB of values.
constexpr std::uint64_t largest_trial = std::uint64_t{1} << 26;

void warn_once(const std::string& reasons) {
  static std::atomic_flag said;
  if (reasons.empty() || said.test_and_set()) return;
  log_message(
      LogLevel::alert,
      concat("device=\"auto\" uses the CPU, and cannot use a GPU that this machine has.", reasons,
             "\n`tanglewood doctor` tells more, and device=\"cpu\" ends this message."));
}

bool has_usable_gpu() {
  try {
    find_backend("gpu");
    return true;
  } catch (const DeviceUnavailable&) {
    return false;
  }
}

/// A line for each kind of GPU that is present but cannot be used.
std::string unusable_gpus() {
  std::string reasons;
  const std::vector<std::string> types = gpu_types();
  for (const std::string& type : types) {
    const auto is_present = [&](const Backend* backend) {
      return backend->device_type() == type && backend->has_hardware();
    };
    if (std::ranges::none_of(backends(), is_present)) continue;
    try {
      find_backend(type).devices();
    } catch (const Error& reason) {
      reasons += concat("\n  ", type, ": ", reason.what());
    }
  }
  for (const auto& [vendor, type] :
       {std::pair{PciVendor::nvidia, "cuda"}, {PciVendor::amd, "hip"}, {PciVendor::intel, "xpu"}}) {
    if (vendor == PciVendor::amd && !conventions::can_have_hip) continue;  // there is no remedy
    if (has_pci_gpu(vendor) && std::ranges::count(types, type) == 0) {
      reasons += concat("\n  ", type, ": it was left out of this build");
    }
  }
  return reasons;
}

/// The cache key of a trial on this machine. The kernels' text stands for the library's version.
std::string trial_key(const Queue& gpu) {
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
                cpu.backend, ' ', cpu.model, ' ', gpu.thread_pool().size());
}

/// Kept in memory too, for a cache that cannot be written. No lock is held over `trial`, which may
/// need the GIL.
TrialResult cached_trial(const std::string& key, const std::function<TrialResult()>& trial) {
  static auto& mutex = *new ForkSafeMutex;
  static auto& results = *new std::map<std::string, TrialResult>;
  {
    const std::lock_guard lock(mutex);
    if (const auto found = results.find(key); found != results.end()) return found->second;
  }
  const auto result =
      TrialResult(cached_build(key, [&] { return std::string(1, char(trial())); })[0]);
  const std::lock_guard lock(mutex);
  return results.emplace(key, result).first->second;
}

bool is_faster(const std::string& gpu, const ThreadPool& thread_pool, Workload workload,
               std::uint64_t cells) {
  const std::string machine = trial_key(*open_queue(gpu, {.thread_pool = thread_pool}));
  return wins_a_trial(cells, [&](std::uint64_t size) {
    return cached_trial(concat(machine, ' ', int(workload), ' ', size), [&] {
      log_info("device=\"auto\" is timing the GPU against the CPU on ", size, " values, once");
      return run_trial(gpu, thread_pool.size(), workload, size);
    });
  });
}

}  // namespace

bool wins_a_trial(std::uint64_t cells,
                  const std::function<TrialResult(std::uint64_t cells)>& trial) {
  for (std::uint64_t size = smallest_trial; size <= std::min(cells, largest_trial); size *= 4) {
    if (const TrialResult result = trial(size); result != TrialResult::lost) {
      return result == TrialResult::won;
    }
  }
  return false;
}

std::string auto_device(const std::string& gpu, const ThreadPool& thread_pool, Workload workload,
                        std::uint64_t cells) {
  // No driver is started for it, so the process may still fork.
  if (cells < smallest_trial) return "cpu";
  std::string failure;
  try {
    if (has_usable_gpu() && is_faster(gpu, thread_pool, workload, cells)) return gpu;
  } catch (const Error& reason) {
    failure = concat("\n  ", reason.what());
  }
  warn_once(failure + unusable_gpus());
  return "cpu";
}

}  // namespace tanglewood::boost
