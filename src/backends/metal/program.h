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
void check_pipeline(const Kernel& kernel, std::size_t warp_width, std::size_t max_threads);

/// What every Apple silicon GPU offers. Where the number of `cores` is not known and so 0, it is
/// taken from a name such as "Apple M2 Pro".
Capabilities capabilities_of(std::string_view model, std::uint32_t cores);

/// Apple's frameworks may hang or abort in any child of `fork`, whatever its parent used of them.
void check_not_forked();

/// macOS ends GPU work that holds up the display, so a command buffer aims at no more than this.
constexpr double most_seconds = 0.1;
/// A command buffer with this much work is committed, since one more dispatch might pass the aim.
constexpr double seconds_to_commit = 0.4 * most_seconds;

/// A launch, cut by its estimated time into dispatches of at most half a command buffer.
class Slices {
 public:
  Slices(const Launch& launch, const Capabilities& device);

  /// Moves to the first slice, or to the next. False after the last.
  bool next();

  [[nodiscard]] std::uint32_t groups() const { return end_ - begin_; }
  [[nodiscard]] double seconds() const { return groups() * group_seconds_; }

  /// Buffer 0: the parameters, and then the slice's first group.
  [[nodiscard]] std::span<const std::int64_t> words() const { return words_; }

 private:
  const Launch& launch_;
  double group_seconds_;
  std::uint32_t most_groups_;
  std::size_t first_group_offset_;
  std::vector<std::int64_t> words_;
  std::uint32_t begin_ = 0;
  std::uint32_t end_ = 0;
};

}  // namespace tanglewood::metal
