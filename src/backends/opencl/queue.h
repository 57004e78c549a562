#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "backends/opencl/devices.h"

namespace tanglewood::opencl {

/// A device's context and its one queue, which last as long as the process. The calls are those of
/// tanglewood/plugin.h, but throw. A handle is a USM address.
class DeviceQueue {
 public:
  explicit DeviceQueue(const IntelDevice& device);

  void* allocate(std::size_t bytes);
  void release(void* handle);
  void write(tw_buffer to, const void* from);
  void read(tw_buffer from, void* to);
  Function compile(const tw_kernel& kernel);
  void launch(const tw_launch& launch);
  void wait();

 private:
  using OwnedProgram = std::unique_ptr<OpaqueProgram, Status (*)(Program)>;

  /// A copy to the device that may not have run yet.
  struct StagedWrite {
    std::vector<std::byte> bytes;
    Event done;
  };

  void drop_finished_writes();
  OwnedProgram from_spirv(const tw_kernel& kernel);
  /// Null if the driver refuses it.
  OwnedProgram from_binary(const std::string& binary);
  Status build(Program program);
  std::string binary_of(Program program);

  const IntelDevice& device_;
  const Api& api_ = device_.api;
  Context context_ = nullptr;
  CommandQueue queue_ = nullptr;
  std::deque<StagedWrite> staged_;
  std::size_t staged_bytes_ = 0;
  std::size_t launches_ = 0;
};

}  // namespace tanglewood::opencl
