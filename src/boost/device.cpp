#include "boost/device.h"

#include <algorithm>

#include "boost/data/matrix.h"
#include "boost/parameters.h"
#include "runtime/backend.h"

namespace tanglewood::boost {
namespace {

/// Below this, launches and copies outweigh a GPU's speed.
constexpr std::uint64_t fewest_cells_for_gpu = std::uint64_t{1} << 16;

bool has_gpu() {
  try {
    find_backend("gpu");
    return true;
  } catch (const DeviceUnavailable&) {
    return false;
  }
}

QueueOptions options_of(const Parameters& parameters) {
  return {.workers = Workers(std::max(parameters.num_threads, 0))};
}

}  // namespace

std::shared_ptr<Queue> open_queue(const Parameters& parameters, std::uint64_t cells) {
  std::string device = parameters.device_type;
  if (device == "auto") device = cells >= fewest_cells_for_gpu && has_gpu() ? "gpu" : "cpu";
  if (device != "cpu" && parameters.gpu_device_id >= 0 && device.find(':') == std::string::npos) {
    device += concat(':', parameters.gpu_device_id);
  }
  return tanglewood::open_queue(device, options_of(parameters));
}

std::shared_ptr<Queue> open_queue(const Parameters& parameters, const Matrix& matrix) {
  if (matrix.device().empty()) return open_queue(parameters, u64{matrix.rows()} * matrix.columns());
  return tanglewood::open_queue(matrix.device(), options_of(parameters));
}

}  // namespace tanglewood::boost
