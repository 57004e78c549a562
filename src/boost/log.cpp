#include "boost/log.h"

#include <atomic>
#include <iostream>

#include "boost/held_log.h"

namespace tanglewood::boost {
namespace {

void write_to_standard_error(LogLevel /*level*/, const std::string& message) {
  std::cerr << message << '\n';
}

std::atomic<gbdt::LogSink> current_sink = write_to_standard_error;
thread_local int current_verbosity = 1;
thread_local LogLines* held_lines = nullptr;

}  // namespace

void set_verbosity(int verbosity) { current_verbosity = verbosity; }

void log_message(LogLevel level, const std::string& message) {
  const bool is_hidden = (level == LogLevel::warning && current_verbosity < 0) ||
                         (level == LogLevel::info && current_verbosity < 1);
  if (is_hidden) return;
  if (held_lines == nullptr) return current_sink.load()(level, message);
  held_lines->emplace_back(level, message);
}

HeldLog::HeldLog(LogLines* lines) : before_(std::exchange(held_lines, lines)) {}

HeldLog::~HeldLog() { held_lines = before_; }

}  // namespace tanglewood::boost

namespace tanglewood::gbdt {

void set_log_sink(LogSink sink) {
  boost::current_sink = sink != nullptr ? sink : boost::write_to_standard_error;
}

int verbosity() { return boost::current_verbosity; }

}  // namespace tanglewood::gbdt
