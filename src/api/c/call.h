// What every function of the C ABI needs: its status, its checked arguments and its results.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "runtime/fail.h"
#include "tanglewood/boost/parameters.h"
#include "tanglewood/lightgbm.h"

namespace tanglewood::c_api {

/// Makes the exception that is being handled this thread's last error.
void keep_error() noexcept;

/// Runs the body of a function, and returns its status.
int guarded(const auto& body) noexcept {
  try {
    body();
    return 0;
  } catch (...) {
    keep_error();
    return -1;
  }
}

template <class T>
T* not_null(T* pointer, const char* name) {
  if (pointer == nullptr) fail(name, " is null");
  return pointer;
}

inline std::size_t not_negative(std::int64_t count, const char* name) {
  if (count < 0) fail(name, " is negative: ", count);
  return std::size_t(count);
}

/// The caller's array, which may be null if it is empty.
template <class T>
std::span<T> array_at(T* first, std::size_t count, const char* name) {
  return {count == 0 ? first : not_null(first, name), count};
}

/// The settings in "name=value name=value", within the limit on threads.
gbdt::Settings settings_of(const char* parameters);

// These follow the two protocols that lightgbm.h describes.
void give_text(const std::string& text, std::int64_t buffer_len, std::int64_t* out_len,
               char* out_str);
void give_names(std::span<const std::string> names, int len, int* out_len, std::size_t buffer_len,
                std::size_t* out_buffer_len, char** out_strs);

}  // namespace tanglewood::c_api
