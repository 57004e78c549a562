// The compiler puts a call to one of the hooks at the end of this file before each load and store.
#include "emulator/memory.h"

#include <algorithm>
#include <cstring>

#include "emulator/fibre.h"
#include "emulator/scheduler.h"
#include "runtime/fail.h"

namespace tanglewood::emulator::memory {
namespace {

using emulator_abi::buffer_slots;
using emulator_abi::lanes;

/// A thread that makes this many accesses without meeting another is spinning, or would run for so
/// long that macOS would end it.
constexpr std::uint32_t accesses_per_turn = 1U << 26;

struct Region {
  std::uintptr_t begin = 0;
  std::size_t bytes = 0;
  bool writable = false;

  [[nodiscard]] bool allows(std::uintptr_t at, std::size_t count, bool writes) const {
    return at - begin < bytes && count <= bytes - (at - begin) && (writable || !writes);
  }
};

/// An access to local memory. Time advances at each barrier.
struct Stamp {
  std::uint64_t time : 52;
  std::uint64_t thread : 11;
  std::uint64_t atomic : 1;
  bool operator==(const Stamp&) const = default;
};

/// The accesses to one byte that a later one could race with.
struct History {
  Stamp write;
  Stamp read;
  bool operator==(const History&) const = default;
};

struct Access {
  bool reads;
  bool writes;
  bool atomic = false;
  bool aggregate = false;  // may include padding, which nothing initialises
};

std::array<Region, buffer_slots + 2> regions;  // the buffers, the stacks and the program's image
std::array<std::uint8_t, 1024> region_last_used_at;  // by a hash of the instruction's address

alignas(64) std::array<std::byte, max_local_bytes> local;
std::array<History, max_local_bytes> history;
std::size_t local_bytes;

std::uint64_t now = 0;
std::uint64_t group_started;
std::uint64_t group_ordered;
std::array<std::uint64_t, max_fibres / lanes> warp_ordered;
std::uint32_t running;
std::uint32_t accesses_left;

std::uintptr_t address(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

bool happened_before(Stamp earlier) {
  return earlier.time < group_ordered || earlier.thread == running ||
         (earlier.thread / lanes == running / lanes &&
          earlier.time < warp_ordered[running / lanes]);
}

[[noreturn, gnu::cold, gnu::noinline]] void trap_local(const void* site, std::size_t offset,
                                                       const char* fault, const Stamp* other) {
  trap(site, concat(fault, " at byte ", offset, " of local memory",
                    other != nullptr ? concat(" with thread ", std::uint64_t{other->thread},
                                              ": a barrier is missing")
                                     : ""));
}

/// Threads may write the same byte between barriers, as they do to raise a flag. If their values
/// differ, the random order shows it.
[[gnu::noinline]] void check_local(std::size_t offset, std::size_t count, Access access,
                                   const void* site) {
  if (count > local_bytes - offset) trap_local(site, offset, "out-of-bounds access", nullptr);
  const Stamp stamp{now, running, access.atomic};
  const auto races = [&](Stamp other) {
    return !happened_before(other) && !(access.atomic && other.atomic);
  };
  bool any_initialised = false;
  for (std::size_t i = offset, end = offset + count; i < end;) {
    const History before = history[i];
    History after = before;
    const bool initialised = before.write.time >= group_started;
    any_initialised |= initialised;
    if (access.reads) {
      if (!initialised && !access.aggregate) trap_local(site, i, "uninitialised read", nullptr);
      if (races(before.write)) trap_local(site, i, "read races", &before.write);
      if (happened_before(before.read)) after.read = stamp;
    }
    if (access.writes) {
      if (races(before.read)) trap_local(site, i, "write races", &before.read);
      // An update must not hide the plain store that it follows.
      if (!access.reads || happened_before(before.write)) after.write = stamp;
    }
    while (i < end && history[i] == before) history[i++] = after;
  }
  if (access.reads && !any_initialised) trap_local(site, offset, "uninitialised read", nullptr);
}

[[noreturn, gnu::cold]] void trap_outside(std::uintptr_t at, std::size_t count, bool writes,
                                          const void* site) {
  const auto distance = [at](const Region& region) {
    return at < region.begin ? region.begin - at : at - std::min(at, region.begin + region.bytes);
  };
  const auto* nearest =
      std::ranges::min_element(regions.begin(), regions.begin() + buffer_slots, {}, distance);
  const Region own{address(local.data()), local_bytes};
  const bool is_local = distance(own) < distance(*nearest);
  const Region& region = is_local ? own : *nearest;
  trap(site, concat(region.allows(at, count, false) ? "forbidden " : "out-of-bounds ",
                    writes ? "write" : "read", " of ", count, " bytes at byte ",
                    std::intptr_t(at - region.begin), " of ",
                    is_local ? "local memory" : concat("buffer ", nearest - regions.begin()),
                    ", which has ", region.bytes));
}

[[gnu::noinline]] std::uint8_t find_region(std::uintptr_t at, std::size_t count, bool writes,
                                           const void* site) {
  if (accesses_left == 0) trap(site, "it runs for too long, or waits for another thread");
  for (std::size_t i = 0; i < regions.size(); ++i) {
    if (regions[i].allows(at, count, writes)) return std::uint8_t(i);
  }
  trap_outside(at, count, writes, site);
}

[[gnu::always_inline]] inline void check(const void* pointer, std::size_t count, Access access,
                                         const void* site) {
  const std::uintptr_t at = address(pointer);
  const bool in_time = --accesses_left != 0;
  if (const std::size_t offset = at - address(local.data()); offset < local_bytes && in_time) {
    return check_local(offset, count, access, site);
  }
  std::uint8_t& last = region_last_used_at[address(site) / 4 % region_last_used_at.size()];
  if (!regions[last].allows(at, count, access.writes) || !in_time) {
    last = find_region(at, count, access.writes, site);
  }
}

}  // namespace

void start_launch(const Program& program, const Bindings& bindings) {
  for (std::size_t i = 0; i < buffer_slots; ++i) {
    const auto bytes = program.slots[i].used ? *bindings[i] : std::span<std::byte>();
    regions[i] = {address(bytes.data()), bytes.size(), program.slots[i].written};
  }
  regions[buffer_slots] = {address(fibre_stacks().begin), fibre_stacks().bytes, true};
  regions[buffer_slots + 1] = {address(program.image_begin),
                               std::size_t(program.image_end - program.image_begin), false};
  local_bytes = program.local_bytes;
}

void start_group() { group_started = group_ordered = ++now; }

void start_turn(std::uint32_t thread) {
  running = thread;
  accesses_left = accesses_per_turn;
}

void order_group() { group_ordered = ++now; }
void order_warp(std::uint32_t warp) { warp_ordered[warp] = ++now; }

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the compiler's names
#define SITE __builtin_return_address(0)
#define HOOKS(kind, bytes)                                 \
  void __wrap___tsan_##kind##read##bytes(const void* at) { \
    check(at, bytes, {true, false}, SITE);                 \
  }                                                        \
  void __wrap___tsan_##kind##write##bytes(const void* at) { check(at, bytes, {false, true}, SITE); }
#define SIZED_HOOKS(bytes) HOOKS(, bytes) HOOKS(unaligned_, bytes)
#define UNDEFINED(name, fault) \
  void __ubsan_handle_##name() { trap(SITE, fault); }

extern "C" {

void* emulator_local_memory() { return local.data(); }

void emulator_atomic(const void* word, bool reads, bool writes) {
  check(word, sizeof(std::uint32_t), {reads, writes, true}, SITE);
}

// clang-format off
SIZED_HOOKS(1) SIZED_HOOKS(2) SIZED_HOOKS(4) SIZED_HOOKS(8) SIZED_HOOKS(16)
UNDEFINED(type_mismatch_minimal_abort, "misaligned access")
UNDEFINED(out_of_bounds_minimal_abort, "out-of-bounds index into an array")
UNDEFINED(divrem_overflow_minimal_abort, "integer division by zero")
UNDEFINED(shift_out_of_bounds_minimal_abort, "shift by the width of its type or more")
UNDEFINED(add_overflow_minimal_abort, "signed overflow")
UNDEFINED(sub_overflow_minimal_abort, "signed overflow")
UNDEFINED(mul_overflow_minimal_abort, "signed overflow")
UNDEFINED(negate_overflow_minimal_abort, "signed overflow")
UNDEFINED(missing_return_minimal, "a function ends without returning its value")

void __wrap___tsan_init() {}
// clang-format on

void* __wrap___tsan_memset(void* to, int value, std::size_t count) {
  if (count != 0) check(to, count, {false, true}, SITE);
  return std::memset(to, value, count);
}

void* __wrap___tsan_memmove(void* to, const void* from, std::size_t count) {
  if (count == 0) return to;
  check(from, count, {.reads = true, .writes = false, .aggregate = true}, SITE);
  check(to, count, {false, true}, SITE);
  return std::memmove(to, from, count);
}

[[gnu::alias("__wrap___tsan_memmove")]] void* __wrap___tsan_memcpy(void*, const void*, std::size_t);

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace tanglewood::emulator::memory
