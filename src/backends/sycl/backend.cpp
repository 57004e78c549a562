// Finds libsycl, and the plug-in that was built for its major version. torch hands over a C++
// `sycl::queue`, so a libsycl that the process has loaded already is the only one that will do.
#include <link.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "backends/plugin/folders.h"
#include "backends/plugin/plugin.h"
#include "runtime/process.h"
#include "runtime/shared_library.h"

namespace tanglewood {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view runtime_name = "libsycl.so.";
constexpr int supported_majors[] = {9, 8};

struct Runtime {
  int major;
  fs::path folder;
};

std::optional<Runtime> loaded_runtime() {
  std::optional<Runtime> found;
  const auto visit = [](dl_phdr_info* library, std::size_t /*size*/, void* result) {
    const fs::path path = library->dlpi_name;
    const std::string name = path.filename().string();
    if (!name.starts_with(runtime_name)) return 0;
    int major = 0;
    std::from_chars(name.data() + runtime_name.size(), name.data() + name.size(), major);
    *static_cast<std::optional<Runtime>*>(result) = Runtime{major, path.parent_path()};
    return 1;
  };
  dl_iterate_phdr(visit, &found);
  return found;
}

fs::path plugin_path(int major) {
  return library_folder() / concat("libtanglewood_sycl", major, ".so");
}

Runtime load_runtime() {
  if (const auto runtime = loaded_runtime()) return *runtime;
  std::string faults;
  std::vector<fs::path> folders = wheel_library_folders();
  folders.emplace_back();  // for the system's own search
  for (const fs::path& folder : folders) {
    for (const int major : supported_majors) {
      if (!fs::exists(plugin_path(major))) continue;
      const fs::path path = folder / concat(runtime_name, major);
      const SharedLibrary library(path.string());
      if (library) return loaded_runtime().value();
      if (!folder.empty() && fs::exists(path)) faults += concat(" (", library.error(), ")");
    }
  }
  fail<DeviceUnavailable>("no SYCL runtime was found", faults,
                          ": install `tanglewood[xpu]`, or torch's xpu build");
}

/// The wheel of Intel's CPU device registers it nowhere, so the OpenCL loader must be told of it.
void announce_cpu_device(const Runtime& runtime) {
  const fs::path driver = runtime.folder / "libintelocl.so";
  if (fs::exists(driver)) setenv("OCL_ICD_FILENAMES", driver.c_str(), /*replace=*/0);
}

const tw_plugin* find_plugin() {
  if (std::ranges::none_of(supported_majors, [](int m) { return fs::exists(plugin_path(m)); })) {
    fail<DeviceUnavailable>(
        "this build of tanglewood has no SYCL plug-in: install clang and llvm-spirv of one version "
        "and the intel-sycl-rt wheel, and build it again (see docs/sycl.md)");
  }
  const Runtime runtime = load_runtime();
  if (!fs::exists(plugin_path(runtime.major))) {
    fail<DeviceUnavailable>("this process has loaded ", runtime_name, runtime.major,
                            ", for which this build of tanglewood has no plug-in: build it against "
                            "that intel-sycl-rt (see docs/sycl.md)");
  }
  if (environment("TANGLEWOOD_BACKEND") == "sycl") announce_cpu_device(runtime);
  return open_plugin(plugin_path(runtime.major));
}

[[maybe_unused]] const Backend& registered =
    register_backend(std::make_unique<PluginBackend>("sycl", "xpu", &find_plugin));

}  // namespace
}  // namespace tanglewood
