#include "boost/device.h"

#include <algorithm>

#include "boost/data/matrix.h"
#include "boost/parameters.h"
#include "runtime/backend.h"

namespace tanglewood::boost {
namespace {

QueueOptions options_of(const Parameters& parameters) {
  return {.thread_pool = ThreadPool(std::max(parameters.num_threads, 0))};
}

}  // namespace

std::shared_ptr<Queue> open_queue(const Parameters& parameters, std::uint64_t cells,
                                  Workload workload) {
  const bool is_auto = parameters.device_type == "auto";
  std::string device = is_auto ? "gpu" : parameters.device_type;
  if (device != "cpu" && parameters.gpu_device_id >= 0 && device.find(':') == std::string::npos) {
    device += concat(':', parameters.gpu_device_id);
  }
  const QueueOptions options = options_of(parameters);
  if (is_auto) device = auto_device(device, options.thread_pool, workload, cells);
  return tanglewood::open_queue(device, options);
}

std::shared_ptr<Queue> open_queue(const Parameters& parameters, const Matrix& matrix,
                                  Workload workload) {
  if (matrix.device().empty()) {
    const u64 cells =
        matrix.is_sparse() ? matrix.whole().indices.size() : u64{matrix.rows()} * matrix.columns();
    return open_queue(parameters, cells, workload);
  }
  return tanglewood::open_queue(matrix.device(), options_of(parameters));
}

}  // namespace tanglewood::boost
