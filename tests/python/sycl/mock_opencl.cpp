// Stands in for libOpenCL.so.1, with one platform for each device that MOCK_DEVICES lists. It only
// describes them.
#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

#include "../../../src/backends/opencl/api.h"

namespace tanglewood::opencl {

struct OpaquePlatform {
  std::string kind;  // arc, iris, narrow (sub-groups), mesa, nvidia or cpu
};

namespace {

std::vector<OpaquePlatform> listed() {
  std::vector<OpaquePlatform> all;
  std::istringstream kinds(std::getenv("MOCK_DEVICES"));
  for (std::string kind; kinds >> kind;) all.push_back({kind});
  return all;
}

std::vector<OpaquePlatform> platforms = listed();

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string answer(const std::string& kind, Count question) {
  switch (question) {
    case device_name:
      return kind + '\0';
    case vendor_id:
      return bytes_of<Count>(kind == "nvidia" ? 0x10de : 0x8086);
    case extensions:
      return "cl_khr_il_program cl_khr_int64_base_atomics cl_khr_subgroup_ballot "
             "cl_khr_subgroup_shuffle " +
             std::string(kind == "mesa" ? "" : "cl_intel_unified_shared_memory") + '\0';
    case sub_group_sizes:
      return bytes_of<std::size_t>(16) + bytes_of<std::size_t>(kind == "narrow" ? 8 : 32);
    case shares_host_memory:
      return bytes_of<Count>(Count(kind != "arc"));
    case max_compute_units:
      return bytes_of<Count>(kind == "arc" ? 512 : 96);
    case units_per_subslice:
      return bytes_of<Count>(16);
    default:
      return "";
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): Khronos's names
extern "C" {

Status clGetPlatformIDs(Count room, Platform* to, Count* count) {
  for (Count i = 0; i < room; ++i) to[i] = &platforms.at(i);
  if (count != nullptr) *count = platforms.size();
  return platforms.empty() ? -1001 : 0;
}

Status clGetDeviceIDs(Platform platform, Flags type, Count room, DeviceId* to, Count* count) {
  if (type != (platform->kind == "cpu" ? cpu_type : gpu_type)) return -1;
  if (room > 0) *to = reinterpret_cast<DeviceId>(platform);
  if (count != nullptr) *count = 1;
  return 0;
}

Status clGetDeviceInfo(DeviceId device, Count question, std::size_t room, void* to,
                       std::size_t* size) {
  const std::string bytes = answer(reinterpret_cast<Platform>(device)->kind, question);
  if (bytes.empty()) return -30;
  if (size != nullptr) *size = bytes.size();
  bytes.copy(static_cast<char*>(to), room);
  return 0;
}

void* clGetExtensionFunctionAddressForPlatform(Platform platform, const char* /*name*/) {
  return platform;
}

void clCreateContext() {}
void clCreateCommandQueueWithProperties() {}
void clCreateProgramWithIL() {}
void clCreateProgramWithBinary() {}
void clBuildProgram() {}
void clGetProgramInfo() {}
void clGetProgramBuildInfo() {}
void clReleaseProgram() {}
void clCreateKernel() {}
void clSetKernelArg() {}
void clEnqueueNDRangeKernel() {}
void clGetEventInfo() {}
void clReleaseEvent() {}
void clFlush() {}
void clFinish() {}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace tanglewood::opencl
