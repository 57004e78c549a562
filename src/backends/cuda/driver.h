// The part of CUDA's driver API that we call, declared here so that building needs no toolkit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tanglewood::cuda {

using Status = int;
using Address = std::uintptr_t;
using Context = struct OpaqueContext*;
using Event = struct OpaqueEvent*;
using Function = struct OpaqueFunction*;
using Graph = struct OpaqueGraph*;
using GraphNode = struct OpaqueGraphNode*;
using ExecutableGraph = struct OpaqueExecutableGraph*;
using Module = struct OpaqueModule*;
using Stream = struct OpaqueStream*;

enum class Attribute : int {
  default_local_bytes = 8,
  multiprocessors = 16,
  l2_bytes = 38,
  capability_major = 75,
  capability_minor = 76,
  unit_local_bytes = 81,
  max_local_bytes = 97,
};

/// CUDA_KERNEL_NODE_PARAMS_v1.
struct KernelNode {
  Function function;
  std::array<unsigned, 3> groups;
  std::array<unsigned, 3> threads;
  unsigned local_bytes;
  void** arguments;
  void** extra;
};

/// CUgraphEdgeData. With these values, a kernel may start once the one before it says so.
struct ProgrammaticEdge {
  unsigned char from_port = 1;
  unsigned char to_port = 0;
  unsigned char type = 1;
  std::array<unsigned char, 5> reserved{};
};

constexpr int dynamic_local_bytes_attribute = 8;
constexpr unsigned non_blocking_stream = 1;
constexpr unsigned untimed_event = 2;

// Our name, the driver's symbol, and its parameters.
#define TW_CUDA_CALLS(X)                                                                          \
  X(init, cuInit, unsigned)                                                                       \
  X(version, cuDriverGetVersion, int*)                                                            \
  X(describe_error, cuGetErrorString, Status, const char**)                                       \
  X(count_devices, cuDeviceGetCount, int*)                                                        \
  X(get_device, cuDeviceGet, int*, int)                                                           \
  X(device_name, cuDeviceGetName, char*, int, int)                                                \
  X(device_memory, cuDeviceTotalMem_v2, std::size_t*, int)                                        \
  X(device_attribute, cuDeviceGetAttribute, int*, Attribute, int)                                 \
  X(retain_context, cuDevicePrimaryCtxRetain, Context*, int)                                      \
  X(current_context, cuCtxGetCurrent, Context*)                                                   \
  X(set_context, cuCtxSetCurrent, Context)                                                        \
  X(allocate, cuMemAlloc_v2, Address*, std::size_t)                                               \
  X(release, cuMemFree_v2, Address)                                                               \
  X(allocate_pinned, cuMemAllocHost_v2, void**, std::size_t)                                      \
  X(release_pinned, cuMemFreeHost, void*)                                                         \
  X(copy_to_device, cuMemcpyHtoDAsync_v2, Address, const void*, std::size_t, Stream)              \
  X(copy_to_host, cuMemcpyDtoHAsync_v2, void*, Address, std::size_t, Stream)                      \
  X(create_stream, cuStreamCreate, Stream*, unsigned)                                             \
  X(destroy_stream, cuStreamDestroy_v2, Stream)                                                   \
  X(wait_for_stream, cuStreamSynchronize, Stream)                                                 \
  X(wait_for_context, cuCtxSynchronize, void)                                                     \
  X(create_event, cuEventCreate, Event*, unsigned)                                                \
  X(record_event, cuEventRecord, Event, Stream)                                                   \
  X(wait_for_event, cuEventSynchronize, Event)                                                    \
  X(load_module, cuModuleLoadData, Module*, const void*)                                          \
  X(get_function, cuModuleGetFunction, Function*, Module, const char*)                            \
  X(set_function_attribute, cuFuncSetAttribute, Function, int, int)                               \
  X(create_graph, cuGraphCreate, Graph*, unsigned)                                                \
  X(add_kernel_node, cuGraphAddKernelNode, GraphNode*, Graph, const GraphNode*, std::size_t,      \
    const KernelNode*)                                                                            \
  X(instantiate_graph, cuGraphInstantiateWithFlags, ExecutableGraph*, Graph, unsigned long long)  \
  X(destroy_graph, cuGraphDestroy, Graph)                                                         \
  X(launch_graph, cuGraphLaunch, ExecutableGraph, Stream)                                         \
  X(destroy_executable_graph, cuGraphExecDestroy, ExecutableGraph)                                \
  X(launch, cuLaunchKernel, Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, Stream, void**, void**)

struct Driver {
#define TW_MEMBER(name, symbol, ...) Status (*name)(__VA_ARGS__);
  TW_CUDA_CALLS(TW_MEMBER)
#undef TW_MEMBER
  /// cuGraphAddDependencies_v2. It is null before CUDA 12.3.
  Status (*add_edges)(Graph, const GraphNode*, const GraphNode*, const ProgrammaticEdge*,
                      std::size_t);
};

/// Opens the driver on first use. Throws DeviceUnavailable if there is none, or after `fork`.
const Driver& driver();

/// The newest major version of CUDA that the driver serves.
int driver_major();

/// Whether the driver has found a GPU in this process, even if it was then refused.
bool driver_has_started();

/// Whether the driver was opened by a process that this one was forked from.
bool driver_is_inherited();

/// Throws unless `status` is success. `doing` completes "CUDA failed to".
void check(Status status, const char* doing);

}  // namespace tanglewood::cuda
