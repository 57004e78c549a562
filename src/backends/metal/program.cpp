#include "backends/metal/program.h"

#include <algorithm>
#include <cstring>

#include "kernel/dialect.kernel.h"
#include "runtime/embedded.h"
#include "runtime/process.h"

namespace tanglewood::metal {

std::string source(const Kernel& kernel) {
  std::string text = embedded_text("backends/metal/prelude.kernel.h") + kernel.text();
  // torch passes only ASCII to the compiler, and only comments hold anything else.
  std::ranges::replace_if(text, [](unsigned char byte) { return byte > 127; }, '?');
  return text;
}

void check_pipeline(const Kernel& kernel, std::size_t wave_width, std::size_t max_threads) {
  if (wave_width != wave_size) {
    fail<DeviceUnavailable>("this GPU runs ", kernel.name(), " in waves of ", wave_width,
                            " threads; tanglewood needs the ", u32{wave_size}, " of Apple silicon");
  }
  if (max_threads < kernel.group_size) {
    fail("this GPU runs ", kernel.name(), " in groups of at most ", max_threads, " threads, not ",
         kernel.group_size);
  }
}

Capabilities capabilities_of(std::string_view model) {
  // Metal does not report its cores, so these are the most that each tier of chip has had.
  const u32 cores = model.ends_with("Ultra") ? 80
                    : model.ends_with("Max") ? 40
                    : model.ends_with("Pro") ? 20
                                             : 10;
  return {.compute_units = cores};
}

void check_not_forked() {
  if (fork_generation() != 0) {
    fail<DeviceUnavailable>("Metal cannot be used in a forked process; ",
                            "start workers with the 'spawn' method");
  }
}

Slices::Slices(const Launch& launch)
    : launch_(launch), first_group_offset_(divide_up(launch.params.size(), sizeof(u32)) * 4) {
  // Padded for the widest alignment that parameters can have.
  words_.resize(divide_up<std::size_t>(first_group_offset_ + sizeof(u32), 16) * 2);
  std::memcpy(words_.data(), launch.params.data(), launch.params.size());
}

bool Slices::next() {
  begin_ = end_;
  end_ += std::min(launch_.groups - begin_, max_threads / launch_.kernel.group_size);
  std::memcpy(reinterpret_cast<std::byte*>(words_.data()) + first_group_offset_, &begin_,
              sizeof begin_);
  return begin_ != end_;
}

}  // namespace tanglewood::metal
