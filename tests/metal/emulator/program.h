#pragma once

#include <string>

#include "emulator/include/emulator_abi.h"

namespace tanglewood::emulator {

using Program = emulator_abi::Entry;

/// Compiles Metal text with one kernel function for the host, with a check on every access to
/// memory. The result is cached on disk, and lasts as long as the process.
const Program& compile(const std::string& source);

/// The source lines, innermost first, of the call in a program that returns to `address`.
std::string source_lines(const void* address);

}  // namespace tanglewood::emulator
