#include "boost/io/file.h"

#include <algorithm>
#include <random>

#include "runtime/fail.h"
#include "runtime/interrupt.h"
#include "system/file.h"
#include "tanglewood/boost/file_error.h"

namespace tanglewood::boost {
namespace {

namespace fs = std::filesystem;

/// The most bytes in one system call, so that Ctrl-C is seen between calls.
constexpr std::size_t block_bytes = std::size_t{16} << 20;

using Mode = SystemFile::Mode;

/// Repeats a system call that a signal interrupts.
auto repeated(const auto& call) {
  for (;;) {
    try {
      return call();
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::interrupted) throw;
    }
  }
}

/// The same, which Ctrl-C ends.
auto interruptibly(const auto& call) {
  const Interruptible interruptible;
  return repeated([&] {
    poll_interrupt();
    return call();
  });
}

SystemFile open(const fs::path& path, Mode mode) {
  return interruptibly([&] { return SystemFile(path, mode); });
}

std::string read(const SystemFile& file, std::size_t limit) {
  const std::size_t size = file.size();
  // One byte more than its size lets the end be seen without growing.
  std::string bytes(std::min(limit, size + 1), '\0');
  std::size_t filled = 0;
  while (filled < limit) {
    if (filled == bytes.size()) bytes.resize(std::min(limit, 2 * filled));
    const std::size_t wanted = std::min(bytes.size() - filled, block_bytes);
    const std::size_t count = interruptibly([&] {
      return size == 0 ? file.read(&bytes[filled], wanted)
                       : file.read_at(filled, &bytes[filled], wanted);
    });
    if (count == 0) break;
    filled += count;
  }
  bytes.resize(filled);
  return bytes;
}

void write(const SystemFile& file, std::initializer_list<std::string_view> parts) {
  for (std::string_view rest : parts) {
    while (!rest.empty()) {
      rest.remove_prefix(interruptibly([&] { return file.write(rest.substr(0, block_bytes)); }));
    }
  }
}

void replace(const fs::path& path, std::initializer_list<std::string_view> parts) {
  const fs::file_status old = fs::status(path);
  // A pipe or a device has no contents to protect.
  if (fs::exists(old) && !fs::is_regular_file(old)) return write(open(path, Mode::write), parts);

  // A rename needs only the folder's permission, and so would replace a read-only file.
  if (fs::exists(old)) expect_writable(path);

  const fs::path target = link_target(path);
  fs::create_directories(target.parent_path());
  std::random_device random;
  const fs::path temporary =
      target.parent_path() / concat(".tanglewood.", std::hex, random(), random(), ".part");
  try {
    {
      const SystemFile file = open(temporary, Mode::create);
      if (fs::exists(old)) fs::permissions(temporary, old.permissions());
      write(file, parts);
      interruptibly([&] { file.sync(); });
    }
    replace_file(temporary, target);
  } catch (...) {
    std::error_code ignored;
    fs::remove(temporary, ignored);
    throw;
  }
}

}  // namespace

std::string read_file(const fs::path& path, std::size_t limit) try {
  return read(open(path, Mode::read), limit);
} catch (const std::system_error& error) {
  throw gbdt::FileError(path, error.code());
}

struct InputFile::Open {
  explicit Open(const fs::path& path) : file(open(path, Mode::read)) {}
  SystemFile file;
};

InputFile::InputFile(fs::path path) : path_(std::move(path)) {
  try {
    file_ = std::make_unique<Open>(path_);
    size_ = file_->file.size();
  } catch (const std::system_error& error) {
    throw gbdt::FileError(path_, error.code());
  }
}

InputFile::~InputFile() = default;

std::string InputFile::read_whole() const try {
  return read(file_->file, SIZE_MAX);
} catch (const std::system_error& error) {
  throw gbdt::FileError(path_, error.code());
}

// The pool's threads must not poll for interrupts.
std::size_t InputFile::read_at(std::size_t offset, char* to, std::size_t count) const try {
  std::size_t filled = 0;
  while (filled < count) {
    const std::size_t wanted = std::min(count - filled, block_bytes);
    const std::size_t more =
        repeated([&] { return file_->file.read_at(offset + filled, to + filled, wanted); });
    if (more == 0) break;
    filled += more;
  }
  return filled;
} catch (const std::system_error& error) {
  throw gbdt::FileError(path_, error.code());
}

void write_atomically(const fs::path& path, std::initializer_list<std::string_view> parts) try {
  replace(path, parts);
} catch (const std::system_error& error) {
  throw gbdt::FileError(path, error.code());
}

}  // namespace tanglewood::boost
