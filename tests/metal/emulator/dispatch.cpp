#include "emulator/dispatch.h"

#include <mutex>

#include "emulator/fibre.h"
#include "emulator/memory.h"
#include "emulator/scheduler.h"
#include "runtime/fail.h"

namespace tanglewood::emulator {
namespace {

bool overlap(std::span<std::byte> a, std::span<std::byte> b) {
  return !a.empty() && !b.empty() && a.data() < b.data() + b.size() &&
         b.data() < a.data() + a.size();
}

void check_limits(const Program& program, std::uint64_t groups, std::uint64_t group_size) {
  if (program.local_bytes > max_local_bytes) {
    fail(program.name, ": ", program.local_bytes, " bytes of local memory exceed the limit of ",
         max_local_bytes);
  }
  const std::uint64_t limit = std::min<std::uint64_t>(program.max_threads, max_fibres);
  if (group_size > limit) {
    fail(program.name, ": groups of ", group_size, " threads exceed the limit of ", limit);
  }
  if (group_size == 0 || group_size % emulator_abi::lanes != 0) {
    fail(program.name, ": groups of ", group_size, " threads are not whole warps");
  }
  if (groups == 0 || groups >> 32 != 0) fail(program.name, ": cannot run as ", groups, " groups");
}

void check_binding(const Program& program, const Bindings& bindings, std::size_t index) {
  const emulator_abi::Slot& slot = program.slots[index];
  if (!bindings[index]) fail(program.name, ": nothing is bound to buffer ", index);
  const std::span<std::byte> bytes = *bindings[index];
  if (slot.reference && bytes.size() < slot.item_bytes) {
    fail(program.name, ": buffer ", index, " has ", bytes.size(), " bytes of the ", slot.item_bytes,
         " that its argument needs");
  }
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % slot.alignment != 0) {
    fail(program.name, ": buffer ", index, " is not aligned to ", slot.alignment, " bytes");
  }
  for (std::size_t other = 0; other < index; ++other) {
    if (program.slots[other].used && (slot.written || program.slots[other].written) &&
        overlap(bytes, *bindings[other])) {
      fail(program.name, ": buffers ", other, " and ", index, " overlap, and one is written");
    }
  }
}

}  // namespace

void dispatch(const Program& program, const Bindings& bindings, std::uint64_t groups,
              std::uint64_t group_size) {
  check_limits(program, groups, group_size);
  std::array<void*, emulator_abi::buffer_slots> buffers{};
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (!program.slots[i].used) continue;
    check_binding(program, bindings, i);
    buffers[i] = bindings[i]->data();
  }
  // The hooks find their state in plain globals, which is what makes them quick.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  memory::start_launch(program, bindings);
  run_grid(program, buffers.data(), std::uint32_t(groups), std::uint32_t(group_size));
}

}  // namespace tanglewood::emulator
