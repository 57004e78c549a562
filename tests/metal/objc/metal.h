// A strict stand-in for Metal and Foundation, on the emulator. Its types, constants and rules are
// Apple's, and are written out here a second time so that it shares no mistake with the host's
// table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "emulator/program.h"
#include "objc/runtime.h"

namespace tanglewood::stand_in {

/// The Mac that is imitated. Tests change it to see how the host copes.
struct Machine {
  std::string model = "Metal emulator";
  std::int64_t newest_family = 1007;
  bool lists_devices = true;
  bool has_default_device = false;
  /// As the registry has it. A virtual machine has no such entry.
  std::optional<std::int64_t> cores = 8;
  bool wraps_host_memory = true;
  std::uint64_t warp_width = 32;
  std::uint64_t max_threads = 1024;
  std::uint64_t max_buffer_bytes = std::uint64_t{4} << 30;
  std::uint64_t memory_bytes = std::uint64_t{8} << 30;
  std::optional<std::string> compiler_error;
  /// The MTLCommandBufferError that the next command buffer ends with.
  std::optional<std::int64_t> next_failure;

  std::uint64_t allocated_bytes = 0;
  std::uint64_t buffers_made = 0;
  std::uint64_t registry_entries = 0;
  std::uint64_t compilations = 0;
  std::uint64_t commits = 0;
  std::uint64_t dispatches = 0;
};
Machine& machine();

/// Metal is told only where a buffer's bytes begin. These, by index, narrow the thread's
/// dispatches to where they end.
extern "C" std::vector<std::size_t>* known_lengths();

struct NSString : Object {
  explicit NSString(std::string value) : text(std::move(value)) {}
  std::string text;
};

struct NSError : Object {
  NSError(std::int64_t number, std::string words) : code(number), text(std::move(words)) {}
  std::int64_t code;
  std::string text;
};

struct MTLBuffer : Object {
  explicit MTLBuffer(std::size_t bytes);
  MTLBuffer(std::byte* pages, std::size_t bytes) : data(pages), length(bytes), owns_data(false) {}
  MTLBuffer(const MTLBuffer&) = delete;
  MTLBuffer& operator=(const MTLBuffer&) = delete;
  ~MTLBuffer() override;
  std::byte* data;
  std::size_t length;
  bool owns_data = true;
  std::optional<std::uint64_t> device;  // that made it
};

struct MTLComputePipelineState : Object {
  explicit MTLComputePipelineState(const emulator::Program& compiled) : program(compiled) {}
  const emulator::Program& program;
};

/// Defined with the command buffers.
Id new_command_queue(std::uint64_t device);

}  // namespace tanglewood::stand_in
