#include "backends/metal/host/queue.h"

#include <cstring>
#include <utility>

#include "backends/metal/program.h"
#include "runtime/process.h"

namespace tanglewood::metal {
namespace {

/// Spreads the cost of a commit, yet lets the GPU start while the host is still encoding.
constexpr unsigned dispatches_per_commit = 48;
/// A Metal queue blocks its caller at 64 unfinished command buffers.
constexpr std::size_t most_committed = 32;

}  // namespace

MetalQueue::MetalQueue(Gpu& gpu, const Device& device, QueueOptions options)
    : Queue(device, std::move(options)), gpu_(gpu), api_(gpu.api()), queue_(gpu.new_queue()) {}

MetalQueue::~MetalQueue() {
  if (fork_generation() != 0) return;
  const Pool pool(api_);
  commit();
  for (const Owned& commands : committed_) api_.wait_until_completed(commands.get());
}

Pool MetalQueue::enter() const {
  check_not_forked();
  return Pool(api_);
}

std::byte* MetalQueue::address(Buffer buffer) const {
  return static_cast<std::byte*>(api_.contents(static_cast<Id>(buffer.handle))) + buffer.offset;
}

Allocation MetalQueue::do_allocate(std::size_t bytes) {
  const Pool pool = enter();
  return gpu_.new_buffer(bytes);
}

void MetalQueue::do_write(Buffer to, const void* from) {
  const Pool pool = enter();
  if (used_since_wait_.contains(to.handle)) wait();
  std::memcpy(address(to), from, to.bytes);
}

void MetalQueue::do_read(Buffer from, void* to) {
  const Pool pool = enter();
  do_wait();
  std::memcpy(to, address(from), from.bytes);
}

void MetalQueue::do_wait() {
  const Pool pool = enter();
  commit();
  retire(0);
  used_since_wait_.clear();
}

void MetalQueue::do_launch(const Launch& launch) {
  const Pool pool = enter();
  Id pipeline = gpu_.pipeline(launch.kernel);
  for (Slices slices(launch); slices.next();) {
    Id commands = encoder();
    api_.set_pipeline(commands, pipeline);
    api_.set_bytes(commands, slices.words().data(), slices.words().size_bytes(), 0);
    UInteger index = 1;
    for (const Buffer& buffer : launch.buffers) {
      const Buffer bound = buffer.bytes != 0 ? buffer : Buffer{gpu_.placeholder()};
      api_.set_buffer(commands, static_cast<Id>(bound.handle), bound.offset, index++);
      used_since_wait_.insert(bound.handle);
    }
    api_.dispatch(commands, {slices.groups()}, {launch.kernel.group_size});

    open_threads_ += std::uint64_t{slices.groups()} * launch.kernel.group_size;
    if (++open_dispatches_ == dispatches_per_commit || open_threads_ >= Slices::max_threads / 2) {
      commit();
      retire(most_committed);
    }
  }
}

Id MetalQueue::encoder() {
  if (!encoder_) {
    open_ = api_.keep(api_.command_buffer(queue_.get()));
    encoder_ = api_.keep(api_.compute_encoder(open_.get()));
    if (!encoder_) fail("Metal has no more command buffers to give");
  }
  return encoder_.get();
}

void MetalQueue::commit() {
  if (!encoder_) return;
  api_.end_encoding(encoder_.get());
  encoder_.reset();
  api_.commit(open_.get());
  committed_.push_back(std::move(open_));
  open_dispatches_ = 0;
  open_threads_ = 0;
}

void MetalQueue::retire(std::size_t keep) {
  Owned failed;
  // After a failure nothing is left running, so that the queue can be used again.
  for (; committed_.size() > (failed ? 0 : keep); committed_.pop_front()) {
    Owned& oldest = committed_.front();
    api_.wait_until_completed(oldest.get());
    if (!failed && api_.status(oldest.get()) != status_completed) failed = std::move(oldest);
  }
  if (!failed) return;
  Id error = api_.error(failed.get());
  const std::string message = "Metal failed to run a kernel: " + api_.text(api_.description(error));
  if (api_.code(error) == error_out_of_memory) fail<OutOfMemory>(message);
  fail(message);
}

}  // namespace tanglewood::metal
