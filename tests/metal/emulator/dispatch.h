// Runs a Metal program on the host, one thread at a time, in a random order that Metal would allow.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "emulator/program.h"

namespace tanglewood::emulator {

constexpr std::size_t max_local_bytes = std::size_t{32} << 10;

/// The bytes that a kernel may touch through each buffer index.
using Bindings = std::array<std::optional<std::span<std::byte>>, emulator_abi::buffer_slots>;

/// Throws an Error that names the kernel, the thread and the line at the first thing whose outcome
/// Metal leaves undefined. TANGLEWOOD_EMULATOR_SEED picks another order of groups and threads.
void dispatch(const Program& program, const Bindings& bindings, std::uint64_t groups,
              std::uint64_t group_size);

}  // namespace tanglewood::emulator
