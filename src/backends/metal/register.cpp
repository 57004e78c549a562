#include "backends/metal/host/backend.h"

namespace tanglewood::metal {
namespace {

[[maybe_unused]] const Backend& registered = register_backend(std::make_unique<MetalBackend>());

}  // namespace
}  // namespace tanglewood::metal
