// What `device="auto"` stands for: a GPU that has been seen to beat this machine's CPU.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "runtime/thread_pool.h"

namespace tanglewood::boost {

enum class Workload : std::uint8_t { training, prediction, contributions };

/// How a GPU did against the CPU. `outpaced` is a loss on so long a run that the fixed costs of
/// launches cannot explain it, so no larger trial is worth its time.
enum class TrialResult : char { won = 'w', lost = 'l', outpaced = 'o' };

/// Whether the GPU wins a trial of at most `cells`. Trials grow fourfold, and a GPU that wins one
/// is taken to win every larger one.
bool wins_a_trial(std::uint64_t cells,
                  const std::function<TrialResult(std::uint64_t cells)>& trial);

/// `gpu`, which is "gpu" or "gpu:N", or else "cpu". Each trial is timed once, and its outcome kept
/// in the cache. If a GPU is present but cannot be used, this says so, once in a process.
std::string auto_device(const std::string& gpu, const ThreadPool& thread_pool, Workload workload,
                        std::uint64_t cells);

}  // namespace tanglewood::boost
