#include "boost/log.h"

#include <atomic>
#include <iostream>

namespace tanglewood::boost {
namespace {

void write_to_standard_error(LogLevel /*level*/, const std::string& message) {
  std::cerr << message << '\n';
}

std::atomic<LogSink> current_sink = write_to_standard_error;
thread_local int current_verbosity = 1;

}  // namespace

void set_log_sink(LogSink sink) { current_sink = sink; }
void set_verbosity(int verbosity) { current_verbosity = verbosity; }
int verbosity() { return current_verbosity; }

void log_message(LogLevel level, const std::string& message) {
  if (level == LogLevel::alert || current_verbosity >= int(level))
    current_sink.load()(level, message);
}

}  // namespace tanglewood::boost
