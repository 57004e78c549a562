// The part of OpenCL that we call, declared here so that building needs no headers of its own.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tanglewood::opencl {

using Status = std::int32_t;
using Count = std::uint32_t;
using Flags = std::uint64_t;
using Platform = struct OpaquePlatform*;
using DeviceId = struct OpaqueDevice*;
using Context = struct OpaqueContext*;
using CommandQueue = struct OpaqueQueue*;
using Program = struct OpaqueProgram*;
using Function = struct OpaqueKernel*;
using Event = struct OpaqueEvent*;

// Our name, OpenCL's, and the value.
#define TW_OPENCL_CONSTANTS(X)                                         \
  X(cpu_type, CL_DEVICE_TYPE_CPU, 2)                                   \
  X(gpu_type, CL_DEVICE_TYPE_GPU, 4)                                   \
  X(vendor_id, CL_DEVICE_VENDOR_ID, 0x1001)                            \
  X(max_compute_units, CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002)            \
  X(max_group_size, CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004)             \
  X(max_buffer_bytes, CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010)            \
  X(float_config, CL_DEVICE_SINGLE_FP_CONFIG, 0x101B)                  \
  X(cache_bytes, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, 0x101E)              \
  X(memory_bytes, CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F)                   \
  X(local_bytes, CL_DEVICE_LOCAL_MEM_SIZE, 0x1023)                     \
  X(device_name, CL_DEVICE_NAME, 0x102B)                               \
  X(driver_version, CL_DRIVER_VERSION, 0x102D)                         \
  X(extensions, CL_DEVICE_EXTENSIONS, 0x1030)                          \
  X(double_config, CL_DEVICE_DOUBLE_FP_CONFIG, 0x1032)                 \
  X(shares_host_memory, CL_DEVICE_HOST_UNIFIED_MEMORY, 0x1035)         \
  X(sub_group_sizes, CL_DEVICE_SUB_GROUP_SIZES_INTEL, 0x4108)          \
  X(units_per_subslice, CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL, 0x4254) \
  X(rounds_correctly, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 1 << 7)     \
  X(binary_sizes, CL_PROGRAM_BINARY_SIZES, 0x1165)                     \
  X(binaries, CL_PROGRAM_BINARIES, 0x1166)                             \
  X(build_log, CL_PROGRAM_BUILD_LOG, 0x1183)                           \
  X(event_state, CL_EVENT_COMMAND_EXECUTION_STATUS, 0x11D3)            \
  X(complete, CL_COMPLETE, 0)

#define TW_CONSTANT(name, theirs, value) constexpr Count name = value;
TW_OPENCL_CONSTANTS(TW_CONSTANT)
#undef TW_CONSTANT

// The symbol, its result and its parameters.
#define TW_OPENCL_CALLS(X)                                                                         \
  X(clGetPlatformIDs, Status, Count, Platform*, Count*)                                            \
  X(clGetDeviceIDs, Status, Platform, Flags, Count, DeviceId*, Count*)                             \
  X(clGetDeviceInfo, Status, DeviceId, Count, std::size_t, void*, std::size_t*)                    \
  X(clGetExtensionFunctionAddressForPlatform, void*, Platform, const char*)                        \
  X(clCreateContext, Context, const std::intptr_t*, Count, const DeviceId*, void*, void*, Status*) \
  X(clCreateCommandQueueWithProperties, CommandQueue, Context, DeviceId, const Flags*, Status*)    \
  X(clCreateProgramWithIL, Program, Context, const void*, std::size_t, Status*)                    \
  X(clCreateProgramWithBinary, Program, Context, Count, const DeviceId*, const std::size_t*,       \
    const char**, Status*, Status*)                                                                \
  X(clBuildProgram, Status, Program, Count, const DeviceId*, const char*, void*, void*)            \
  X(clGetProgramInfo, Status, Program, Count, std::size_t, void*, std::size_t*)                    \
  X(clGetProgramBuildInfo, Status, Program, DeviceId, Count, std::size_t, void*, std::size_t*)     \
  X(clReleaseProgram, Status, Program)                                                             \
  X(clCreateKernel, Function, Program, const char*, Status*)                                       \
  X(clSetKernelArg, Status, Function, Count, std::size_t, const void*)                             \
  X(clEnqueueNDRangeKernel, Status, CommandQueue, Function, Count, const std::size_t*,             \
    const std::size_t*, const std::size_t*, Count, const Event*, Event*)                           \
  X(clGetEventInfo, Status, Event, Count, std::size_t, void*, std::size_t*)                        \
  X(clReleaseEvent, Status, Event)                                                                 \
  X(clFlush, Status, CommandQueue)                                                                 \
  X(clFinish, Status, CommandQueue)

// Of cl_intel_unified_shared_memory. OpenCL's own shared memory would keep a copy on the host.
#define TW_OPENCL_USM_CALLS(X)                                                                  \
  X(clDeviceMemAllocINTEL, void*, Context, DeviceId, const Flags*, std::size_t, Count, Status*) \
  X(clMemFreeINTEL, Status, Context, void*)                                                     \
  X(clEnqueueMemcpyINTEL, Status, CommandQueue, Count, void*, const void*, std::size_t, Count,  \
    const Event*, Event*)                                                                       \
  X(clSetKernelArgMemPointerINTEL, Status, Function, Count, const void*)

#define TW_MEMBER(symbol, result, ...) result (*symbol)(__VA_ARGS__) = nullptr;
struct Api {
  TW_OPENCL_CALLS(TW_MEMBER)
};
/// Each platform has its own.
struct UsmApi {
  TW_OPENCL_USM_CALLS(TW_MEMBER)
};
#undef TW_MEMBER

}  // namespace tanglewood::opencl
