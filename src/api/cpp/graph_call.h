// The state behind the public graph classes, and the checks that every public call makes.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/ops/features.h"
#include "tanglewood/graph.h"

namespace tanglewood::detail {

struct StreamState {
  std::unique_ptr<Queue> queue;
};
using SharedStream = std::shared_ptr<const StreamState>;

// In each state the stream comes first, so that it outlives the memory.

struct RowsState {
  SharedStream stream;
  graph::OwnedFeatures matrix;  // without an owner in a view
  bool writable = true;
  /// For read-only ids that the library made: all lie below it, so they need no check.
  std::optional<u32> id_bound{};
};

struct GraphState {
  SharedStream stream;
  graph::Relation relation;
};

struct GraphAccess {
  template <class Public>
  static const auto& state(const Public& object) {
    return object.state_;
  }

  template <class Public, class State>
  static Public make(State state) {
    return Public(std::make_shared<const State>(std::move(state)));
  }

  static DeviceStream stream(SharedStream state) { return DeviceStream(std::move(state)); }
};

/// Ids that a graph or block holds, as read-only rows. All lie below `bound`.
DeviceRows rows_of_ids(const SharedStream& stream, const Array<u32>& ids, u32 bound);

Scalar scalar_of(DataType type);

/// One public call. It checks each argument, and remembers the inputs that `out` must not overlap.
class Call {
 public:
  explicit Call(SharedStream stream) : stream_(std::move(stream)) {}

  [[nodiscard]] Queue& queue() const { return *stream_->queue; }

  /// Rows of any type, which must be on this stream.
  const graph::OwnedFeatures& input(const DeviceRows& rows, std::string_view what);
  /// The same, of a floating-point type that the device can compute in.
  const graph::Features& features(const DeviceRows& rows, std::string_view what);
  /// A column of ids below `bound`, in memory that the caller cannot write to.
  graph::ImportedIds ids(const DeviceRows& rows, u32 bound, std::string_view what);
  /// Counts the ids of a relation among the inputs, since they may be the caller's memory.
  void reads(const graph::Relation& relation);

  /// `out` if it is given and fits, and else new rows. It comes after all inputs.
  [[nodiscard]] DeviceRows output(const OptionalRows& out, Scalar type, u64 rows, u64 width) const;

 private:
  [[nodiscard]] const RowsState& on_this_stream(const DeviceRows& rows,
                                                std::string_view what) const;

  SharedStream stream_;
  std::vector<Buffer> inputs_;
};

inline const graph::Features& matrix_of(const DeviceRows& rows) {
  return GraphAccess::state(rows)->matrix;
}

/// Returns `body(call)`, and puts the name of the public function before any complaint.
template <class Body>
auto run_call(const char* name, const SharedStream& stream, const Body& body) {
  try {
    Call call(stream);
    return body(call);
  } catch (const graph::GraphError& error) {
    fail(name, ": ", error.what());
  }
}

}  // namespace tanglewood::detail
