#include "backends/cuda/driver.h"

#include <atomic>
#include <type_traits>

#include "runtime/process.h"
#include "runtime/shared_library.h"

namespace tanglewood::cuda {
namespace {

const char* describe(const Driver& calls, Status status) {
  const char* text = nullptr;
  calls.describe_error(status, &text);
  return text != nullptr ? text : "unknown error";
}

/// CUDA 12.0, which came with driver 525.
constexpr int oldest_version = 12000;

std::atomic<bool> started = false;

Driver open_driver() {
  const SharedLibrary library("libcuda.so.1");
  if (!library) {
    fail<DeviceUnavailable>("no NVIDIA driver was found (", library.error(),
                            "); install driver 525 or later, or give the container the GPU");
  }
  Driver calls{};
#define TW_FIND(name, symbol, ...) calls.name = library.find<Status(__VA_ARGS__)>(#symbol);
  TW_CUDA_CALLS(TW_FIND)
#undef TW_FIND
  if (const Status status = calls.init(0); status != 0) {
    fail<DeviceUnavailable>("the NVIDIA driver did not start: ", describe(calls, status),
                            fork_generation() == 0 ? "; see what nvidia-smi says"
                                                   : "; if the parent of this forked process used "
                                                     "CUDA, start workers with the 'spawn' method");
  }
  started = true;
  int version = 0;
  calls.version(&version);
  if (version < oldest_version) {
    fail<DeviceUnavailable>("the NVIDIA driver is for CUDA ", version / 1000, ".",
                            version % 1000 / 10, "; tanglewood needs driver 525 or later");
  }
  if (version >= 12030) {
    calls.add_edges =
        library.find<std::remove_pointer_t<decltype(calls.add_edges)>>("cuGraphAddDependencies_v2");
  }
  return calls;
}

struct Opened {
  Driver calls = open_driver();
  ForkGuard guard;
};

const Opened& opened() {
  static const Opened once;
  return once;
}

}  // namespace

const Driver& driver() {
  opened().guard.check("CUDA");
  return opened().calls;
}

int driver_major() {
  int version = 0;
  check(driver().version(&version), "report its version");
  return version / 1000;
}

bool driver_has_started() { return started; }

bool driver_is_inherited() { return opened().guard.forked(); }

void check(Status status, const char* doing) {
  if (status == 0) return;
  constexpr Status out_of_memory = 2;
  const std::string message = concat("CUDA failed to ", doing, ": ", describe(driver(), status));
  if (status == out_of_memory) throw OutOfMemory(message);
  throw Error(message);
}

}  // namespace tanglewood::cuda
