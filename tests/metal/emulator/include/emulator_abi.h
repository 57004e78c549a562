// What a compiled Metal program and the emulator know of each other.
#pragma once

namespace emulator_abi {

enum : unsigned { buffer_slots = 31, lanes = 32 };

/// The built-in arguments of one thread, each under the name of its attribute.
struct Ids {
  unsigned threadgroup_position_in_grid;
  unsigned simdgroup_index_in_threadgroup;
  unsigned thread_index_in_simdgroup;
};

struct Slot {
  bool used;
  bool written;
  bool reference;  // to one item, which must be there
  unsigned long item_bytes;
  unsigned long alignment;
};

/// Each program exports one of these, as `emulator_entry`.
struct Entry {
  const char* name;
  void (*run)(void* const* buffers, const Ids* ids);
  unsigned max_threads;
  unsigned long local_bytes;
  const char* image_begin;  // the program's own constants lie between these
  const char* image_end;
  Slot slots[buffer_slots];
};

/// Bits of `mem_flags`.
enum : unsigned { fence_device = 1, fence_local = 2 };

// Lanes are together if they return to the same address, so the compiler must not merge calls.
#ifdef __clang__
#define EMULATOR_MEETING [[clang::nomerge]]
#else
#define EMULATOR_MEETING
#endif

extern "C" {
void* emulator_local_memory();
EMULATOR_MEETING void emulator_group_barrier(unsigned fences);
EMULATOR_MEETING void emulator_warp_barrier(unsigned fences);
EMULATOR_MEETING unsigned emulator_shuffle(unsigned value, unsigned lane);
EMULATOR_MEETING unsigned emulator_ballot(bool vote);
/// Checks an atomic access, which the caller then makes: only one thread runs at a time.
void emulator_atomic(const void* word, bool reads, bool writes);
}

}  // namespace emulator_abi
