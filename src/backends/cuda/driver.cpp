#include "backends/cuda/driver.h"

#include "runtime/process.h"
#include "runtime/shared_library.h"

namespace tanglewood::cuda {
namespace {

const char* describe(const Driver& calls, Status status) {
  const char* text = nullptr;
  calls.describe_error(status, &text);
  return text != nullptr ? text : "unknown error";
}

Driver open_driver() {
  const SharedLibrary library("libcuda.so.1");
  if (!library) {
    fail<DeviceUnavailable>("no NVIDIA driver was found (", library.error(),
                            "); an NVIDIA GPU needs driver 525 or later");
  }
  Driver calls{};
#define TW_FIND(name, symbol, ...) calls.name = library.find<Status(__VA_ARGS__)>(#symbol);
  TW_CUDA_CALLS(TW_FIND)
#undef TW_FIND
  if (const Status status = calls.init(0); status != 0) {
    fail<DeviceUnavailable>("the NVIDIA driver did not start: ", describe(calls, status),
                            fork_generation() == 0 ? ""
                                                   : "; if the parent of this forked process used "
                                                     "CUDA, start workers with the 'spawn' method");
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

bool driver_is_inherited() { return opened().guard.forked(); }

void check(Status status, const char* doing) {
  if (status == 0) return;
  constexpr Status out_of_memory = 2;
  const std::string message = concat("CUDA failed to ", doing, ": ", describe(driver(), status));
  if (status == out_of_memory) throw OutOfMemory(message);
  throw Error(message);
}

}  // namespace tanglewood::cuda
