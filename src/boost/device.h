#pragma once

#include <cstdint>
#include <memory>

#include "runtime/queue.h"

namespace tanglewood::boost {

struct Parameters;

/// A queue on the device that `device_type` and `gpu_device_id` name, with `num_threads` workers.
/// `cells` is the size of the job, as rows times features, by which "auto" chooses.
std::shared_ptr<Queue> open_queue(const Parameters& parameters, std::uint64_t cells = UINT64_MAX);

}  // namespace tanglewood::boost
