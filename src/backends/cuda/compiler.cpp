#include "backends/cuda/compiler.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>

#include "runtime/embedded.h"
#include "runtime/fork_safe_mutex.h"
#include "runtime/kernel_cache.h"
#include "runtime/shared_library.h"

namespace tanglewood::cuda {
namespace {

namespace fs = std::filesystem;

using Program = struct OpaqueProgram*;

constexpr int oldest_nvrtc = 12;
constexpr int newest_nvrtc = 13;
// NVRTC 12 starts at Maxwell, and 13 at Turing.
constexpr int oldest_architecture = 50;
constexpr int oldest_architecture_of_13 = 75;

std::vector<std::string>& package_folders() {
  static std::vector<std::string> folders;
  return folders;
}

/// The one that torch has loaded, or else a Python package's, or else the system's.
SharedLibrary find_nvrtc(int major) {
  const std::string name = concat("libnvrtc.so.", major);
  if (SharedLibrary loaded(name, RTLD_NOW | RTLD_NOLOAD); loaded) return loaded;
  const std::string package = major == 12 ? "cuda_nvrtc" : concat("cu", major);
  for (const std::string& folder : package_folders()) {
    const fs::path libraries = fs::path(folder) / "nvidia" / package / "lib";
    if (!libraries.is_absolute()) continue;
    if (SharedLibrary packaged(libraries / name); packaged) {
      // NVRTC asks for its built-ins by bare name, which finds them only if they are loaded.
      for (const auto& file : fs::directory_iterator(libraries)) {
        if (file.path().filename().string().starts_with("libnvrtc-builtins.so.")) {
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
  explicit Compiler(SharedLibrary library) : library_(std::move(library)) {
    call("nvrtcVersion", &major_, &minor_);
    int count = 0;
    call("nvrtcGetNumSupportedArchs", &count);
    architectures_.resize(count);
    call("nvrtcGetSupportedArchs", architectures_.data());
  }

  [[nodiscard]] bool serves(int architecture) const { return architecture >= architectures_[0]; }

  [[nodiscard]] std::string compile(const Kernel& kernel, int wanted, bool has_f64) const {
    const int architecture = *std::prev(std::ranges::upper_bound(architectures_, wanted));
    const bool native = architecture == wanted;
    const std::string source = concat(
        "#define TW_HAS_F64 ", int(has_f64), "\n", "#define TW_HAS_WIDE_ATOMICS TW_HAS_F64\n",
        embedded_text("backends/cuda/prelude.kernel.h"), kernel.text());
    const std::string gpu =
        concat("--gpu-architecture=", native ? "sm_" : "compute_", architecture);
    const std::vector<const char*> options{gpu.c_str(), "--std=c++17", "--fmad=false"};
    std::string key = concat("nvrtc ", major_, ".", minor_, "\n", source);
    for (const char* option : options) key += option;
    return cached_build(key, [&] { return build(kernel.name(), source, options, native); });
  }

 private:
  template <class... Arguments>
  int try_call(const char* name, Arguments... arguments) const {
    return library_.find<int(Arguments...)>(name)(arguments...);
  }

  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    if (const int status = try_call(name, arguments...); status != 0) {
      fail(name, " failed: ", library_.find<const char*(int)>("nvrtcGetErrorString")(status));
    }
  }

  [[nodiscard]] std::string output(Program program, const std::string& kind) const {
    std::size_t size = 0;
    call(concat("nvrtcGet", kind, "Size").c_str(), program, &size);
    std::string bytes(size, '\0');
    call(concat("nvrtcGet", kind).c_str(), program, bytes.data());
    return bytes;
  }

  [[nodiscard]] std::string build(const std::string& name, const std::string& source,
                                  const std::vector<const char*>& options, bool native) const {
    Program program = nullptr;
    const char* const* no_headers = nullptr;
    call("nvrtcCreateProgram", &program, source.c_str(), name.c_str(), 0, no_headers, no_headers);
    const auto destroy = [this](Program* made) { try_call("nvrtcDestroyProgram", made); };
    const std::unique_ptr<Program, decltype(destroy)> owner(&program, destroy);
    if (try_call("nvrtcCompileProgram", program, int(options.size()), options.data()) != 0) {
      fail("NVRTC cannot compile ", name, ":\n", output(program, "ProgramLog"));
    }
    return output(program, native ? "CUBIN" : "PTX");
  }

  SharedLibrary library_;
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

void set_package_folders(std::vector<std::string> folders) {
  package_folders() = std::move(folders);
}

void expect_compiler(Target target) { compiler_for(target); }

std::string compile(const Kernel& kernel, Target target, bool has_f64) {
  return compiler_for(target).compile(kernel, target.architecture, has_f64);
}

}  // namespace tanglewood::cuda
