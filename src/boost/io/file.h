// Whole files. Each call throws `gbdt::FileError` if the system refuses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>

namespace tanglewood::boost {

/// The bytes of a file, or its first `limit`.
std::string read_file(const std::filesystem::path& path, std::size_t limit = SIZE_MAX);

/// Writes the parts end to end, and makes the file's folders. Whatever interrupts it, the path has
/// its old contents or all of the new.
void write_atomically(const std::filesystem::path& path,
                      std::initializer_list<std::string_view> parts);

}  // namespace tanglewood::boost
