#pragma once

#include <stdexcept>

#include "tanglewood/export.h"

namespace tanglewood {

// Every exception is visible, even to code built with -fvisibility=hidden: libc++ would take a
// hidden copy for another type, and its `catch` would miss.

/// The base of everything tanglewood throws. The message names the cause.
class TANGLEWOOD_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A device cannot be used. The message says why, and what to install.
class TANGLEWOOD_API DeviceUnavailable : public Error {
 public:
  using Error::Error;
};

/// A device refused an allocation. The message gives its size.
class TANGLEWOOD_API OutOfMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace tanglewood
