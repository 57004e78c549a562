// The Metal host against the stand-ins, on Macs that are imitated to be odd or failing.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "backend.h"
#include "backends/metal/host/api.h"
#include "backends/metal/program.h"
#include "kernel/fill.h"
#include "objc/metal.h"

namespace tanglewood {
namespace {

using stand_in::machine;
using Words = std::vector<std::uint32_t>;

template <class Kind = Error, class Body>
testing::AssertionResult throws(std::string_view text, const Body& body) {
  try {
    body();
  } catch (const Kind& error) {
    if (std::string_view(error.what()).find(text) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

/// Every test also shows that the host leaks nothing, on its paths of failure too.
class MetalHost : public testing::Test {
 protected:
  void TearDown() override {
    backend_.reset();
    EXPECT_EQ(stand_in::held_objects(), held_);
    EXPECT_EQ(machine().allocated_bytes, before_.allocated_bytes);
    machine() = before_;
  }

  std::unique_ptr<Queue> open() { return backend_->open(backend_->devices().front(), {}); }

  const stand_in::Machine before_ = machine();
  const std::map<std::string, int> held_ = stand_in::held_objects();
  std::optional<emulator::EmulatorBackend> backend_{std::in_place};
};

TEST_F(MetalHost, DescribesTheDevice) {
  machine().model = "Apple M3 Max";
  const Device device = backend_->devices().at(0);
  EXPECT_EQ(device.model, "Apple M3 Max");
  EXPECT_EQ(device.memory_bytes, machine().memory_bytes);
  EXPECT_EQ(device.capabilities.max_buffer_bytes, machine().max_buffer_bytes);
  EXPECT_EQ(device.capabilities.compute_units, 40U);
  EXPECT_FALSE(device.capabilities.has_f64);
}

TEST_F(MetalHost, SaysWhyThereIsNoDevice) {
  machine().model = "AMD Radeon Pro 5500M";
  machine().newest_family = 0;
  EXPECT_TRUE(throws<DeviceUnavailable>("this Mac has AMD Radeon", [&] { open(); }));
  EXPECT_TRUE(throws<DeviceUnavailable>("needs macOS", [] { metal::MetalBackend().devices(); }));
}

TEST_F(MetalHost, CompilesOnceAndGathersLaunchesIntoFewCommandBuffers) {
  for (int round = 0; round < 2; ++round) {
    const auto queue = open();
    const auto words = queue->allocate<std::uint32_t>(96);
    for (std::uint32_t i = 0; i < 96; ++i) fill(*queue, words.subspan(i, 1), i);
    EXPECT_EQ(queue->download(words).back(), 95U);
  }
  EXPECT_EQ(machine().compilations - before_.compilations, 1U);
  EXPECT_EQ(machine().dispatches - before_.dispatches, 192U);
  EXPECT_EQ(machine().commits - before_.commits, 4U);
}

TEST_F(MetalHost, NeverFillsMetalsQueue) {
  const auto queue = open();
  const auto word = queue->allocate<std::uint32_t>(1);
  for (std::uint32_t i = 1; i <= 48 * 70; ++i) fill(*queue, word, i);
  EXPECT_EQ(queue->download(word), Words{48 * 70});
}

TEST_F(MetalHost, KeepsWritesInOrderWithLaunchesAndStagesNothing) {
  const auto queue = open();
  const auto idle_bytes = machine().allocated_bytes;
  const auto from = queue->upload(Words{1, 2});
  const auto to = queue->allocate<std::uint32_t>(2);
  EXPECT_EQ(machine().allocated_bytes - idle_bytes, 16U);
  EXPECT_EQ(machine().commits, before_.commits);
  copy(*queue, from, to);
  queue->write(from, Words{3, 4}.data());
  EXPECT_EQ(queue->download(to), (Words{1, 2}));
  EXPECT_EQ(queue->download(from), (Words{3, 4}));
}

TEST_F(MetalHost, QueuedWorkKeepsItsBuffersAndAQueueFinishesIt) {
  auto first = open();
  const auto to = first->allocate<std::uint32_t>(2);
  copy(*first, first->upload(Words{5, 6}), to);
  first.reset();
  EXPECT_EQ(open()->download(to), (Words{5, 6}));
}

TEST_F(MetalHost, CutsALargeGridIntoShortCommandBuffers) {
  const auto queue = open();
  const std::size_t count = metal::Slices::max_threads + 1001;
  const auto bytes = queue->allocate<std::uint8_t>(count + 1).owner();
  const Span<std::uint8_t> odd({bytes.get(), 1, count});
  fill(*queue, odd, 7);
  EXPECT_EQ(std::ranges::count(queue->download(odd), 7), std::ptrdiff_t(count));
  EXPECT_EQ(machine().dispatches - before_.dispatches, 2U);
  EXPECT_EQ(machine().commits - before_.commits, 2U);
}

TEST_F(MetalHost, ReportsAFailedCommandBufferAndGoesOn) {
  const auto queue = open();
  const auto word = queue->allocate<std::uint32_t>(1);
  constexpr int timeout = 2;
  machine().next_failure = timeout;
  for (int i = 0; i < 100; ++i) fill(*queue, word, 1);
  EXPECT_TRUE(throws("command buffer error 2", [&] { queue->wait(); }));
  machine().next_failure = 8;
  fill(*queue, word, 2);
  EXPECT_TRUE(throws<OutOfMemory>("error 8", [&] { queue->download(word); }));
  fill(*queue, word, 3);
  EXPECT_EQ(queue->download(word), Words{3});
}

TEST_F(MetalHost, ReportsALackOfMemory) {
  machine().memory_bytes = machine().allocated_bytes + (1 << 20);
  const auto queue = open();
  EXPECT_TRUE(throws<OutOfMemory>("Metal device", [&] { queue->allocate<char>(1 << 21); }));
  EXPECT_TRUE(throws<OutOfMemory>("largest buffer", [&] { queue->allocate<char>(1UL << 40); }));
}

TEST_F(MetalHost, ReportsAKernelThatCannotRunAsWritten) {
  const auto queue = open();
  const auto run = [&] { zeros<std::uint32_t>(*queue, 1); };
  machine().compiler_error = "program_source:3: unknown type";
  EXPECT_TRUE(throws("cannot compile tw_Fill_unsigned_int: program_source:3", run));
  machine().compiler_error.reset();
  machine().wave_width = 64;
  EXPECT_TRUE(throws<DeviceUnavailable>("waves of 64", run));
  machine().wave_width = 32;
  machine().max_threads = 128;
  EXPECT_TRUE(throws("at most 128", run));
}

TEST_F(MetalHost, ServesSeveralThreads) {
  const auto work = [&](std::uint32_t value) {
    const auto queue = open();
    for (int i = 0; i < 50; ++i) {
      const auto words = queue->allocate<std::uint32_t>(3);
      fill(*queue, words, value);
      EXPECT_EQ(queue->download(words), Words(3, value));
    }
  };
  std::thread other(work, 1);
  work(2);
  other.join();
}

TEST_F(MetalHost, NamesSpawnAfterForkAndTouchesNothing) {
  auto queue = open();
  auto word = zeros<std::uint32_t>(*queue, 1);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const bool refused = throws<DeviceUnavailable>("'spawn'", [&] { queue->download(word); }) &&
                         throws<DeviceUnavailable>("'spawn'", [&] { fill(*queue, word, 1); }) &&
                         throws<DeviceUnavailable>("'spawn'", [&] { open(); });
    word = {};
    queue.reset();
    _exit(refused ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(queue->download(word), Words{0});
}

TEST_F(MetalHost, TheStandInsRefuseWhatAMacWould) {
  const metal::Api api(emulator::EmulatorBackend::libraries());
  const auto refuses = [](const char* text, const auto& body) {
    return throws<stand_in::Refusal>(text, body);
  };
  EXPECT_TRUE(refuses("no pool", [&] { return api.string("text"); }));
  const metal::Pool pool(api);
  const metal::Owned all = api.adopt(api.copy_all_devices());
  metal::Id device = api.object_at(all.get(), 0);
  EXPECT_TRUE(refuses("unrecognized selector", [&] { api.commit(device); }));
  EXPECT_TRUE(refuses("zero length", [&] { api.new_buffer(device, 0, 0); }));

  metal::Id buffer = api.new_buffer(device, 16, 0);
  EXPECT_NE(stand_in::held_objects().at("MTLBuffer"), 0);
  const metal::Owned queue = api.adopt(api.new_queue(device));
  metal::Id commands = api.command_buffer(queue.get());
  metal::Id encoder = api.compute_encoder(commands);
  EXPECT_TRUE(refuses("already encoding", [&] { api.compute_encoder(commands); }));
  EXPECT_TRUE(refuses("below 31", [&] { api.set_buffer(encoder, buffer, 0, 31); }));
  EXPECT_TRUE(refuses("offset 16", [&] { api.set_buffer(encoder, buffer, 16, 1); }));
  EXPECT_TRUE(refuses("4096", [&] { api.set_bytes(encoder, &device, 4097, 0); }));
  EXPECT_TRUE(refuses("no compute pipeline", [&] { api.dispatch(encoder, {1}, {32}); }));
  EXPECT_TRUE(refuses("not ended", [&] { api.commit(commands); }));
  EXPECT_TRUE(refuses("never end", [&] { api.wait_until_completed(commands); }));
  api.end_encoding(encoder);
  api.release(buffer);
  EXPECT_TRUE(refuses("released", [&] { api.release(buffer); }));
  EXPECT_TRUE(refuses("released", [&] { api.contents(buffer); }));
}

}  // namespace
}  // namespace tanglewood
