// The emulator for ctypes. Each function returns null, or the text of an error.
#include <exception>
#include <string>

#include "emulator/dispatch.h"
#include "objc/metal.h"

namespace tanglewood::emulator {
namespace {

template <class Body>
const char* error_of(const Body& body) {
  thread_local std::string message;
  try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

}  // namespace

extern "C" const char* emulator_compile(const char* source, const Program** program) {
  return error_of([&] { *program = &compile(source); });
}

/// `spans` holds an address and a length for each of `count` buffers.
extern "C" const char* emulator_dispatch(const Program* program, const std::uint64_t* spans,
                                         std::uint64_t count, std::uint64_t groups,
                                         std::uint64_t group_size) {
  return error_of([&] {
    Bindings bindings;
    for (std::size_t i = 0; i < count; ++i) {
      bindings.at(i) = std::span(reinterpret_cast<std::byte*>(spans[2 * i]), spans[2 * i + 1]);
    }
    dispatch(*program, bindings, groups, group_size);
  });
}

/// The next command buffer to run ends with an internal error.
extern "C" const char* emulator_fail_next_commands() {
  return error_of([] { stand_in::machine().next_failure = 1; });
}

/// It must precede the first use of a device.
extern "C" const char* emulator_set_memory(std::uint64_t bytes, std::uint64_t max_buffer_bytes) {
  return error_of([=] {
    stand_in::machine().memory_bytes = bytes;
    stand_in::machine().max_buffer_bytes = max_buffer_bytes;
  });
}

}  // namespace tanglewood::emulator
