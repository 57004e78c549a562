// Where plug-ins and their vendors' libraries are, so that users need set no path.
#pragma once

#include <filesystem>
#include <vector>

namespace tanglewood {

/// The folder of the tanglewood library, which also holds its own plug-ins.
const std::filesystem::path& library_folder();

/// Names the running Python environment. Called once, as the module is imported.
void set_python_prefix(const std::filesystem::path& prefix);

/// Where wheels put shared libraries: lib/ of the environment that holds tanglewood, and of the one
/// that is running.
std::vector<std::filesystem::path> wheel_library_folders();

}  // namespace tanglewood
