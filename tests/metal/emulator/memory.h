// What the running thread may read and write.
#pragma once

#include <cstddef>
#include <cstdint>

#include "emulator/dispatch.h"

namespace tanglewood::emulator::memory {

void start_launch(const Program& program, const Bindings& bindings);
/// Local memory is uninitialised again.
void start_group();
/// The thread with this index in its group has the turn.
void start_turn(std::uint32_t thread);

/// Accesses to local memory so far come before all later ones of the group, or of one warp.
void order_group();
void order_warp(std::uint32_t warp);

}  // namespace tanglewood::emulator::memory
