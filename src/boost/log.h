#pragma once

#include <string>

#include "runtime/fail.h"
#include "tanglewood/boost/log.h"

namespace tanglewood::boost {

using gbdt::LogLevel;

/// Each thread has its own verbosity, which lasts until a later `verbosity` parameter changes it.
void set_verbosity(int verbosity);

void log_message(LogLevel level, const std::string& message);

/// Call these on the user's thread, not from a thread of the pool.
template <class... Parts>
void warn(const Parts&... parts) {
  log_message(LogLevel::warning, concat(parts...));
}

template <class... Parts>
void log_info(const Parts&... parts) {
  log_message(LogLevel::info, concat(parts...));
}

}  // namespace tanglewood::boost
