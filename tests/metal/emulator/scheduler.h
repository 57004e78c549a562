// The threads of the running group: whose turn it is, and where they meet.
#pragma once

#include <cstdint>
#include <string>

#include "emulator/program.h"

namespace tanglewood::emulator {

/// Runs every group, or throws what `trap` was given.
void run_grid(const Program& program, void* const* buffers, std::uint32_t groups,
              std::uint32_t group_size);

/// Abandons the launch from inside a thread. `site` is where the faulty call would return to.
[[noreturn, gnu::cold]] void trap(const void* site, std::string fault);

}  // namespace tanglewood::emulator
