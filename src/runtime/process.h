#pragma once

#include <optional>
#include <string>

namespace tanglewood {

/// How many times `fork` has separated this process from the one that loaded the library.
unsigned fork_generation();

/// Remembers the process in which a GPU was first used: no driver survives `fork`.
class ForkGuard {
 public:
  /// Throws DeviceUnavailable, naming `backend`, in a child of that process.
  void check(const char* backend) const;
  [[nodiscard]] bool forked() const { return generation_ != fork_generation(); }

 private:
  unsigned generation_ = fork_generation();
};

/// The value of an environment variable, unless it is unset or empty.
std::optional<std::string> environment(const char* name);

}  // namespace tanglewood
