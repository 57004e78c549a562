#include "boost/train/lockstep.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <set>
#include <tuple>

#include "boost/held_log.h"
#include "runtime/held_interrupts.h"
#include "runtime/interrupt.h"

namespace tanglewood::boost {
namespace {

/// What one rank leaves for the others to read.
struct Slot {
  std::string bytes;
  std::vector<i64> values;
  LogLines lines;
  std::exception_ptr error;
};

/// Logs what the ranks said, once. What follows a semicolon is an example from a rank's own rows.
void log_once(const std::vector<Slot>& slots) {
  const auto gist = [](const std::string& text) { return text.substr(0, text.find(';')); };
  std::set<std::string> said;
  for (const Slot& slot : slots) {
    for (const auto& [level, text] : slot.lines) {
      if (!said.contains(gist(text))) log_message(level, text);
    }
    for (const auto& line : slot.lines) said.insert(gist(line.second));
  }
}

}  // namespace

struct Lockstep::Shared {
  explicit Shared(u32 ranks) : slots(ranks) {}

  /// Waits for all ranks. Throws on all if one of them asks to, and on the rest if one has left.
  void meet(bool asks_to_stop) {
    std::unique_lock lock(mutex);
    const u64 number = meetings;
    if (asks_to_stop) stopped_meeting = number;
    if (++arrived == slots.size()) {
      arrived = 0;
      ++meetings;
      changed.notify_all();
    }
    changed.wait(lock, [&] { return meetings != number || left > 0; });
    if (meetings == number) {
      was_deserted = true;
      fail("internal error: the GPUs did not take the same steps");
    }
    if (stopped_meeting == number && !asks_to_stop) fail("training was interrupted");
  }

  void take_part(u32 rank) {
    Slot& slot = slots[rank];
    try {
      const HeldInterrupts interrupts;
      const HeldLog log(&slot.lines);
      (*work)(rank);
    } catch (const OutOfMemory&) {
      slot.error = std::current_exception();
      ran_out_of_memory = true;
    } catch (...) {
      slot.error = std::current_exception();
    }
    const std::lock_guard lock(mutex);
    if (slot.error && !first_error) first_error = slot.error;
    ++left;
    changed.notify_all();
  }

  void serve(u32 rank) {
    for (u64 done = 0;; ++done) {
      {
        std::unique_lock lock(mutex);
        changed.wait(lock, [&] { return runs != done || is_closing; });
        if (is_closing) return;
      }
      set_verbosity(verbosity);
      take_part(rank);
    }
  }

  std::vector<Slot> slots;
  std::mutex mutex;
  std::condition_variable changed;
  bool is_closing = false;
  u64 runs = 0;
  u64 meetings = 0;
  u64 stopped_meeting = ~u64{0};

  // Of the present run.
  const std::function<void(u32)>* work = nullptr;
  int verbosity = 0;
  u32 arrived = 0;
  u32 left = 0;
  bool was_deserted = false;
  std::atomic<bool> ran_out_of_memory = false;
  std::exception_ptr first_error;
};

class Lockstep::Member final : public Collective {
 public:
  Member(std::shared_ptr<Shared> shared, u32 rank) : shared_(std::move(shared)), rank_(rank) {}

  [[nodiscard]] u32 rank() const override { return rank_; }
  [[nodiscard]] u32 size() const override { return u32(shared_->slots.size()); }

  /// Each rank adds up one slice, for all.
  void all_reduce(Queue& queue, Span<i64> values) override {
    if (values.empty()) return;
    std::vector<i64>& own = shared_->slots[rank_].values;
    own.resize(values.size());
    queue.read(values, own.data());
    begin_exchange();
    for (const Slot& slot : shared_->slots) {
      if (slot.values.size() != own.size()) fail("internal error: the GPUs' sums differ in length");
    }
    const std::size_t first = own.size() * rank_ / size();
    const std::span slice = std::span(own).first(own.size() * (rank_ + 1) / size()).subspan(first);
    for (const Slot& slot : shared_->slots) {
      if (&slot.values == &own) continue;
      const i64* theirs = slot.values.data() + first;
      for (std::size_t i = 0; i < slice.size(); ++i) slice[i] = i64(u64(slice[i]) + u64(theirs[i]));
    }
    for (Slot& slot : shared_->slots) {
      if (&slot.values != &own) std::ranges::copy(slice, slot.values.data() + first);
    }
    shared_->meet(false);
    queue.write(values, own.data());
  }

  std::vector<std::string> all_gather(std::string_view bytes) override {
    shared_->slots[rank_].bytes = bytes;
    begin_exchange();
    std::vector<std::string> parts;
    for (const Slot& slot : shared_->slots) parts.push_back(slot.bytes);
    shared_->meet(false);
    return parts;
  }

 private:
  void begin_exchange() {
    try {
      const HeldInterrupts for_others(rank_ != 0);
      const HeldLog none(nullptr);  // a signal handler may log
      poll_interrupt();
    } catch (...) {
      shared_->meet(true);
      throw;
    }
    shared_->meet(false);
  }

  std::shared_ptr<Shared> shared_;
  u32 rank_;
};

Lockstep::Lockstep(u32 ranks) : shared_(std::make_shared<Shared>(ranks)) {
  try {
    for (u32 rank = 1; rank < ranks; ++rank) {
      threads_.emplace_back([shared = shared_, rank] { shared->serve(rank); });
    }
  } catch (...) {
    stop();
    throw;
  }
}

Lockstep::~Lockstep() { stop(); }

void Lockstep::stop() {
  if (guard_.forked()) {
    // The threads are not in this process, so they can be neither joined nor destroyed.
    std::ignore = new std::vector<std::thread>(std::move(threads_));
    return;
  }
  {
    const std::lock_guard lock(shared_->mutex);
    shared_->is_closing = true;
  }
  shared_->changed.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

std::shared_ptr<Collective> Lockstep::collective(u32 rank) const {
  return std::make_shared<Member>(shared_, rank);
}

void Lockstep::check_idle() const {
  guard_.check("GPU");
  if (shared_->work != nullptr) fail("this Booster is in the middle of a step on several GPUs");
}

void Lockstep::run(const std::function<void(u32)>& work, bool& diverged) {
  check_idle();
  Shared& s = *shared_;
  {
    const std::lock_guard lock(s.mutex);
    s.work = &work;
    s.verbosity = gbdt::verbosity();
    s.arrived = s.left = 0;
    s.was_deserted = s.ran_out_of_memory = false;
    s.stopped_meeting = ~u64{0};
    ++s.runs;
  }
  s.changed.notify_all();
  s.take_part(0);
  {
    std::unique_lock lock(s.mutex);
    s.changed.wait(lock, [&] { return s.left == s.slots.size(); });
    s.work = nullptr;
  }

  const std::vector<Slot> slots = std::exchange(s.slots, std::vector<Slot>(s.slots.size()));
  std::exception_ptr error = std::exchange(s.first_error, nullptr);
  const auto has_failed = [](const Slot& slot) { return slot.error != nullptr; };
  if (error && !s.was_deserted && !s.ran_out_of_memory && std::ranges::all_of(slots, has_failed)) {
    error = slots.front().error;
  } else if (error) {
    diverged = true;
  }
  const bool before = std::exchange(diverged, true);
  log_once(slots);
  diverged = before;
  if (error) std::rethrow_exception(error);
}

}  // namespace tanglewood::boost
