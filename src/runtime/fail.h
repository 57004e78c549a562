#pragma once

#include <sstream>
#include <string>

#include "tanglewood/error.h"

namespace tanglewood {

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return std::move(text).str();
}

template <class Kind = Error, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Kind(concat(parts...));
}

}  // namespace tanglewood
