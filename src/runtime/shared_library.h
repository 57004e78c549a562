#pragma once

#include <dlfcn.h>

#include <string>

#include "runtime/fail.h"

namespace tanglewood {

/// A library opened at run time, and left open for the life of the process.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& path, int flags = RTLD_NOW | RTLD_LOCAL)
      : path_(path), handle_(dlopen(path.c_str(), flags)) {
    if (handle_ == nullptr) {
      const char* reason = dlerror();
      error_ = reason != nullptr ? reason : path + " is not loaded";
    }
  }

  explicit operator bool() const { return handle_ != nullptr; }

  /// Why it could not be opened.
  [[nodiscard]] const std::string& error() const { return error_; }

  template <class Function>
  Function* find(const char* name) const {
    void* symbol = dlsym(handle_, name);
    if (symbol == nullptr) fail<DeviceUnavailable>(path_, " lacks ", name, ": it is too old");
    return reinterpret_cast<Function*>(symbol);
  }

 private:
  std::string path_;
  void* handle_;
  std::string error_;
};

}  // namespace tanglewood
