#pragma once

#include <string>
#include <utility>
#include <vector>

#include "boost/log.h"

namespace tanglewood::boost {

using LogLines = std::vector<std::pair<LogLevel, std::string>>;

/// While one lives, this thread's messages go to `lines`, and not to the sink.
class HeldLog {
 public:
  explicit HeldLog(LogLines* lines);
  HeldLog(const HeldLog&) = delete;
  HeldLog& operator=(const HeldLog&) = delete;
  ~HeldLog();

 private:
  LogLines* before_;
};

}  // namespace tanglewood::boost
