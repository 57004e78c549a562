// What each system calls things, and where it keeps them.
#pragma once

#include <string>

#include "runtime/fail.h"

namespace tanglewood::conventions {

#ifdef _WIN32

constexpr char path_list_separator = ';';
/// An ending thread may hold the loader's lock, without which no other can end.
constexpr bool ending_thread_may_join = false;

/// In the prefix of a Python environment.
constexpr const char* library_folder = "Library/bin";

constexpr const char* cuda_driver = "nvcuda.dll";
inline std::string nvrtc(int major) { return concat("nvrtc64_", major, "0_0.dll"); }
constexpr const char* nvrtc_builtins = "nvrtc-builtins64_";
inline const char* nvrtc_package(int major) {
  return major == 12 ? "nvidia/cuda_nvrtc/bin" : "nvidia/cu13/bin/x86_64";
}

constexpr const char* opencl_loader = "OpenCL.dll";
constexpr const char* intel_cpu_driver = "intelocl64.dll";
constexpr const char* intel_driver_remedy =
    "install Intel's current graphics driver, from https://www.intel.com/support";
constexpr const char* intel_build_remedy =
    "install a released wheel, or build with TANGLEWOOD_SPIRV_MODULES, as docs/windows.md says";

constexpr bool can_have_hip = false;

#else

constexpr char path_list_separator = ':';
constexpr bool ending_thread_may_join = true;

constexpr const char* library_folder = "lib";

constexpr const char* cuda_driver = "libcuda.so.1";
inline std::string nvrtc(int major) { return concat("libnvrtc.so.", major); }
constexpr const char* nvrtc_builtins = "libnvrtc-builtins.so.";
inline const char* nvrtc_package(int major) {
  return major == 12 ? "nvidia/cuda_nvrtc/lib" : "nvidia/cu13/lib";
}

constexpr const char* opencl_loader = "libOpenCL.so.1";
constexpr const char* intel_cpu_driver = "libintelocl.so";
constexpr const char* intel_driver_remedy =
    "install the package intel-opencl-icd (on Fedora and Arch, intel-compute-runtime and ocl-icd), "
    "and join the group `render`";
constexpr const char* intel_build_remedy =
    "in its source folder, on x86-64 Linux, run `TANGLEWOOD_SYCL=1 pip install '.[xpu]'`, or `make "
    "build-tests` for a build in place";

constexpr bool can_have_hip = true;

#endif

}  // namespace tanglewood::conventions
