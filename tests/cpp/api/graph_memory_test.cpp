#include <array>
#include <new>

#include "graph_support.h"

namespace tanglewood::graph_tests {
namespace {

using enum DataType;
constexpr auto sum = Graph::Reducer::sum;

TEST(GraphMemory, ValuesSurviveARoundTrip) {
  const DeviceStream stream(test_device());
  const Floats values{1, -2.5, 1 + 0x1p-9F, 3};
  EXPECT_EQ(stream.download(stream.upload(values, 2, float16)), values);
  EXPECT_EQ(stream.download(stream.upload(values, 2, bfloat16)), (Floats{1, -2.5, 1, 3}));
  const std::vector doubles{0.1, 1e300};
  EXPECT_EQ(stream.download_doubles(stream.upload(doubles, 1)), doubles);
  EXPECT_EQ(stream.download_ids(stream.upload_ids(Ids{-1, 1LL << 40})), (Ids{-1, 1LL << 40}));
  EXPECT_EQ(stream.download_ids(stream.upload_ids(std::vector{-1, 7})), (Ids{-1, 7}));

  const std::array<std::uint16_t, 2> bits{0x3C00, 0xC000};
  const DeviceRows halves = stream.upload_bytes(std::as_bytes(std::span(bits)), 1, float16);
  EXPECT_EQ(stream.download(halves), (Floats{1, -2}));
  EXPECT_EQ(stream.download_bytes(halves.first(1)), (std::vector{std::byte{0}, std::byte{0x3C}}));

  EXPECT_REFUSED(stream.upload(values, 3), "4 values of float32 do not make rows of 3");
  EXPECT_REFUSED(stream.upload(values, 0), "at least one column");
  EXPECT_REFUSED(stream.upload(values, 1, int32), "not int32");
  EXPECT_REFUSED(stream.download(stream.upload(doubles, 1)), "download_doubles");
  EXPECT_REFUSED(stream.download_ids(halves), "not float16");
  EXPECT_REFUSED(stream.allocate(std::size_t{1} << 62, 4, float32), "too many");
  EXPECT_REFUSED(stream.allocate(1, 1, DataType{17}), "17 is not a DataType");
  EXPECT_REFUSED(halves.first(3), "there are 2");
}

TEST(GraphMemory, RowsServeEveryGraphOfTheirStreamAndNoOther) {
  const DeviceStream stream(test_device());
  const Graph first(Ids{0, 1}, Ids{0, 0}, 2, 1, stream);
  const Graph second(Ids{0, 0}, Ids{0, 2}, 1, 3, first.stream());
  const DeviceRows x = stream.upload(Floats{1, 2}, 1);
  EXPECT_EQ(stream.download(second.aggregate(first.aggregate(x, sum), sum)), (Floats{3, 0, 3}));

  const Graph other(Ids{0}, Ids{1}, 2, test_device());
  EXPECT_REFUSED(other.aggregate(x, sum), "another stream");
  EXPECT_REFUSED(other.download(x), "another stream");
  EXPECT_REFUSED(first.aggregate(x, sum, other.upload(Floats{0}, 1)), "another stream");
  EXPECT_REFUSED(Graph(first.sources(), other.sources(), 2, 2), "another stream");
}

TEST(GraphMemory, AnOutputMustFitAndOverlapNothing) {
  const DeviceStream stream(test_device());
  const Graph graph(Ids{0, 1}, Ids{0, 0}, 2, 1, stream);
  const DeviceRows x = stream.upload(Floats{1, 2}, 1);
  EXPECT_REFUSED(graph.aggregate(x, sum, x.first(1)), "overlaps");
  EXPECT_REFUSED(graph.softmax(x, x), "overlaps");
  EXPECT_REFUSED(graph.aggregate(x, sum, stream.allocate(1, 1, float16)), "not float16");
  EXPECT_REFUSED(stream.index_select(graph.sources(), graph.sources(), graph.destinations()),
                 "read-only");
}

/// Host memory is the CPU's own, whatever the device under test.
class HostMemory : public testing::Test {
 protected:
  void SetUp() override {
    if (!stream.device().starts_with("cpu")) GTEST_SKIP() << "TANGLEWOOD_BACKEND replaces the CPU";
  }

  const DeviceStream stream{"cpu", {.threads = 2}};
};

TEST_F(HostMemory, IsUsedInPlace) {
  const std::array<std::int32_t, 6> ends{0, 1, 2, 1, 1, 0};
  const std::array<std::int64_t, 3> wide{1, 1, 0};
  const Graph graph(stream.view(ends.data(), 3, 1, int32), stream.view(&ends[3], 3, 1, int32), 3,
                    2);
  const Graph narrowed(graph.sources(), stream.view(wide.data(), 3, 1, int64), 3, 2);
  EXPECT_EQ(graph.destinations().data(), &ends[3]);

  alignas(16) std::array<float, 8> memory{1, 2, 4, -1, -1, -1, -1, -1};
  const DeviceRows x = stream.view(memory.data(), 3, 1, float32);
  const DeviceRows out = stream.view(&memory[4], 2, 1, float32);
  EXPECT_EQ(graph.aggregate(x, sum, out).data(), &memory[4]);
  EXPECT_EQ(memory, (std::array<float, 8>{1, 2, 4, -1, 4, 3, -1, -1}));
  memory[0] = 10;
  narrowed.aggregate(x, sum, out);
  EXPECT_EQ(memory[5], 12);
}

TEST_F(HostMemory, IsChecked) {
  alignas(16) std::array<float, 12> memory{};
  const float* constant = &memory[8];
  const Graph graph(Ids{0}, Ids{0}, 5, 1, stream);
  const DeviceRows x = stream.view(memory.data(), 5, 1, float32);
  EXPECT_REFUSED(graph.aggregate(x, sum, stream.view(&memory[4], 1, 1, float32)), "overlaps");
  EXPECT_REFUSED(graph.aggregate(x, sum, stream.view(constant, 1, 1, float32)), "read-only");
  EXPECT_REFUSED(stream.view(&memory[1], 1, 1, float32), "aligned to 16 bytes");
  EXPECT_REFUSED(stream.view(&memory[1], 1, 1, int64), "aligned to 8 bytes");
  EXPECT_REFUSED(stream.view(static_cast<void*>(nullptr), 1, 1, float32), "null");
  EXPECT_REFUSED(Graph(stream.view(constant, 1, 2, int32), graph.sources(), 1, 1), "one value");
  EXPECT_REFUSED(DeviceStream("cpu", {.native = memory.data()}), "no native stream");

  const DeviceRows ids = stream.view(constant, 1, 1, int32);
  EXPECT_REFUSED(Graph(ids, ids, 5, 1).aggregate(x, sum, stream.view(&memory[8], 1, 1, float32)),
                 "overlaps");
}

TEST_F(HostMemory, ComesFromTheCallersAllocatorAndGoesBack) {
  int live = 0;
  const auto allocator = [&](std::size_t bytes) {
    ++live;
    return std::shared_ptr<void>(operator new(bytes, std::align_val_t{64}), [&](void* memory) {
      --live;
      operator delete(memory, std::align_val_t{64});
    });
  };
  {
    const Graph graph(Ids{0, 1}, Ids{0, 0}, 2, 1, DeviceStream("cpu", {.allocator = allocator}));
    EXPECT_EQ(graph.download(graph.aggregate(graph.upload(Floats{1, 2}, 1), sum)), Floats{3});
    EXPECT_GT(live, 0);
  }
  EXPECT_EQ(live, 0);

  alignas(64) std::array<char, 64> block{};
  const auto giving = [](void* memory) {
    const auto same = [=](std::size_t) { return std::shared_ptr<void>(memory, [](void*) {}); };
    return DeviceStream("cpu", {.allocator = same});
  };
  EXPECT_THROW((void)giving(nullptr).allocate(1, 1, float32), OutOfMemory);
  EXPECT_REFUSED(giving(&block[16]).allocate(1, 1, float32), "64 bytes");
}

TEST(GraphMemory, MetalRefusesTheCallersMemoryAndQueue) {
  const DeviceStream stream(test_device());
  if (!stream.device().starts_with("metal")) GTEST_SKIP() << "the device is not Metal";
  alignas(16) float value = 0;
  EXPECT_REFUSED(stream.view(&value, 1, 1, float32), "addresses");
  EXPECT_REFUSED(stream.allocate(1, 1, float32).data(), "addresses");
  EXPECT_REFUSED(DeviceStream("metal", {.native = &value}), "cannot be borrowed");
}

}  // namespace
}  // namespace tanglewood::graph_tests
