// The kernels as SPIR-V. A step after the library's build compiles them into a folder beside it,
// each named by a hash of its program, so a module made from other text is never found.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/kernel.h"

namespace tanglewood {

/// A kernel as a whole program in C++ for OpenCL. The compiler is given TW_HAS_F64.
struct SpirvProgram {
  explicit SpirvProgram(const Kernel& kernel);

  std::string text;
  /// Its modules are `<stem>.spv` if it uses no doubles, else `<stem>.f64.spv` and, unless the
  /// kernel needs them, `<stem>.soft.spv`.
  std::string stem;
};

struct Spirv {
  std::vector<std::uint32_t> words;
  bool only_form = false;  // serves devices with and without doubles
};

/// Throws DeviceUnavailable if this build has no modules at all.
void expect_spirv();

/// The module for a device. Throws DeviceUnavailable if this build has none.
Spirv read_spirv(const Kernel& kernel, bool has_f64);

}  // namespace tanglewood
