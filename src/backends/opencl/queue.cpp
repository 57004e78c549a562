#include "backends/opencl/queue.h"

#include <string_view>

#include "runtime/fail.h"
#include "runtime/kernel_cache.h"

namespace tanglewood::opencl {
namespace {

// A small copy is staged, so that it need not wait. For a large one the wait costs less.
constexpr std::size_t largest_staged = std::size_t{4} << 20;
constexpr std::size_t most_staged = std::size_t{64} << 20;
// Intel's driver for Windows holds launches back until a flush or a wait.
constexpr std::size_t launches_per_flush = 16;

void* address(tw_buffer buffer) {
  return buffer.bytes == 0 ? nullptr : static_cast<std::byte*>(buffer.handle) + buffer.offset;
}

}  // namespace

DeviceQueue::DeviceQueue(const IntelDevice& device) : device_(device) {
  Status status = 0;
  context_ = api_.clCreateContext(nullptr, 1, &device.id, nullptr, nullptr, &status);
  check(status, "clCreateContext");
  queue_ = api_.clCreateCommandQueueWithProperties(context_, device.id, nullptr, &status);
  check(status, "clCreateCommandQueueWithProperties");
}

void* DeviceQueue::allocate(std::size_t bytes) {
  return device_.usm.clDeviceMemAllocINTEL(context_, device_.id, nullptr, bytes, 64, nullptr);
}

void DeviceQueue::release(void* handle) { device_.usm.clMemFreeINTEL(context_, handle); }

void DeviceQueue::drop_finished_writes() {
  while (!staged_.empty()) {
    Status state = 0;  // negative after a failure
    check(api_.clGetEventInfo(staged_.front().done, event_state, sizeof state, &state, nullptr),
          "clGetEventInfo");
    if (state > Status(complete)) return;
    api_.clReleaseEvent(staged_.front().done);
    staged_bytes_ -= staged_.front().bytes.size();
    staged_.pop_front();
  }
}

void DeviceQueue::write(tw_buffer to, const void* from) {
  const auto copy = [&](const void* source, Event* done) {
    check(device_.usm.clEnqueueMemcpyINTEL(queue_, /*blocking=*/Count(done == nullptr), address(to),
                                           source, to.bytes, 0, nullptr, done),
          "clEnqueueMemcpyINTEL");
  };
  drop_finished_writes();
  if (to.bytes > largest_staged || staged_bytes_ > most_staged) return copy(from, nullptr);
  const auto* bytes = static_cast<const std::byte*>(from);
  StagedWrite write{{bytes, bytes + to.bytes}, nullptr};
  copy(write.bytes.data(), &write.done);
  staged_.push_back(std::move(write));
  staged_bytes_ += to.bytes;
}

void DeviceQueue::read(tw_buffer from, void* to) {
  check(device_.usm.clEnqueueMemcpyINTEL(queue_, /*blocking=*/1, to, address(from), from.bytes, 0,
                                         nullptr, nullptr),
        "clEnqueueMemcpyINTEL");
}

Status DeviceQueue::build(Program program) {
  return api_.clBuildProgram(program, 1, &device_.id, device_.build_options.c_str(), nullptr,
                             nullptr);
}

DeviceQueue::OwnedProgram DeviceQueue::from_spirv(const tw_kernel& kernel) {
  Status status = 0;
  OwnedProgram program(
      api_.clCreateProgramWithIL(context_, kernel.spirv, kernel.spirv_bytes, &status),
      api_.clReleaseProgram);
  check(status, "clCreateProgramWithIL");
  status = build(program.get());
  if (status == 0) return program;
  std::size_t bytes = 0;
  api_.clGetProgramBuildInfo(program.get(), device_.id, build_log, 0, nullptr, &bytes);
  std::string log(bytes, '\0');
  api_.clGetProgramBuildInfo(program.get(), device_.id, build_log, bytes, log.data(), nullptr);
  fail("clBuildProgram gave OpenCL error ", status, ":\n", log.c_str());
}

DeviceQueue::OwnedProgram DeviceQueue::from_binary(const std::string& binary) {
  const std::size_t bytes = binary.size();
  const char* start = binary.data();
  OwnedProgram program(
      api_.clCreateProgramWithBinary(context_, 1, &device_.id, &bytes, &start, nullptr, nullptr),
      api_.clReleaseProgram);
  if (program && build(program.get()) != 0) program.reset();
  return program;
}

std::string DeviceQueue::binary_of(Program program) {
  std::size_t bytes = 0;
  check(api_.clGetProgramInfo(program, binary_sizes, sizeof bytes, &bytes, nullptr),
        "clGetProgramInfo");
  std::string binary(bytes, '\0');
  char* start = binary.data();
  check(api_.clGetProgramInfo(program, binaries, sizeof start, &start, nullptr),
        "clGetProgramInfo");
  return binary;
}

Function DeviceQueue::compile(const tw_kernel& kernel) {
  const std::string key =
      concat("opencl ", device_.model, ' ', device_.driver, ' ', device_.build_options, '\n',
             std::string_view(static_cast<const char*>(kernel.spirv), kernel.spirv_bytes));
  OwnedProgram program(nullptr, api_.clReleaseProgram);
  const std::string binary = cached_build(key, [&] {
    program = from_spirv(kernel);
    return binary_of(program.get());
  });
  if (!program) program = from_binary(binary);
  // GPUs of different generations may have one name, and share a cache.
  if (!program) program = from_spirv(kernel);
  Status status = 0;
  Function function = api_.clCreateKernel(program.get(), kernel.name, &status);
  check(status, "clCreateKernel");
  return function;
}

void DeviceQueue::launch(const tw_launch& launch) {
  const auto function = static_cast<Function>(launch.program);
  check(api_.clSetKernelArg(function, 0, launch.params_bytes, launch.params), "clSetKernelArg");
  for (Count i = 0; i < launch.buffer_count; ++i) {
    check(device_.usm.clSetKernelArgMemPointerINTEL(function, i + 1, address(launch.buffers[i])),
          "clSetKernelArgMemPointerINTEL");
  }
  const std::size_t group = launch.group_size;
  const std::size_t threads = group * launch.groups;
  check(api_.clEnqueueNDRangeKernel(queue_, function, 1, nullptr, &threads, &group, 0, nullptr,
                                    nullptr),
        "clEnqueueNDRangeKernel");
  if (++launches_ % launches_per_flush == 0) check(api_.clFlush(queue_), "clFlush");
}

void DeviceQueue::wait() { check(api_.clFinish(queue_), "clFinish"); }

}  // namespace tanglewood::opencl
