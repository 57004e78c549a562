#pragma once

#include <string>
#include <vector>

#include "runtime/kernel.h"

namespace tanglewood::cuda {

struct Target {
  int architecture;  // 90 for compute capability 9.0
  bool has_f64;
};

/// Folders of Python packages, whose `nvidia` packages may hold NVRTC. Set before its first use.
void set_package_folders(std::vector<std::string> folders);

/// Opens an NVRTC of at most this major version, since a driver loads only what its own or an
/// older one made. The first call decides. Throws DeviceUnavailable if there is none.
void open_compiler(int newest_major);

/// A program for the driver: machine code for a card that NVRTC knows, and otherwise PTX.
std::string compile(const Kernel& kernel, Target target);

}  // namespace tanglewood::cuda
