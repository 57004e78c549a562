#pragma once

#include <cstdint>
#include <string>

#include "runtime/fail.h"

namespace tanglewood::boost {

/// A message is shown if the verbosity is at least its level. An alert is always shown.
enum class LogLevel : std::uint8_t { warning = 0, info = 1, alert };

using LogSink = void (*)(LogLevel level, const std::string& message);

/// Replaces the sink, which at first writes to standard error.
void set_log_sink(LogSink sink);

/// Each thread has its own verbosity, which lasts until a later `verbosity` parameter changes it.
void set_verbosity(int verbosity);
int verbosity();

void log_message(LogLevel level, const std::string& message);

/// Call these on the user's thread, not from a worker.
template <class... Parts>
void warn(const Parts&... parts) {
  log_message(LogLevel::warning, concat(parts...));
}

template <class... Parts>
void inform(const Parts&... parts) {
  log_message(LogLevel::info, concat(parts...));
}

}  // namespace tanglewood::boost
