// What the graph API needs to know of a device to share memory with its caller.
#pragma once

#include <string>
#include <string_view>

#include "runtime/queue.h"

namespace tanglewood::detail {

/// As users write it, such as "xpu:1".
std::string device_name(const Queue& queue);

/// Throws, naming `what`, unless the device's buffers are addresses. Metal's are objects, and a
/// plug-in's may be anything.
void expect_addresses(const Queue& queue, std::string_view what);

/// Throws if the device is known not to reach this memory. Only CUDA can tell.
void expect_reachable(const Queue& queue, const void* data, std::size_t bytes);

bool overlap(const Queue& queue, Buffer a, Buffer b);

}  // namespace tanglewood::detail
