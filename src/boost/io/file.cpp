#include "boost/io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>

#include "runtime/fail.h"
#include "runtime/interrupt.h"
#include "tanglewood/boost/file_error.h"

namespace tanglewood::boost {
namespace {

namespace fs = std::filesystem;

/// The most bytes in one system call, so that Ctrl-C is seen between calls.
constexpr std::size_t block_bytes = std::size_t{16} << 20;

/// Repeats a system call that a signal interrupts, and throws `std::system_error` if it fails.
auto checked(const auto& call) {
  const Interruptible interruptible;
  for (;;) {
    poll_interrupt();
    if (const auto result = call(); result >= 0) return result;
    if (errno != EINTR) throw std::system_error(errno, std::generic_category());
  }
}

class File {
 public:
  File(const fs::path& path, int flags)
      : descriptor_(checked([&] { return ::open(path.c_str(), flags | O_CLOEXEC, 0666); })) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { ::close(descriptor_); }

  [[nodiscard]] int descriptor() const { return descriptor_; }

  /// A pipe has no size.
  [[nodiscard]] std::size_t size() const {
    struct stat status{};
    checked([&] { return ::fstat(descriptor_, &status); });
    return S_ISREG(status.st_mode) ? status.st_size : 0;
  }

  [[nodiscard]] std::string read(std::size_t limit) const {
    // One byte more than its size lets the end be seen without growing.
    std::string bytes(std::min(limit, size() + 1), '\0');
    std::size_t filled = 0;
    while (filled < limit) {
      if (filled == bytes.size()) bytes.resize(std::min(limit, 2 * filled));
      const std::size_t wanted = std::min(bytes.size() - filled, block_bytes);
      const auto count = checked([&] { return ::read(descriptor_, &bytes[filled], wanted); });
      if (count == 0) break;
      filled += count;
    }
    bytes.resize(filled);
    return bytes;
  }

  void write(std::initializer_list<std::string_view> parts) const {
    for (std::string_view rest : parts) {
      while (!rest.empty()) {
        const std::string_view block = rest.substr(0, block_bytes);
        rest.remove_prefix(checked([&] { return ::write(descriptor_, &block[0], block.size()); }));
      }
    }
  }

  void sync() const {
    checked([&] { return ::fsync(descriptor_); });
  }

 private:
  int descriptor_;
};

/// Follows links, also one whose target is yet to be written.
fs::path resolved(fs::path path) {
  constexpr int most_links = 40;
  for (int link = 0; link < most_links && fs::is_symlink(path); ++link) {
    path = path.parent_path() / fs::read_symlink(path);
  }
  return fs::absolute(path);
}

void replace(const fs::path& path, std::initializer_list<std::string_view> parts) {
  const fs::file_status old = fs::status(path);
  // A pipe or a device has no contents to protect.
  if (fs::exists(old) && !fs::is_regular_file(old)) return File(path, O_WRONLY).write(parts);

  // A rename needs only the folder's permission, and so would replace a read-only file.
  if (fs::exists(old))
    checked([&] { return ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS); });

  const fs::path target = resolved(path);
  fs::create_directories(target.parent_path());
  std::random_device random;
  const fs::path temporary =
      target.parent_path() / concat(".tanglewood.", std::hex, random(), random(), ".part");
  const File file(temporary, O_WRONLY | O_CREAT | O_EXCL);
  try {
    if (fs::exists(old)) fs::permissions(temporary, old.permissions());
    file.write(parts);
    file.sync();
    fs::rename(temporary, target);
  } catch (...) {
    ::unlink(temporary.c_str());
    throw;
  }
}

}  // namespace

std::string read_file(const fs::path& path, std::size_t limit) try {
  return File(path, O_RDONLY).read(limit);
} catch (const std::system_error& error) {
  throw gbdt::FileError(path, error.code());
}

struct InputFile::Open : File {
  using File::File;
};

InputFile::InputFile(fs::path path) : path_(std::move(path)) {
  try {
    file_ = std::make_unique<Open>(path_, O_RDONLY);
    size_ = file_->size();
  } catch (const std::system_error& error) {
    throw gbdt::FileError(path_, error.code());
  }
}

InputFile::~InputFile() = default;

std::string InputFile::read_whole() const try {
  return file_->read(SIZE_MAX);
} catch (const std::system_error& error) {
  throw gbdt::FileError(path_, error.code());
}

// Not `checked`, since the pool's threads must not poll for interrupts.
std::size_t InputFile::read_at(std::size_t offset, char* to, std::size_t count) const {
  std::size_t filled = 0;
  while (filled < count) {
    const auto more = ::pread(file_->descriptor(), to + filled,
                              std::min(count - filled, block_bytes), off_t(offset + filled));
    if (more == 0) break;
    if (more < 0 && errno != EINTR) throw gbdt::FileError(path_, {errno, std::generic_category()});
    if (more > 0) filled += more;
  }
  return filled;
}

void write_atomically(const fs::path& path, std::initializer_list<std::string_view> parts) try {
  replace(path, parts);
} catch (const std::system_error& error) {
  throw gbdt::FileError(path, error.code());
}

}  // namespace tanglewood::boost
