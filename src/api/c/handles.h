// What handles stand for. A handle is a key of a table, so a stale one is found out, and an object
// outlives the calls that are using it.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "api/c/call.h"
#include "runtime/fork_safe_mutex.h"
#include "tanglewood/boost/booster.h"

namespace tanglewood::c_api {

/// Above every address, since garbage collectors check what looks like one of theirs.
inline std::atomic<std::uintptr_t> next_handle = std::uintptr_t{1} << 52;

/// The live objects of one type, which has its name as `T::kind`.
template <class T>
class Handles {
 public:
  static void* add(std::shared_ptr<T> object) {
    void* handle = reinterpret_cast<void*>(next_handle.fetch_add(alignment));
    Shard& shard = shard_of(handle);
    const std::lock_guard lock(shard.mutex);
    shard.objects.emplace(handle, std::move(object));
    return handle;
  }

  static std::shared_ptr<T> find(void* handle) {
    if (handle == nullptr) fail("the handle of the ", T::kind, " is null");
    Shard& shard = shard_of(handle);
    const std::lock_guard lock(shard.mutex);
    const auto found = shard.objects.find(handle);
    if (found == shard.objects.end()) fail("the handle was freed, or is not that of a ", T::kind);
    return found->second;
  }

  /// Takes null, as `free` does. LightGBM's Python package relies on that.
  static void remove(void* handle) {
    if (handle == nullptr) return;
    Shard& shard = shard_of(handle);
    std::shared_ptr<T> last;  // is destroyed after the lock is released
    const std::lock_guard lock(shard.mutex);
    last = find(handle);
    shard.objects.erase(handle);
  }

 private:
  static constexpr std::uintptr_t alignment = 16;

  /// Threads that use handles of their own seldom share one.
  struct alignas(64) Shard {
    ForkSafeMutex mutex;
    std::unordered_map<void*, std::shared_ptr<T>> objects;
  };

  static Shard& shard_of(void* handle) {
    // Never destroyed, since programs free handles as they exit.
    static auto& shards = *new std::array<Shard, 64>;
    return shards[reinterpret_cast<std::uintptr_t>(handle) / alignment % shards.size()];
  }
};

/// Returns `use(object)` under the object's mutex.
template <class T>
auto with_locked(void* handle, const auto& use) {
  const std::shared_ptr<T> object = Handles<T>::find(handle);
  const std::lock_guard lock(object->mutex);
  return use(*object);
}

struct BoosterObject {
  static constexpr const char* kind = "Booster";

  explicit BoosterObject(gbdt::Booster booster) : booster(std::move(booster)) {}

  gbdt::Booster booster;
  /// Guards the members below. Predictions do without it.
  ForkSafeMutex mutex;
  std::vector<std::size_t> set_rows;  // of each data set; a loaded model has none
  std::optional<std::vector<std::string>> metric_names;
};

/// The booster, which stays alive even if another thread frees the handle.
inline std::shared_ptr<gbdt::Booster> booster_of(BoosterHandle handle) {
  const auto object = Handles<BoosterObject>::find(handle);
  return {object, &object->booster};
}

/// Throws if it still waits for rows.
gbdt::Dataset finished_dataset(DatasetHandle handle);

}  // namespace tanglewood::c_api
