// Finds libsycl, and the plug-in that was built for its major version. torch hands over a C++
// `sycl::queue`, so a libsycl that the process has loaded already is the only one that will do.
#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "backends/plugin/plugin.h"
#include "backends/plugin/spirv.h"
#include "runtime/folders.h"
#include "system/conventions.h"
#include "system/library.h"
#include "system/process.h"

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
  const std::optional<fs::path> path = loaded_library(runtime_name);
  if (!path) return std::nullopt;
  const std::string name = path->filename().string();
  int major = 0;
  std::from_chars(name.data() + runtime_name.size(), name.data() + name.size(), major);
  return Runtime{major, path->parent_path()};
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
      // The system may have several. An environment has one, which is the one to build against.
      if (folder.empty() && !fs::exists(plugin_path(major))) continue;
      const fs::path path = folder / concat(runtime_name, major);
      const SharedLibrary library(path);
      if (library) return loaded_runtime().value();
      if (!folder.empty() && fs::exists(path)) faults += concat(" (", library.error(), ")");
    }
  }
  if (!faults.empty()) {
    fail<DeviceUnavailable>("the SYCL runtime cannot be loaded", faults,
                            ": run `pip install --force-reinstall intel-sycl-rt==VERSION`, with "
                            "the version that `pip show intel-sycl-rt` gives");
  }
  fail<DeviceUnavailable>(
      "no SYCL runtime was found: run `pip install 'tanglewood[xpu]'`, or install torch's XPU "
      "build");
}

/// The wheel of Intel's CPU device registers it nowhere, so the OpenCL loader must be told of it.
void announce_cpu_device(const Runtime& runtime) {
  const fs::path driver = runtime.folder / conventions::intel_cpu_driver;
  if (fs::exists(driver)) setenv("OCL_ICD_FILENAMES", driver.c_str(), /*replace=*/0);
}

/// The remedy where the runtime is one that no plug-in of this build can use.
std::string build_against(const Runtime& runtime) {
  return concat("in tanglewood's source folder, run `TANGLEWOOD_SYCL_PREFIXES=",
                fs::weakly_canonical(runtime.folder).parent_path().string(),
                " pip install '.[xpu]'`");
}

const tw_plugin* find_plugin() {
  if (std::ranges::none_of(supported_majors, [](int m) { return fs::exists(plugin_path(m)); })) {
    fail<DeviceUnavailable>("this build of tanglewood has no SYCL plug-in: ",
                            conventions::intel_build_remedy);
  }
  const Runtime runtime = load_runtime();
  const std::string loaded = concat("this process has loaded ", runtime_name, runtime.major);
  if (std::ranges::count(supported_majors, runtime.major) == 0) {
    fail<DeviceUnavailable>(loaded,
                            ", which tanglewood does not support: install intel-sycl-rt 2025 or "
                            "2026, or an XPU build of torch that uses one of them");
  }
  if (!fs::exists(plugin_path(runtime.major))) {
    fail<DeviceUnavailable>(loaded,
                            ", for which this build has no plug-in: ", build_against(runtime));
  }
  if (environment("TANGLEWOOD_BACKEND") == "sycl") announce_cpu_device(runtime);
  try {
    return open_plugin(plugin_path(runtime.major));
  } catch (const DeviceUnavailable& error) {
    fail<DeviceUnavailable>(error.what(), ". To build it for this libsycl, ",
                            build_against(runtime));
  }
}

[[maybe_unused]] const Backend& registered = register_backend(
    std::make_unique<PluginBackend>("sycl", "xpu", &find_plugin, PciVendor::intel,
                                    "UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS=1 allows larger ones"),
    /*priority=*/2);

}  // namespace
}  // namespace tanglewood
