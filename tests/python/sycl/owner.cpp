// Stands in for torch: owns a SYCL queue and memory, made as `c10/xpu` makes them.
#include <semaphore>
#include <sycl/sycl.hpp>

namespace {
std::binary_semaphore gate(0);
}  // namespace

extern "C" {

sycl::queue* make_queue(bool in_order, bool own_context) {
  const sycl::device device(sycl::cpu_selector_v);
  const sycl::context context =
      own_context ? sycl::context(device) : device.get_platform().ext_oneapi_get_default_context();
  if (!in_order) return new sycl::queue(context, device);
  return new sycl::queue(context, device, sycl::property::queue::in_order());
}

void* allocate(sycl::queue* queue, std::size_t bytes) {
  return sycl::aligned_alloc_shared(512, bytes, *queue);
}

/// Queues a copy that cannot start before `open_gate`. The gate gives way rather than hang a test.
void copy_behind_gate(sycl::queue* queue, void* to, const void* from, std::size_t bytes) {
  queue->submit([](sycl::handler& handler) {
    handler.host_task([] { (void)gate.try_acquire_for(std::chrono::seconds(30)); });
  });
  queue->memcpy(to, from, bytes);
}

void open_gate(sycl::queue* queue) {
  gate.release();
  queue->wait();
}

}  // extern "C"
