// Where boosting's messages go.
#pragma once

#include <cstdint>
#include <string>

#include "tanglewood/export.h"

namespace tanglewood::gbdt {

enum class LogLevel : std::uint8_t {
  warning,  ///< Shown if the verbosity is at least 0.
  info,     ///< Shown if the verbosity is at least 1.
  alert,    ///< A warning that is always shown.
  report,   ///< Output that the caller asked for, such as a round's metrics. Always shown.
};

/// Gets each message that is shown, on the thread that called the library. What it throws reaches
/// that caller.
using LogSink = void (*)(LogLevel level, const std::string& message);

/// Replaces the process's sink. Null restores the first, which writes to standard error.
TANGLEWOOD_API void set_log_sink(LogSink sink);

/// This thread's verbosity: 1, or the last `verbosity` parameter that it parsed.
TANGLEWOOD_API int verbosity();

}  // namespace tanglewood::gbdt
