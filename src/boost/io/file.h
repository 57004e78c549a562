// Files. Each call throws `gbdt::FileError` if the system refuses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

namespace tanglewood::boost {

/// The bytes of a file, or its first `limit`.
std::string read_file(const std::filesystem::path& path, std::size_t limit = SIZE_MAX);

/// An open file, of which threads may read parts at once.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);
  ~InputFile();

  /// 0 for a pipe or the like, which can only be read whole, and only once.
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::string read_whole() const;
  /// Returns how many bytes it read, which is less than `count` only at the end of the file.
  std::size_t read_at(std::size_t offset, char* to, std::size_t count) const;

 private:
  struct Open;
  std::filesystem::path path_;
  std::unique_ptr<Open> file_;
  std::size_t size_ = 0;
};

/// Writes the parts end to end, and makes the file's folders. Whatever interrupts it, the path has
/// its old contents or all of the new.
void write_atomically(const std::filesystem::path& path,
                      std::initializer_list<std::string_view> parts);

}  // namespace tanglewood::boost
