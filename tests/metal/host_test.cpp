// The Metal host against the stand-ins, on Macs that are imitated to be odd or failing.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>
#include <utility>

#include "backend.h"
#include "backends/metal/host/api.h"
#include "backends/metal/program.h"
#include "boost/data/matrix.h"
#include "boost/learner/histogram/histogram.cpu.h"
#include "kernel/fill.h"
#include "kernel/fill.kernel.h"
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
    EXPECT_EQ(machine().registry_entries, 0U);
    machine() = before_;
  }

  std::unique_ptr<Queue> open() { return backend_->open(backend_->devices().front(), {}); }

  const stand_in::Machine before_ = machine();
  const std::map<std::string, int> held_ = stand_in::held_objects();
  std::optional<emulator::EmulatorBackend> backend_{std::in_place};
};

TEST_F(MetalHost, DescribesTheDevice) {
  machine().model = "Apple M3 Max";
  machine().cores = 30;
  const Device device = backend_->devices().at(0);
  EXPECT_EQ(device.model, "Apple M3 Max");
  EXPECT_EQ(device.memory_bytes, machine().memory_bytes);
  EXPECT_EQ(device.capabilities.max_buffer_bytes, machine().max_buffer_bytes);
  EXPECT_EQ(device.capabilities.compute_units, 30U);
  EXPECT_EQ(device.capabilities.local_bytes, 32768U);
  EXPECT_FALSE(device.capabilities.has_f64);
}

TEST_F(MetalHost, FindsTheDeviceOfAVirtualMachine) {
  machine().lists_devices = false;
  machine().cores.reset();
  EXPECT_TRUE(throws<DeviceUnavailable>("none that the process may use", [&] { open(); }));
  machine().has_default_device = true;
  EXPECT_EQ(backend_->devices().at(0).capabilities.compute_units, 7U);
}

TEST_F(MetalHost, AsksThePipelineWhetherALargeGroupFits) {
  using Large = boost::BuildDenseHistograms<8, 1024>;
  using Small = boost::BuildDenseHistograms<8, 256>;
  const auto queue = open();
  EXPECT_TRUE(can_run<Large>(*queue));
  machine().max_threads = 896;
  EXPECT_FALSE(can_run<Large>(*queue));
  EXPECT_TRUE(can_run<Small>(*queue));
}

TEST_F(MetalHost, UsesBuffersAgainOnceTheirWorkHasEndedAndNeverWaitsForOne) {
  const auto queue = open();
  const auto to = queue->allocate<std::uint32_t>(2);
  const auto made = machine().buffers_made;
  for (std::uint32_t round = 0; round < 20; ++round) {
    const auto commits = machine().commits;
    copy(*queue, queue->upload(Words{round}), to.subspan(0, 1));
    copy(*queue, queue->upload(Words{round + 1}), to.subspan(1, 1));
    EXPECT_EQ(machine().commits, commits);
    EXPECT_EQ(queue->download(to), (Words{round, round + 1}));
  }
  EXPECT_EQ(machine().buffers_made - made, 2U);
}

TEST_F(MetalHost, KeepsABufferThatAnotherQueueStillReads) {
  const auto home = open();
  const auto other = open();
  const auto to = other->allocate<std::uint32_t>(1);
  copy(*other, home->upload(Words{1}), to);
  const auto later = home->upload(Words{2});
  EXPECT_EQ(other->download(to), Words{1});
}

TEST_F(MetalHost, BoundsItsIdleBuffersAndGivesThemUpForANewOne) {
  const auto queue = open();
  const auto busy_bytes = machine().allocated_bytes;
  for (const std::size_t megabytes : {64, 96, 128}) queue->allocate<char>(megabytes << 20);
  EXPECT_LE(machine().allocated_bytes - busy_bytes, 256U << 20);
  machine().memory_bytes = machine().allocated_bytes;
  EXPECT_EQ(queue->allocate<char>(1 << 20).size(), 1U << 20);
}

TEST_F(MetalHost, ReadsALargeTableWhereItLies) {
  constexpr std::uint32_t rows = 100'000;
  for (const bool wraps : {true, false}) {
    machine().wraps_host_memory = wraps;
    std::vector<float> table(std::size_t{3} * rows + 1, 1);
    table.back() = 2;
    const auto queue = open();
    const auto last = queue->allocate<std::uint32_t>(1);
    const auto bytes = machine().allocated_bytes;
    boost::Matrix::dense({table.data() + 1, boost::value_f32}, rows, 3, 1, rows)
        .for_each_chunk(*queue, [&](const boost::MatrixChunk& chunk) {
          EXPECT_EQ(machine().allocated_bytes == bytes, wraps);
          copy(*queue, chunk.values.subspan(3 * rows - 1, 1), last);
        });
    table.back() = 3;
    EXPECT_EQ(queue->download(last), Words{bits_of(2.0F)});
  }
}

TEST_F(MetalHost, KeepsSharedHostMemoryForQueuedWork) {
  const auto queue = open();
  auto on_host = open_queue("cpu")->upload(Words(1 << 20, 5));
  const std::weak_ptr<void> memory = on_host.owner();
  const auto to = queue->allocate<std::uint32_t>(1);
  copy(*queue, queue->share(std::exchange(on_host, {})).value().subspan(7, 1), to);
  EXPECT_FALSE(memory.expired());
  EXPECT_EQ(queue->download(to), Words{5});
  EXPECT_TRUE(memory.expired());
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
  EXPECT_EQ(machine().allocated_bytes - idle_bytes, 2 * 256U);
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

TEST_F(MetalHost, CutsCostlyWorkIntoShortCommandBuffers) {
  const auto queue = open();
  const auto words = queue->allocate<std::uint32_t>(200 * 256 - 9);
  std::uint32_t value = 0;
  const auto commits_for = [&](Cost cost) {
    const auto commits = machine().commits;
    launch<Fill<u32>>(*queue, cost, {words.size(), ++value}, words);
    EXPECT_EQ(queue->download(words), Words(words.size(), value));
    return machine().commits - commits;
  };
  EXPECT_EQ(commits_for({}), 1U);
  // Each is a little under half a second on this machine's 8 cores.
  EXPECT_EQ(commits_for({.operations = 1.55e11}), 10U);
  EXPECT_EQ(commits_for({.real_operations = 1.03e9}), 10U);
  EXPECT_EQ(commits_for({.bytes = 1.55e10}), 10U);
  // No core is left idle for it.
  EXPECT_EQ(commits_for({.operations = 1e20}), 200U / 8);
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
  machine().warp_width = 64;
  EXPECT_TRUE(throws<DeviceUnavailable>("warps of 64", run));
  machine().warp_width = 32;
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
