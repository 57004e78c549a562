#include "backends/plugin/folders.h"

#include <dlfcn.h>

namespace tanglewood {
namespace {

namespace fs = std::filesystem;

// Found while the library loads, before a change of directory can alter what its path means.
const fs::path own_folder = [] {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&library_folder), &own);
  return fs::absolute(own.dli_fname).lexically_normal().parent_path();
}();

fs::path python_prefix;

}  // namespace

const fs::path& library_folder() { return own_folder; }

void set_python_prefix(const fs::path& prefix) { python_prefix = prefix; }

std::vector<fs::path> wheel_library_folders() {
  std::vector<fs::path> folders;
  const fs::path packages = own_folder.parent_path();  // lib/python3.x/site-packages
  if (packages.filename().string().ends_with("-packages")) {
    folders.push_back(packages.parent_path().parent_path());
  }
  if (python_prefix.is_absolute()) folders.push_back(python_prefix / "lib");
  return folders;
}

}  // namespace tanglewood
