#pragma once

#include <stdexcept>

namespace tanglewood {

/// The base of everything tanglewood throws. The message names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A device cannot be used. The message says why, and what to install.
class DeviceUnavailable : public Error {
 public:
  using Error::Error;
};

/// A device refused an allocation. The message gives its size.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace tanglewood
