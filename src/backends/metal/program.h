// What the two ways to Metal share: our own host, and torch's `mps` stream.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/kernel.h"

namespace tanglewood::metal {

/// The variant as a whole program in the Metal Shading Language.
std::string source(const Kernel& kernel);

/// Throws unless the compiled variant can run as it was written.
void check_pipeline(const Kernel& kernel, std::size_t wave_width, std::size_t max_threads);

/// For a GPU with a name such as "Apple M2 Pro".
Capabilities capabilities_of(std::string_view model);

/// Apple's frameworks may hang or abort in any child of `fork`, whatever its parent used of them.
void check_not_forked();

/// A launch, cut into dispatches. macOS ends GPU work that holds up the display, and Metal counts
/// the threads of a dispatch in 32 bits.
class Slices {
 public:
  static constexpr std::uint32_t max_threads = 1U << 24;

  explicit Slices(const Launch& launch);

  /// Moves to the first slice, or to the next. False after the last.
  bool next();

  [[nodiscard]] std::uint32_t groups() const { return end_ - begin_; }

  /// Buffer 0: the parameters, and then the slice's first group.
  [[nodiscard]] std::span<const std::int64_t> words() const { return words_; }

 private:
  const Launch& launch_;
  std::size_t first_group_offset_;
  std::vector<std::int64_t> words_;
  std::uint32_t begin_ = 0;
  std::uint32_t end_ = 0;
};

}  // namespace tanglewood::metal
