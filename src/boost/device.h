#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "boost/auto_device.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

class Matrix;
struct Parameters;

/// A queue on the device that `device_type` and `gpu_device_id` name, with `num_threads` threads.
/// `cells` is the size of the job, as the values that its table stores, by which "auto" chooses.
std::shared_ptr<Queue> open_queue(const Parameters& parameters, std::uint64_t cells = UINT64_MAX,
                                  Workload workload = Workload::training);

/// A queue on each of the `num_gpu` GPUs that train, which share the threads, or one on the CPU.
std::vector<std::shared_ptr<Queue>> open_training_queues(const Parameters& parameters,
                                                         std::uint64_t cells);

/// A queue as above for work on a matrix, unless that is already on a GPU: then a queue on that
/// one.
std::shared_ptr<Queue> open_queue(const Parameters& parameters, const Matrix& matrix,
                                  Workload workload = Workload::training);

/// A queue on the CPU itself, whichever backend answers for "cpu", with the threads of another.
std::shared_ptr<Queue> open_host_queue(const Queue& beside);

/// The bytes of a GPU's memory that `gpu_memory_limit` allows.
std::uint64_t memory_budget(const Queue& queue, const Parameters& parameters);

/// The queue that should bin and keep a table of this size: the one given if the table is small
/// beside its budget, and otherwise the host's.
std::shared_ptr<Queue> queue_for_table(std::shared_ptr<Queue> queue, const Parameters& parameters,
                                       std::uint64_t bytes);

}  // namespace tanglewood::boost
