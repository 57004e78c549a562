// The caller's own CUDA memory and stream, made through the driver so that no toolkit is needed.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <thread>

#include "graph_support.h"

namespace tanglewood::graph_tests {
namespace {

using enum DataType;
constexpr auto sum = Graph::Reducer::sum;

/// Calls the driver. A `CUdeviceptr` is passed as a pointer is.
template <class... Arguments>
void cu(const char* name, Arguments... arguments) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* function = driver != nullptr ? dlsym(driver, name) : nullptr;
  if (function == nullptr) throw std::runtime_error(std::string("the driver lacks ") + name);
  if (const int status = reinterpret_cast<int (*)(Arguments...)>(function)(arguments...)) {
    throw std::runtime_error(std::string(name) + " returned " + std::to_string(status));
  }
}

class CallersCuda : public testing::Test {
 protected:
  void SetUp() override {
    device = DeviceStream(test_device()).device();
    if (!device.starts_with("cuda:")) GTEST_SKIP() << "TANGLEWOOD_TEST_DEVICE is not cuda";
    int handle = 0;
    void* context = nullptr;
    cu("cuDeviceGet", &handle, std::stoi(device.substr(5)));
    cu("cuDevicePrimaryCtxRetain", &context, handle);
    cu("cuCtxSetCurrent", context);
    cu("cuStreamCreate", &native, 1U);  // non-blocking, so no other stream is ordered with it
  }

  void TearDown() override {
    if (native == nullptr) return;
    cu("cuStreamSynchronize", native);
    for (void* block : blocks) cu("cuMemFree_v2", block);
    cu("cuStreamDestroy_v2", native);  // fails if the library has destroyed it
  }

  template <class T>
  T* on_device(const std::vector<T>& values) {
    cu("cuMemAlloc_v2", &blocks.emplace_back(), values.size() * sizeof(T));
    cu("cuMemcpyHtoDAsync_v2", blocks.back(), values.data(), values.size() * sizeof(T), native);
    cu("cuStreamSynchronize", native);
    return static_cast<T*>(blocks.back());
  }

  Floats on_host(const void* memory, std::size_t count) {
    Floats values(count);
    cu("cuMemcpyDtoHAsync_v2", values.data(), memory, count * sizeof(float), native);
    cu("cuStreamSynchronize", native);
    return values;
  }

  Graph graph_on(const DeviceStream& stream) {
    return {stream.view(on_device(std::vector{0, 1, 2}), 3, 1, int32),
            stream.view(on_device(Ids{1, 1, 0}), 3, 1, int64), 3, 2};
  }

  std::string device;
  void* native = nullptr;
  std::vector<void*> blocks;
};

TEST_F(CallersCuda, MemoryIsUsedInPlaceAndWorkRunsInTheStreamsOrder) {
  const DeviceStream stream(device, {.native = native});
  const Graph graph = graph_on(stream);
  float* x = on_device(Floats{1, 2, 4});
  float* later = on_device(Floats{10, 20, 40});
  float* out = on_device(Floats{-1, -1, -1});
  const auto aggregate = [&] {
    graph.aggregate(stream.view(x, 3, 1, float32), sum, stream.view(out, 2, 1, float32));
  };
  aggregate();
  EXPECT_EQ(on_host(out, 3), (Floats{4, 3, -1}));

  // Hold the stream, with a write to x behind the hold. Work on any other stream would read the old
  // x, and a call that waited would outlast the hold.
  struct Hold {
    std::atomic<bool> released = false;
    std::atomic<bool> over = false;
  } hold;
  void (*const block)(void*) = [](void* state) {
    Hold& own = *static_cast<Hold*>(state);
    for (int i = 0; i < 30000 && !own.released; ++i) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    own.over = true;
  };
  cu("cuMemcpyDtoDAsync_v2", out, later, 2 * sizeof(float), native);  // a first copy may wait
  cu("cuLaunchHostFunc", native, block, &hold);
  cu("cuMemcpyDtoDAsync_v2", x, later, 3 * sizeof(float), native);
  EXPECT_NO_THROW(aggregate());
  EXPECT_FALSE(hold.over);
  hold.released = true;
  EXPECT_EQ(on_host(out, 3), (Floats{40, 30, -1}));
}

TEST_F(CallersCuda, ResultsComeFromTheCallersAllocator) {
  const auto allocator = [&](std::size_t bytes) {
    cu("cuMemAlloc_v2", &blocks.emplace_back(), bytes);
    return std::shared_ptr<void>(blocks.back(), [](void* /*freed in TearDown*/) {});
  };
  const DeviceStream stream(device, {.native = native, .allocator = allocator});
  const DeviceRows x = stream.view(on_device(Floats{1, 2, 4}), 3, 1, float32);
  const DeviceRows result = graph_on(stream).aggregate(x, sum);
  EXPECT_EQ(on_host(result.data(), 2), (Floats{4, 3}));
  EXPECT_EQ(std::ranges::count(blocks, result.data()), 1);
}

TEST_F(CallersCuda, TheDefaultStreamServes) {
  const DeviceStream stream(device, {.native = nullptr});
  const DeviceRows x = stream.view(on_device(Floats{1, 2, 4}), 3, 1, float32);
  EXPECT_EQ(stream.download(graph_on(stream).aggregate(x, sum)), (Floats{4, 3}));
}

TEST_F(CallersCuda, MemoryThatTheGpuCannotReachIsRefused) {
  const DeviceStream stream(device, {.native = native});
  alignas(16) std::array<float, 4> host{};
  float* memory = on_device(Floats(8));
  EXPECT_REFUSED(stream.view(host.data(), 4, 1, float32), "registered with CUDA");
  EXPECT_REFUSED(stream.view(memory, std::size_t{1} << 50, 1, float32), "registered with CUDA");
  EXPECT_REFUSED(stream.view(memory + 1, 4, 1, float32), "aligned to 16 bytes");
}

}  // namespace
}  // namespace tanglewood::graph_tests
