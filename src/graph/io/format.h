// The files of DGL's `save_graphs` and `save_tensors`; docs/graph-files.md has the
// layout. What is read or written here points into memory that the caller keeps.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace tanglewood::graph::files {

namespace magic {
constexpr std::uint64_t graph_file = 0xDD2E4FF046B4A13F;
constexpr std::uint64_t tensor_file = 0xDD5A9FBE3FA2443F;
constexpr std::uint64_t graph = 0xDD589FBE35224ABF;
constexpr std::uint64_t schema = 0xDD3C5FFE20046ABF;
constexpr std::uint64_t relation = 0xDD2E60F0F6B4A127;
constexpr std::uint64_t coo = 0xDD61FFD305DFF127;
constexpr std::uint64_t csr = 0xDD6CD31205DFF127;
constexpr std::uint64_t array = 0xDD5E40F096B4A13F;
}  // namespace magic

constexpr std::uint64_t version = 2;
constexpr std::uint64_t heterograph_kind = 2;
constexpr std::size_t header_bytes = 4096;

/// Sets of sparse formats. In a file this mark tells a set from the single number that it once was.
enum Formats : std::uint8_t { coo = 1, csr = 2, csc = 4, all_formats = 7 };
constexpr std::uint64_t set_mark = std::uint64_t{1} << 32;

struct Field {
  std::string_view name;
  std::uint8_t kind = 0;  // as in DLPack: 0 signed, 1 unsigned, 2 float, 4 bfloat
  std::uint8_t bits = 0;
  std::vector<std::int64_t> shape;
  std::string_view bytes;
};
using Fields = std::vector<Field>;

struct NodeType {
  std::string_view name;
  std::uint32_t count = 0;
  Fields fields;
};

/// The ends of each edge, in order of edge id.
struct Edges {
  std::vector<std::uint32_t> src, dst;
};

struct EdgeType {
  std::string_view name;
  std::uint32_t src_type = 0, dst_type = 0;
  Edges edges;
  Fields fields;
};

struct StoredGraph {
  std::uint8_t id_bits = 64;
  std::uint8_t stored = coo, allowed = all_formats;
  std::vector<NodeType> node_types;
  std::vector<EdgeType> edge_types;
};

/// Reads graphs one by one. A damaged file throws GraphError, every id that is returned is in
/// range, and the memory that is used is at most a small multiple of the file's size.
class GraphReader {
 public:
  explicit GraphReader(std::string_view file);

  [[nodiscard]] std::size_t size() const { return graphs_.size(); }
  [[nodiscard]] const Fields& labels() const { return labels_; }
  [[nodiscard]] StoredGraph graph(std::size_t index) const;

 private:
  bool is_early_ = false;  // of version 1
  Fields labels_;
  std::vector<std::string_view> graphs_;
};

Fields read_tensors(std::string_view file);

using Sink = std::function<void(std::string_view)>;

/// Asks for each of `count` graphs in turn, so only one is held at a time.
void write_graphs(const Sink& sink, const Fields& labels, std::size_t count,
                  const std::function<StoredGraph(std::size_t)>& graph);

void write_tensors(const Sink& sink, const Fields& tensors);

}  // namespace tanglewood::graph::files
