// Queues, command buffers and encoders. Work runs as late as Metal allows, when it is waited for,
// so a host that reads or overwrites memory too early gets a wrong result.
#include <cstring>
#include <deque>
#include <utility>

#include "emulator/dispatch.h"
#include "objc/metal.h"

namespace tanglewood::stand_in {
namespace {

using std::make_shared;
using std::shared_ptr;
using NSUInteger = std::uint64_t;

struct MTLSize {
  NSUInteger width, height, depth;
};

enum class Status : std::uint8_t { not_enqueued = 0, committed = 2, completed = 4, error = 5 };
constexpr std::int64_t page_fault = 3;
constexpr std::size_t max_command_buffers = 64;

struct Binding {
  shared_ptr<MTLBuffer> buffer;
  std::span<std::byte> bytes;
};

struct Dispatch {
  shared_ptr<MTLComputePipelineState> pipeline;
  std::vector<Binding> bindings;
  NSUInteger groups = 0;
  NSUInteger group_size = 0;
};

struct MTLCommandBuffer;

struct MTLCommandQueue : Object {
  explicit MTLCommandQueue(NSUInteger index) : device(index) {}
  NSUInteger device;
  std::deque<shared_ptr<MTLCommandBuffer>> committed;
  void check_release() const override {
    require(committed.empty(), "a queue was released with work whose status nobody checked");
  }
};

struct MTLCommandBuffer : Object {
  shared_ptr<MTLCommandQueue> queue;
  std::vector<Dispatch> dispatches;
  Status status = Status::not_enqueued;
  bool encoding = false;
  shared_ptr<NSError> error;
};

struct MTLComputeCommandEncoder : Object {
  shared_ptr<MTLCommandBuffer> commands;  // null once it has ended
  Dispatch state;
  void check_release() const override {
    require(commands == nullptr, "command encoder released without endEncoding");
  }
};

using Encoder = MTLComputeCommandEncoder;

void run(MTLCommandBuffer& commands) {
  if (const auto code = std::exchange(machine().next_failure, std::nullopt)) {
    commands.error = make_shared<NSError>(*code, concat("command buffer error ", *code));
  }
  for (const Dispatch& dispatch : std::exchange(commands.dispatches, {})) {
    if (commands.error) break;
    emulator::Bindings bindings;
    for (std::size_t i = 0; i < dispatch.bindings.size(); ++i) {
      if (dispatch.bindings[i].buffer) bindings[i] = dispatch.bindings[i].bytes;
    }
    try {
      emulator::dispatch(dispatch.pipeline->program, bindings, dispatch.groups,
                         dispatch.group_size);
    } catch (const Error& fault) {
      commands.error = make_shared<NSError>(page_fault, fault.what());
    }
  }
  commands.status = commands.error ? Status::error : Status::completed;
}

Id command_buffer(MTLCommandQueue& queue) {
  require(queue.committed.size() < max_command_buffers, "the queue is full, and would block");
  const auto commands = make_shared<MTLCommandBuffer>();
  commands->queue = std::static_pointer_cast<MTLCommandQueue>(queue.shared_from_this());
  return lend(commands);
}

Id compute_encoder(MTLCommandBuffer& commands) {
  require(commands.status == Status::not_enqueued, "the command buffer is already committed");
  require(!std::exchange(commands.encoding, true), "an encoder is already encoding");
  const auto encoder = make_shared<Encoder>();
  encoder->commands = std::static_pointer_cast<MTLCommandBuffer>(commands.shared_from_this());
  return lend(encoder);
}

void commit(MTLCommandBuffer& commands) {
  require(commands.status == Status::not_enqueued, "the command buffer is already committed");
  require(!commands.encoding, "commit with an encoder that has not ended");
  commands.status = Status::committed;
  commands.queue->committed.push_back(
      std::static_pointer_cast<MTLCommandBuffer>(commands.shared_from_this()));
  ++machine().commits;
}

void wait_until_completed(MTLCommandBuffer& commands) {
  require(commands.status != Status::not_enqueued, "waiting before commit would never end");
  for (auto& queued = commands.queue->committed; commands.status == Status::committed;
       queued.pop_front()) {
    run(*queued.front());
  }
}

Dispatch& state_of(Encoder& encoder) {
  require(encoder.commands != nullptr, "the encoder has ended");
  return encoder.state;
}

void attach(Encoder& encoder, const shared_ptr<MTLBuffer>& buffer, NSUInteger offset,
            NSUInteger index) {
  require(index < emulator_abi::buffer_slots, "buffer index ", index, " must be below 31");
  require(offset < buffer->length, "offset ", offset, " must be below the buffer's length");
  std::vector<Binding>& bindings = state_of(encoder).bindings;
  require(!buffer->device || buffer->device == encoder.commands->queue->device,
          "the buffer is associated with a different device");
  if (index >= bindings.size()) bindings.resize(index + 1);
  bindings[index] = {buffer, {buffer->data + offset, buffer->length - offset}};
}

void set_bytes(Encoder& encoder, const void* bytes, NSUInteger length, NSUInteger index) {
  require(bytes != nullptr && length != 0 && length <= 4096, "setBytes takes 1 to 4096 bytes");
  const auto copy = make_shared<MTLBuffer>(length);
  std::memcpy(copy->data, bytes, length);
  attach(encoder, copy, 0, index);
}

void dispatch_groups(Encoder& encoder, MTLSize groups, MTLSize group_size) {
  Dispatch dispatch = state_of(encoder);
  require(dispatch.pipeline != nullptr, "no compute pipeline state is set");
  require(groups.height * groups.depth * group_size.height * group_size.depth == 1,
          "only one dimension is imitated, and no size may be zero");
  const emulator::Program& program = dispatch.pipeline->program;
  dispatch.groups = groups.width;
  dispatch.group_size = group_size.width;
  dispatch.bindings.resize(emulator_abi::buffer_slots);
  for (std::size_t i = 0; i < dispatch.bindings.size(); ++i) {
    std::span<std::byte>& bytes = dispatch.bindings[i].bytes;
    if (!program.slots[i].used) continue;
    require(bytes.size() >= program.slots[i].item_bytes, program.name, ": buffer ", i,
            " is missing, or has no room for one item");
    if (i < known_lengths()->size())
      bytes = bytes.first(std::min(bytes.size(), known_lengths()->at(i)));
  }
  encoder.commands->dispatches.push_back(std::move(dispatch));
  ++machine().dispatches;
}

void end_encoding(Encoder& encoder) {
  state_of(encoder) = {};
  std::exchange(encoder.commands, nullptr)->encoding = false;
}

[[maybe_unused]] const bool defined = [] {
  method("commandBuffer", &command_buffer);
  method("computeCommandEncoder", &compute_encoder);
  method("commit", &commit);
  method("waitUntilCompleted", &wait_until_completed);
  method("status", +[](MTLCommandBuffer& self) { return self.status; });
  method("error", +[](MTLCommandBuffer& self) { return self.error ? lend(self.error) : Id::nil; });
  method(
      "setComputePipelineState:", +[](Encoder& self, Id pipeline) {
        state_of(self).pipeline = object_as<MTLComputePipelineState>(pipeline);
      });
  method(
      "setBuffer:offset:atIndex:",
      +[](Encoder& self, Id buffer, NSUInteger offset, NSUInteger index) {
        attach(self, object_as<MTLBuffer>(buffer), offset, index);
      });
  method("setBytes:length:atIndex:", &set_bytes);
  method("dispatchThreadgroups:threadsPerThreadgroup:", &dispatch_groups);
  method("endEncoding", &end_encoding);
  return true;
}();

}  // namespace

std::vector<std::size_t>* known_lengths() {
  thread_local std::vector<std::size_t> lengths;
  return &lengths;
}

Id new_command_queue(NSUInteger device) { return give(make_shared<MTLCommandQueue>(device)); }

}  // namespace tanglewood::stand_in
