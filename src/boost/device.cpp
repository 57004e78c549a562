#include "boost/device.h"

#include <algorithm>

#include "boost/data/matrix.h"
#include "boost/parameters.h"
#include "boost/text.h"
#include "runtime/backend.h"

namespace tanglewood::boost {
namespace {

QueueOptions options_of(const Parameters& parameters) {
  return {.thread_pool = ThreadPool(std::max(parameters.num_threads, 0))};
}

std::vector<int> listed_gpus(const Parameters& parameters) {
  std::vector<int> indices;
  for (const std::string_view text : split(parameters.gpu_device_id_list, ',')) {
    indices.push_back(parse_number<int>(text).value_or(-1));
    if (indices.back() >= 0) continue;
    fail("gpu_device_id_list must be numbers between commas, such as 0,1, but is ",
         excerpt(parameters.gpu_device_id_list));
  }
  return indices;
}

}  // namespace

std::shared_ptr<Queue> open_queue(const Parameters& parameters, std::uint64_t cells,
                                  Workload workload) {
  const bool is_auto = parameters.device_type == "auto";
  std::string device = is_auto ? "gpu" : parameters.device_type;
  if (device != "cpu" && device.find(':') == std::string::npos) {
    const std::vector<int> listed = listed_gpus(parameters);
    const int index =
        parameters.gpu_device_id < 0 && !listed.empty() ? listed.front() : parameters.gpu_device_id;
    if (index >= 0) device += concat(':', index);
  }
  const QueueOptions options = options_of(parameters);
  if (is_auto) device = auto_device(device, options.thread_pool, workload, cells);
  return tanglewood::open_queue(device, options);
}

std::vector<std::shared_ptr<Queue>> open_training_queues(const Parameters& parameters,
                                                         std::uint64_t cells) {
  const std::shared_ptr<Queue> first = open_queue(parameters, cells);
  const int count = parameters.num_gpu;
  if (count == 1 || first->capabilities().runs_cpu_loops) return {first};

  Backend& backend = find_backend(first->device().backend);
  const std::vector<Device> devices = backend.devices();
  const std::vector<int> listed = listed_gpus(parameters);
  if (!listed.empty() && std::ssize(listed) != count) {
    fail("gpu_device_id_list names ", listed.size(), " GPUs, but num_gpu=", count);
  }
  const ThreadPool threads(std::max(first->thread_pool().size() / count, 1U));
  std::vector<std::shared_ptr<Queue>> queues;
  for (int rank = 0; rank < count; ++rank) {
    const std::size_t index = listed.empty() ? first->device().index + rank : listed[rank];
    if (index >= devices.size()) {
      fail<DeviceUnavailable>("num_gpu=", count, " needs the device '", backend.device_type(), ':',
                              index, "', but ", backend.device_type(), " has ", devices.size());
    }
    queues.push_back(backend.open(devices[index], {.thread_pool = threads}));
  }
  return queues;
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
