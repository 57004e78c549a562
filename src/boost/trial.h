#pragma once

#include <cstdint>
#include <string>

#include "boost/auto_device.h"

namespace tanglewood::boost {

/// Times the workload on a synthetic table of about `cells` values, on `gpu` and on the CPU.
TrialResult run_trial(const std::string& gpu, unsigned threads, Workload workload,
                      std::uint64_t cells);

}  // namespace tanglewood::boost
