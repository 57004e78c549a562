#include "boost/device.h"

#include <algorithm>

#include "boost/data/matrix.h"
#include "boost/log.h"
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
  if (parameters.num_gpu == 1 || first->capabilities().runs_cpu_loops) return {first};

  Backend& backend = find_backend(first->device().backend);
  const std::vector<Device> devices = backend.devices();
  const std::vector<int> listed = listed_gpus(parameters);
  const int present = int(devices.size()) - int(first->device().index);
  const int count = listed.empty() ? std::min(parameters.num_gpu, present) : int(listed.size());
  if (count != parameters.num_gpu) {
    warn("num_gpu=", parameters.num_gpu, ", but training uses ", count, ", as many as ",
         listed.empty() ? "there are from gpu_device_id on" : "gpu_device_id_list names");
  }
  const ThreadPool threads(std::max(first->thread_pool().size() / count, 1U));
  std::vector<std::shared_ptr<Queue>> queues;
  for (int rank = 0; rank < count; ++rank) {
    const std::size_t index = listed.empty() ? first->device().index + rank : listed[rank];
    if (index >= devices.size()) {
      fail<DeviceUnavailable>("gpu_device_id_list names the device '", backend.device_type(), ':',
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

std::shared_ptr<Queue> open_host_queue(const Queue& beside) {
  const std::vector<Backend*> all = backends();
  Backend& cpu = **std::ranges::find(all, "cpu", &Backend::name);
  return cpu.open(cpu.devices().front(), {.thread_pool = beside.thread_pool()});
}

std::uint64_t memory_budget(const Queue& queue, const Parameters& parameters) {
  constexpr u64 unknown = u64{1} << 60;
  const u64 total = queue.device().memory_bytes != 0 ? queue.device().memory_bytes : unknown;
  // The margin is for the driver, for other programs, and for a histogram pool that grows.
  if (parameters.gpu_memory_limit == 0) return total - total / 8;
  return u64(std::min(parameters.gpu_memory_limit * (1 << 20), double(total)));
}

std::shared_ptr<Queue> queue_for_table(std::shared_ptr<Queue> queue, const Parameters& parameters,
                                       std::uint64_t bytes) {
  // A limit must also hold the raw values on their way, and the folds of a cross-validation.
  const u64 needed = parameters.gpu_memory_limit > 0 ? 8 * bytes + (u64{64} << 20) : 2 * bytes;
  const bool fits = needed <= memory_budget(*queue, parameters) &&
                    bytes <= queue->capabilities().max_buffer_bytes;
  return fits || queue->capabilities().runs_cpu_loops ? queue : open_host_queue(*queue);
}

}  // namespace tanglewood::boost
