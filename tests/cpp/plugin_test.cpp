// What the library does around a plug-in, shown on one that only records its calls.
#include "backends/plugin/plugin.h"

#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include "kernel/fill.h"

namespace tanglewood {
namespace {

using Calls = std::vector<std::string>;

struct Record {
  Calls calls;
  std::map<void*, std::size_t> blocks;
  std::size_t free_bytes = 1 << 20;
  std::string text;
  void* last_queue = nullptr;
  tw_error wait_error = nullptr;
} record;

constexpr std::size_t largest_buffer = 900'001;
std::array<int, 2> own_queues;

tw_error called(const char* name) {
  record.calls.emplace_back(name);
  return nullptr;
}

const tw_plugin recorder{
    .abi = TANGLEWOOD_PLUGIN_ABI,
    .name = "recorder",
    .device_type = "recorder",
    .wants_spirv = false,
    .devices = [](const tw_device** list, std::uint32_t* count) -> tw_error {
      static const tw_device both[] = {{"first", 8 << 20, largest_buffer, 0, 32768, 256, 1, false},
                                       {"second", 8 << 20, largest_buffer, 0, 32768, 256, 1, true}};
      *list = both;
      *count = 2;
      return nullptr;
    },
    .open = [](std::uint32_t device, void** queue) -> tw_error {
      *queue = &own_queues.at(device);
      return nullptr;
    },
    .borrow = [](void* queue, std::uint32_t* device) -> tw_error {
      *device = 1;
      return queue == nullptr ? "it is null" : nullptr;
    },
    .allocate =
        [](void* /*queue*/, std::size_t bytes, void** handle) {
          if (bytes <= record.free_bytes) {
            record.free_bytes -= bytes;
            record.blocks[*handle = std::malloc(bytes)] = bytes;
          }
          return called("allocate");
        },
    .release =
        [](void* /*queue*/, void* handle) {
          record.free_bytes += record.blocks.extract(handle).mapped();
          std::free(handle);
          called("release");
        },
    .write = [](void*, tw_buffer, const void*) { return called("write"); },
    .read = [](void*, tw_buffer, void*) { return called("read"); },
    .compile =
        [](void* /*queue*/, const tw_kernel* kernel, void** /*program*/) {
          record.text = kernel->text;
          return called(kernel->has_f64 ? "compile with f64" : "compile");
        },
    .launch =
        [](void* queue, const tw_launch* /*launch*/) {
          record.last_queue = queue;
          return called("launch");
        },
    .wait =
        [](void* /*queue*/) {
          called("wait");
          return std::exchange(record.wait_error, nullptr);
        },
};

class Plugin : public testing::Test {
 protected:
  Plugin() { record = {}; }
  ~Plugin() override { EXPECT_TRUE(record.blocks.empty()); }

  std::unique_ptr<Queue> open(std::size_t index = 0, QueueOptions options = {}) {
    return backend_.open(backend_.devices().at(index), std::move(options));
  }

 private:
  PluginBackend backend_{"recorder", "recorder", [] { return &recorder; }};
};

TEST_F(Plugin, EachDeviceCompilesAKernelOnceAndLaunchesItOnItsOwnQueue) {
  for (const std::size_t index : {0, 1, 0}) {
    const auto queue = open(index);
    fill(*queue, Span<std::uint32_t>({nullptr, 0, 4}), 7);
    EXPECT_EQ(record.last_queue, &own_queues.at(index));
  }
  EXPECT_EQ(record.calls, (Calls{"compile", "launch", "compile with f64", "launch", "launch"}));
  EXPECT_TRUE(record.text.ends_with("TW_ENTRY(tw_Fill_unsigned_int, 256)\n"));
}

TEST_F(Plugin, DroppedMemoryIsUsedAgainWithoutAWaitAndReleasedAfterOne) {
  auto queue = open();
  void* const first = queue->allocate<char>(5000).buffer().handle;
  EXPECT_EQ(queue->allocate<char>(4999).buffer().handle, first);
  EXPECT_EQ(record.calls, Calls{"allocate"});
  queue.reset();
  EXPECT_EQ(record.calls, (Calls{"allocate", "wait", "release"}));
}

TEST_F(Plugin, MemoryMayOutliveItsQueue) {
  auto array = open()->allocate<char>(100);
  EXPECT_EQ(record.calls, Calls{"allocate"});
  array = {};
  EXPECT_EQ(record.calls, (Calls{"allocate", "wait", "release"}));
}

TEST_F(Plugin, AFullDeviceGetsItsIdleMemoryBackBeforeItRefuses) {
  const auto queue = open();
  queue->allocate<char>(600'000);
  const auto held = queue->allocate<char>(largest_buffer);
  EXPECT_EQ(record.blocks.at(held.buffer().handle), largest_buffer);
  EXPECT_THROW(queue->allocate<char>(600'000), OutOfMemory);
}

TEST_F(Plugin, AFailureMetWhileReleasingIsRaisedByTheNextWait) {
  record.wait_error = "the device was lost";
  open()->allocate<char>(100);
  EXPECT_THROW(open()->wait(), Error);
  EXPECT_NO_THROW(open()->wait());
}

TEST_F(Plugin, ABorrowedQueueSaysWhichDeviceItIsOn) {
  int theirs = 0;
  const auto allocator = [](std::size_t) { return Allocation(); };
  const auto queue = open(0, {.native = &theirs, .allocator = allocator});
  EXPECT_EQ(queue->device().model, "second");
  zeros<std::uint32_t>(*queue, 1);
  EXPECT_EQ(record.last_queue, &theirs);
  EXPECT_EQ(record.calls, (Calls{"compile with f64", "launch"}));

  EXPECT_THROW(open(0, {.native = &theirs}), Error);
  EXPECT_THROW(open(0, {.native = nullptr, .allocator = allocator}), Error);
}

}  // namespace
}  // namespace tanglewood
