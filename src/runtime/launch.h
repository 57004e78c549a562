// Typed launches. A kernel's signature is its only declaration: the buffers that a launch takes,
// the entry point of each GPU program and the row in the kernel table all derive from it, so the
// table holds exactly the variants that some `launch<K>` names.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <string>
#include <type_traits>
#include <utility>

#include "kernel/dialect.kernel.h"
#include "runtime/kernel.h"
#include "runtime/queue.h"

namespace tanglewood {

/// A kernel of independent items, whose CPU loop comes for free.
template <class K>
concept ItemKernel = requires { &K::item; };

/// What the CPU loop of a cooperative kernel K receives. The loop is a function beside the launch,
///
///     void run_on_cpu(CpuLaunch<K> launch, const T* first_buffer, U* second_buffer, ...);
///
/// in K's namespace. It gives the kernel's result and may divide the work as it likes.
template <class K>
struct CpuLaunch {
  typename K::Params params;
  u32 groups;
  const ThreadPool& thread_pool;
};

namespace launch_detail {

template <class... Items>
struct Buffers {};

template <class Params, class... Items>
Buffers<Items...> buffers_of(void (*)(u64, Params, Items*...));
template <class Params, class Shared, class... Items>
Buffers<Items...> buffers_of(void (*)(Thread, Params, Shared&, Items*...));

template <class K>
struct Signature {
  using Shared = typename K::Shared;
  using Bindings = decltype(buffers_of(&K::run));
};
template <ItemKernel K>
struct Signature<K> {
  using Shared = NoShared;
  using Bindings = decltype(buffers_of(&K::item));
};

/// The fewest items worth a task of their own. A kernel whose items are heavy sets `cpu_grain`.
template <class K>
constexpr std::size_t cpu_grain() {
  if constexpr (requires { K::cpu_grain; }) return K::cpu_grain;
  return 8192;
}

template <class K>
constexpr bool declares_f64() {
  if constexpr (requires { K::needs_f64; }) return bool(K::needs_f64);
  return false;
}

template <class T>
T* address(Buffer buffer) {
  if (buffer.bytes == 0) return nullptr;
  return reinterpret_cast<T*>(static_cast<std::byte*>(buffer.handle) + buffer.offset);
}

template <class K, class Bindings = typename Signature<K>::Bindings>
struct Variant;

template <class K, class... Items>
struct Variant<K, Buffers<Items...>> {
  using Params = typename K::Params;
  static_assert(std::is_trivially_copyable_v<Params> && sizeof(Params) <= 4096);
  static_assert(sizeof...(Items) <= 30, "Metal has 31 buffer bindings, and Params takes one");
  static_assert(K::group_size % warp_size == 0);

  static void run_items(Params params, u64 begin, u64 end, Items* __restrict... buffers) {
    for (u64 i = begin; i < end; ++i) K::item(i, params, buffers...);
  }

  static void run_loop(const Launch& launch, const ThreadPool& thread_pool, Items*... buffers) {
    Params params;
    std::memcpy(&params, launch.params.data(), sizeof params);
    if constexpr (requires(CpuLaunch<K> own) { run_on_cpu(own, buffers...); }) {
      run_on_cpu(CpuLaunch<K>{params, launch.groups, thread_pool}, buffers...);
    } else {
      static_assert(ItemKernel<K>, "declare run_on_cpu for this kernel before launching it");
      thread_pool.ranges(params.count, cpu_grain<K>(),
                         [&](u64 begin, u64 end) { run_items(params, begin, end, buffers...); });
    }
  }

  static void cpu_loop(const Launch& launch, const ThreadPool& thread_pool) {
    [&]<std::size_t... Binding>(std::index_sequence<Binding...>) {
      run_loop(launch, thread_pool, address<Items>(launch.buffers[Binding])...);
    }(std::index_sequence_for<Items...>{});
  }

  static inline const Kernel& kernel = register_kernel({
      .type = &typeid(K),
      .file = K::file,
      .cooperative = !ItemKernel<K>,
      .needs_f64 = declares_f64<K>() || (std::is_same_v<const Items, const f64> || ...),
      .group_size = K::group_size,
      .params_bytes = sizeof(Params),
      .local_bytes = sizeof(typename Signature<K>::Shared),
      .bindings = {Kernel::Binding{&typeid(Items), !std::is_const_v<Items>}...},
      .cpu_loop = &cpu_loop,
  });

  static void submit(Queue& queue, const std::string& macros, Cost cost, u64 groups,
                     const Params& params, Span<Items>... spans) {
    if (groups == 0) return;
    if (groups >> 31 != 0) fail(kernel.name(), " cannot run as ", groups, " groups");
    const std::array<Buffer, sizeof...(Items)> buffers{spans.buffer()...};
    queue.submit({macros.empty() ? kernel : specialised(kernel, macros),
                  std::as_bytes(std::span(&params, 1)), buffers, u32(groups), cost});
  }
};

}  // namespace launch_detail

/// Queues `groups` groups of a cooperative kernel. Buffers are spans or arrays, and one that is
/// written must not overlap another. A kernel whose threads loop gives its `cost`.
template <class K, class... Spans>
  requires(!ItemKernel<K>)
void launch(Queue& queue, Cost cost, u64 groups, const typename K::Params& params,
            const Spans&... buffers) {
  launch_detail::Variant<K>::submit(queue, {}, cost, groups, params, buffers...);
}

template <class K, class... Spans>
  requires(!ItemKernel<K>)
void launch(Queue& queue, u64 groups, const typename K::Params& params, const Spans&... buffers) {
  launch<K>(queue, Cost{}, groups, params, buffers...);
}

/// The same, with macros before the kernel's text, which only a device that `compiles_at_run_time`
/// can take. They may change its speed, but not its results or its layouts.
template <class K, class... Spans>
  requires(!ItemKernel<K>)
void launch_specialised(Queue& queue, const std::string& macros, Cost cost, u64 groups,
                        const typename K::Params& params, const Spans&... buffers) {
  launch_detail::Variant<K>::submit(queue, macros, cost, groups, params, buffers...);
}

/// Queues `K::item` for each index below `params.count`.
template <ItemKernel K, class... Spans>
void launch(Queue& queue, Cost cost, const typename K::Params& params, const Spans&... buffers) {
  const u64 groups = divide_up<u64>(params.count, K::group_size);
  launch_detail::Variant<K>::submit(queue, {}, cost, groups, params, buffers...);
}

template <ItemKernel K, class... Spans>
void launch(Queue& queue, const typename K::Params& params, const Spans&... buffers) {
  launch<K>(queue, Cost{}, params, buffers...);
}

/// Whether the queue's device can run this variant.
template <class K>
bool can_run(const Queue& queue) {
  return queue.can_run(launch_detail::Variant<K>::kernel);
}

}  // namespace tanglewood
