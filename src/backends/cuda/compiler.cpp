#include "backends/cuda/compiler.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>

#include "backends/cuda_hip/runtime_compiler.h"
#include "runtime/folders.h"
#include "runtime/fork_safe_mutex.h"
#include "system/conventions.h"

namespace tanglewood::cuda {
namespace {

namespace fs = std::filesystem;

constexpr int oldest_nvrtc = 12;
constexpr int newest_nvrtc = 13;
// NVRTC 12 starts at Maxwell, and 13 at Turing.
constexpr int oldest_architecture = 50;
constexpr int oldest_architecture_of_13 = 75;

/// The one that torch has loaded, or else a Python package's, or else the system's.
SharedLibrary find_nvrtc(int major) {
  const std::string name = conventions::nvrtc(major);
  if (const auto loaded = loaded_library(name)) return SharedLibrary(*loaded);
  for (const fs::path& folder : package_folders()) {
    // On Windows, torch's wheel has a copy of its own.
    for (const char* package : {conventions::nvrtc_package(major), "torch/lib"}) {
      SharedLibrary packaged(folder / package / name);
      if (!packaged) continue;
      // NVRTC asks for its built-ins by bare name, which finds them only if they are loaded.
      for (const auto& file : fs::directory_iterator(folder / package)) {
        if (file.path().filename().string().starts_with(conventions::nvrtc_builtins)) {
          const SharedLibrary builtins(file.path());
        }
      }
      return packaged;
    }
  }
  return SharedLibrary(name);
}

class Compiler {
 public:
  explicit Compiler(SharedLibrary library) : calls_(std::move(library), "nvrtc") {
    calls_.call("Version", &major_, &minor_);
    int count = 0;
    calls_.call("GetNumSupportedArchs", &count);
    architectures_.resize(count);
    calls_.call("GetSupportedArchs", architectures_.data());
  }

  [[nodiscard]] bool serves(int architecture) const { return architecture >= architectures_[0]; }

  [[nodiscard]] std::string compile(const Kernel& kernel, int wanted, bool has_f64) const {
    const int architecture = *std::prev(std::ranges::upper_bound(architectures_, wanted));
    const bool native = architecture == wanted;
    const std::string gpu =
        concat("--gpu-architecture=", native ? "sm_" : "compute_", architecture);
    return calls_.compile(kernel, has_f64,
                          {.version = concat(major_, ".", minor_),
                           .prelude = "backends/cuda/prelude.kernel.h",
                           .options = {gpu, "--std=c++17", "--fmad=false"},
                           .output = native ? "CUBIN" : "PTX"});
  }

 private:
  cuda_hip::RuntimeCompiler calls_;
  int major_ = 0;
  int minor_ = 0;
  std::vector<int> architectures_;  // rising
};

/// Null if it is not installed.
const Compiler* compiler_of(int major) {
  static auto& mutex = *new ForkSafeMutex;
  static auto& opened = *new std::map<int, Compiler>;
  const std::lock_guard lock(mutex);
  if (!opened.contains(major)) {
    SharedLibrary library = find_nvrtc(major);
    if (!library) return nullptr;
    opened.emplace(major, std::move(library));
  }
  return &opened.at(major);
}

const Compiler& compiler_for(Target target) {
  const std::string gpu =
      concat("compute capability ", target.architecture / 10, ".", target.architecture % 10);
  if (target.architecture < oldest_architecture) {
    fail<DeviceUnavailable>("a card of ", gpu, " is too old for CUDA 12");
  }
  const int newest = target.architecture < oldest_architecture_of_13
                         ? oldest_nvrtc
                         : std::min(target.driver_major, newest_nvrtc);
  for (int major = newest; major >= oldest_nvrtc; --major) {
    const Compiler* compiler = compiler_of(major);
    if (compiler != nullptr && compiler->serves(target.architecture)) return *compiler;
  }
  fail<DeviceUnavailable>(
      "a card of ", gpu, " under this driver needs NVRTC ", newest == 12 ? "12" : "12 or 13",
      ", NVIDIA's run-time compiler; install tanglewood's `cuda` extra, or run: "
      "pip install nvidia-cuda-nvrtc-cu12");
}

}  // namespace

void expect_compiler(Target target) { compiler_for(target); }

std::string compile(const Kernel& kernel, Target target, bool has_f64) {
  return compiler_for(target).compile(kernel, target.architecture, has_f64);
}

}  // namespace tanglewood::cuda
