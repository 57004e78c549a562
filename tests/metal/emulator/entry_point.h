#pragma once

#include <string>

namespace tanglewood::emulator {

/// Turns preprocessed Metal text into C++ that exports `emulator_entry`, whose arguments follow the
/// attributes of the kernel function. Only the declaration of local memory is rewritten.
std::string as_host_program(const std::string& text);

}  // namespace tanglewood::emulator
