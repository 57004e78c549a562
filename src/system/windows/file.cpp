#include "system/file.h"

#include <system_error>
#include <vector>

#include "runtime/fail.h"
#include "system/path.h"
#include "system/windows/api.h"

namespace tanglewood {
namespace {

namespace fs = std::filesystem;

/// As an `errno`, which callers know and whose message needs no code page.
void check(bool succeeded) {
  if (succeeded) return;
  const std::error_condition cause =
      std::system_category().default_error_condition(int(GetLastError()));
  throw std::system_error(cause.category() == std::generic_category() ? cause.value() : EIO,
                          std::generic_category());
}

/// Others may go on to read, write, rename or delete the file.
HANDLE open(const fs::path& path, DWORD access, DWORD creation) {
  return CreateFileW(path.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                     nullptr, creation, 0, nullptr);
}

HANDLE native(std::intptr_t handle) { return reinterpret_cast<HANDLE>(handle); }

std::size_t read_from(HANDLE file, char* to, std::size_t count, OVERLAPPED* place) {
  DWORD moved = 0;
  check(ReadFile(file, to, DWORD(count), &moved, place) || GetLastError() == ERROR_HANDLE_EOF ||
        GetLastError() == ERROR_BROKEN_PIPE);
  return moved;
}

void empty(const fs::path& path) {
  const HANDLE file = open(path, GENERIC_WRITE, TRUNCATE_EXISTING);
  check(file != INVALID_HANDLE_VALUE);
  CloseHandle(file);
}

void copy(const SystemFile& from, const SystemFile& to) {
  std::vector<char> block(std::size_t{1} << 20);
  while (const std::size_t count = from.read(block.data(), block.size())) {
    for (std::string_view rest(block.data(), count); !rest.empty();) {
      rest.remove_prefix(to.write(rest));
    }
  }
  to.sync();
}

}  // namespace

SystemFile::SystemFile(const fs::path& path, Mode mode)
    : handle_(reinterpret_cast<std::intptr_t>(
          open(path, mode == Mode::read ? GENERIC_READ : GENERIC_WRITE,
               mode == Mode::create ? CREATE_NEW : OPEN_EXISTING))) {
  if (native(handle_) != INVALID_HANDLE_VALUE) return;
  const DWORD cause = GetLastError();
  // Windows would only say that access is denied.
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    throw std::system_error(EISDIR, std::generic_category());
  }
  SetLastError(cause);
  check(false);
}

SystemFile::~SystemFile() { CloseHandle(native(handle_)); }

std::size_t SystemFile::size() const {
  if (GetFileType(native(handle_)) != FILE_TYPE_DISK) return 0;
  LARGE_INTEGER bytes{};
  check(GetFileSizeEx(native(handle_), &bytes));
  return bytes.QuadPart;
}

std::size_t SystemFile::read(char* to, std::size_t count) const {
  return read_from(native(handle_), to, count, nullptr);
}

std::size_t SystemFile::read_at(std::size_t offset, char* to, std::size_t count) const {
  OVERLAPPED place{};
  place.Offset = DWORD(offset);
  place.OffsetHigh = DWORD(offset >> 32);
  return read_from(native(handle_), to, count, &place);
}

std::size_t SystemFile::write(std::string_view bytes) const {
  DWORD moved = 0;
  check(WriteFile(native(handle_), bytes.data(), DWORD(bytes.size()), &moved, nullptr));
  return moved;
}

void SystemFile::sync() const { check(FlushFileBuffers(native(handle_))); }

fs::path path_of(std::string_view text) try {
  return std::u8string(text.begin(), text.end());
} catch (const fs::filesystem_error&) {
  fail("the name of a file must be given in UTF-8");
}

// The program's C runtime may be another than ours, which would not see it redirect its output.
void print_line(const std::string& line) {
  const std::string whole = line + '\n';
  DWORD moved = 0;
  WriteFile(GetStdHandle(STD_OUTPUT_HANDLE), whole.data(), DWORD(whole.size()), &moved, nullptr);
}

void expect_writable(const fs::path& path) { const SystemFile file(path, SystemFile::Mode::write); }

// libstdc++ sees no links on Windows.
fs::path link_target(fs::path path) {
  const DWORD attributes = GetFileAttributesW(path.c_str());
  if (attributes == INVALID_FILE_ATTRIBUTES || (attributes & FILE_ATTRIBUTE_REPARSE_POINT) == 0) {
    return fs::absolute(path);
  }
  const HANDLE file = open(path, 0, OPEN_ALWAYS);
  check(file != INVALID_HANDLE_VALUE);
  const std::wstring target = windows::text_from(
      [&](wchar_t* to, DWORD size) { return GetFinalPathNameByHandleW(file, to, size, 0); });
  CloseHandle(file);
  // libstdc++ does not know the prefixes of these paths either.
  if (target.starts_with(LR"(\\?\UNC\)")) return LR"(\\)" + target.substr(8);
  return target.empty() ? fs::absolute(path) : fs::path(target.substr(4));
}

void replace_file(const fs::path& from, const fs::path& to) {
  if (MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING)) return;
  check(GetLastError() == ERROR_ACCESS_DENIED || GetLastError() == ERROR_SHARING_VIOLATION);
  const SystemFile target(to, SystemFile::Mode::write);
  // The old contents are about to go, so the new ones must outlast a caller that clears up `from`.
  const fs::path kept = fs::path(from).replace_extension(".whole");
  check(MoveFileExW(from.c_str(), kept.c_str(), 0));
  try {
    empty(to);
    copy(SystemFile(kept, SystemFile::Mode::read), target);
  } catch (const std::system_error& error) {
    fail("cannot overwrite ", to.string(), ", which is open: ", error.code().message(),
         ". The new contents are in ", kept.string());
  }
  DeleteFileW(kept.c_str());
}

}  // namespace tanglewood
