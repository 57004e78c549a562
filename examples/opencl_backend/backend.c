// A whole tanglewood backend: it runs the kernels' SPIR-V on the first device of the first OpenCL
// platform. A queue is a cl_command_queue, and a handle is an address in shared virtual memory.
#define CL_TARGET_OPENCL_VERSION 210
#include <CL/cl.h>
#include <stdio.h>
#include <tanglewood/plugin.h>

static cl_device_id device;
static cl_context context;

static tw_error failure(cl_int status, const char* call) {
  static _Thread_local char message[200];
  snprintf(message, sizeof message, "%s gave OpenCL error %d", call, status);
  return status == CL_SUCCESS ? NULL : message;
}

#define TRY(call)                                            \
  do {                                                       \
    const cl_int status = (call);                            \
    if (status != CL_SUCCESS) return failure(status, #call); \
  } while (0)
#define ASK(what, answer) TRY(clGetDeviceInfo(device, what, sizeof(answer), &(answer), NULL))

static void* address(tw_buffer buffer) {
  return buffer.bytes == 0 ? NULL : (char*)buffer.handle + buffer.offset;
}

static tw_error list_devices(const tw_device** list, uint32_t* count) {
  static char model[256];
  static tw_device found = {.model = model};
  cl_platform_id platform = NULL;
  if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS) return "install an OpenCL driver";
  TRY(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));

  size_t group_size = 0;
  cl_device_fp_config doubles = 0;
  ASK(CL_DEVICE_NAME, model);
  ASK(CL_DEVICE_GLOBAL_MEM_SIZE, found.memory_bytes);
  ASK(CL_DEVICE_MAX_MEM_ALLOC_SIZE, found.max_buffer_bytes);
  ASK(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, found.cache_bytes);
  ASK(CL_DEVICE_LOCAL_MEM_SIZE, found.local_bytes);
  ASK(CL_DEVICE_MAX_COMPUTE_UNITS, found.compute_units);
  ASK(CL_DEVICE_MAX_WORK_GROUP_SIZE, group_size);
  ASK(CL_DEVICE_DOUBLE_FP_CONFIG, doubles);
  found.max_group_size = (uint32_t)group_size;
  found.has_f64 = doubles != 0;
  *list = &found;
  *count = 1;
  return NULL;
}

static tw_error open_queue(uint32_t index, void** queue) {
  cl_int status = CL_SUCCESS;
  context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  if (context != NULL) *queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
  return failure(status, "making a queue");
}

static tw_error allocate(void* queue, size_t bytes, void** handle) {
  *handle = clSVMAlloc(context, CL_MEM_READ_WRITE, bytes, 64);
  return NULL;
}

static void release(void* queue, void* handle) { clSVMFree(context, handle); }

static tw_error write_buffer(void* queue, tw_buffer to, const void* from) {
  TRY(clEnqueueSVMMemcpy(queue, CL_TRUE, address(to), from, to.bytes, 0, NULL, NULL));
  return NULL;
}

static tw_error read_buffer(void* queue, tw_buffer from, void* to) {
  TRY(clEnqueueSVMMemcpy(queue, CL_TRUE, to, address(from), from.bytes, 0, NULL, NULL));
  return NULL;
}

static tw_error compile(void* queue, const tw_kernel* kernel, void** made) {
  cl_int created = CL_SUCCESS;
  cl_program program = clCreateProgramWithIL(context, kernel->spirv, kernel->spirv_bytes, &created);
  if (program == NULL) return failure(created, "clCreateProgramWithIL");
  TRY(clBuildProgram(program, 1, &device, "", NULL, NULL));
  *made = clCreateKernel(program, kernel->name, &created);
  return failure(created, "clCreateKernel");
}

static tw_error launch_kernel(void* queue, const tw_launch* launch) {
  TRY(clSetKernelArg(launch->program, 0, launch->params_bytes, launch->params));
  for (uint32_t i = 0; i < launch->buffer_count; ++i) {
    TRY(clSetKernelArgSVMPointer(launch->program, i + 1, address(launch->buffers[i])));
  }
  const size_t group = launch->group_size;
  const size_t threads = group * launch->groups;
  TRY(clEnqueueNDRangeKernel(queue, launch->program, 1, NULL, &threads, &group, 0, NULL, NULL));
  return NULL;
}

static tw_error wait_for_queue(void* queue) { return failure(clFinish(queue), "clFinish"); }

const tw_plugin* tanglewood_plugin(void) {
  static const tw_plugin plugin = {
      .abi = TANGLEWOOD_PLUGIN_ABI,
      .name = "opencl",
      .device_type = "opencl",
      .wants_spirv = true,
      .devices = list_devices,
      .open = open_queue,
      .allocate = allocate,
      .release = release,
      .write = write_buffer,
      .read = read_buffer,
      .compile = compile,
      .launch = launch_kernel,
      .wait = wait_for_queue,
  };
  return &plugin;
}
