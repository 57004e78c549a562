#pragma once

#include <string>

#include "runtime/kernel.h"

namespace tanglewood::metal {

/// The variant as a whole program in the Metal Shading Language.
std::string source(const Kernel& kernel);

}  // namespace tanglewood::metal
