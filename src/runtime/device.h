#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>

namespace tanglewood {

/// What a device can do. Ops choose variants by these, never by the device's name. The defaults are
/// the portable limits, which every device meets and for which every op has a variant.
struct Capabilities {
  std::uint32_t max_group_size = 256;
  std::size_t local_bytes = std::size_t{32} << 10;
  bool has_f64 = false;

  /// Launches run their CPU loops, at once, and a handle is a host address.
  bool runs_cpu_loops = false;
  /// Programs are made from their text, so a kernel can be specialised.
  bool compiles_at_run_time = false;
  /// How many groups of the largest size run side by side: a guide to the size of a grid.
  std::uint32_t compute_units = 8;
  /// The local memory that the groups on one compute unit divide among them.
  std::size_t unit_local_bytes = std::size_t{64} << 10;
  std::size_t cache_bytes = std::size_t{4} << 20;
  std::size_t max_buffer_bytes = std::numeric_limits<std::size_t>::max();
};

struct Device {
  std::string backend;  // as counters() names it
  int index = 0;
  std::string model;
  std::size_t memory_bytes = 0;
  Capabilities capabilities;
  /// How a user can raise `max_buffer_bytes`, if at all.
  std::string larger_buffers{};
};

}  // namespace tanglewood
