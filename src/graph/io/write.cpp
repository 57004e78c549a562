#include <numeric>
#include <span>
#include <string>

#include "graph/io/format.h"

namespace tanglewood::graph::files {
namespace {

using std::uint32_t;
using std::uint64_t;
using std::uint8_t;
using IdList = std::span<const uint32_t>;

/// A buffered writer that counts its bytes.
class Output {
 public:
  explicit Output(const Sink& sink) : sink_(sink) {}

  [[nodiscard]] uint64_t offset() const { return flushed_ + buffer_.size(); }

  void raw(std::string_view bytes) {
    if (buffer_.size() + bytes.size() > capacity) flush();
    if (bytes.size() > capacity) return send(bytes);
    buffer_ += bytes;
  }
  template <class T = uint64_t>
  void number(std::type_identity_t<T> value) {
    raw({reinterpret_cast<const char*>(&value), sizeof value});
  }
  void text(std::string_view bytes) {
    number(bytes.size());
    raw(bytes);
  }
  void flush() {
    send(buffer_);
    buffer_.clear();
  }

 private:
  static constexpr std::size_t capacity = std::size_t{1} << 20;

  void send(std::string_view bytes) {
    sink_(bytes);
    flushed_ += bytes.size();
  }

  const Sink& sink_;
  std::string buffer_;
  uint64_t flushed_ = 0;
};

void write_array_header(Output& out, uint8_t kind, uint8_t bits,
                        std::span<const std::int64_t> shape) {
  out.number(magic::array);
  out.number(0);
  out.number(1);  // the first CPU
  out.number<uint32_t>(shape.size());
  out.number<uint8_t>(kind);
  out.number<uint8_t>(bits);
  out.number<std::uint16_t>(1);
  for (const std::int64_t extent : shape) out.number(extent);
}

void write_fields(Output& out, const Fields& fields) {
  out.number(fields.size());
  for (const Field& field : fields) {
    out.text(field.name);
    write_array_header(out, field.kind, field.bits, field.shape);
    out.text(field.bytes);
  }
}

void write_ids(Output& out, IdList ids, uint8_t bits) {
  const std::int64_t shape[] = {std::int64_t(ids.size())};
  write_array_header(out, 0, bits, shape);
  if (bits == 32) return out.text({reinterpret_cast<const char*>(ids.data()), ids.size_bytes()});
  out.number(8 * ids.size());
  for (const uint32_t id : ids) out.number(id);
}

struct Axis {
  uint32_t size;
  IdList ids;
};

void write_coo(Output& out, Axis rows, Axis columns, uint8_t bits) {
  for (const uint64_t word : {magic::coo, uint64_t{columns.size}, uint64_t{rows.size}}) {
    out.number(word);
  }
  for (const IdList ids : {rows.ids, columns.ids, IdList{}}) write_ids(out, ids, bits);
  out.number<std::uint16_t>(0);  // neither is known to be sorted
}

void write_csr(Output& out, Axis rows, Axis columns, uint8_t bits) {
  std::vector<uint32_t> offsets(rows.size + std::size_t{1});
  for (const uint32_t row : rows.ids) ++offsets[row];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  std::vector<uint32_t> others(rows.ids.size());
  std::vector<uint32_t> edges(rows.ids.size());
  for (std::size_t edge = edges.size(); edge-- != 0;) {
    const uint32_t place = --offsets[rows.ids[edge]];
    others[place] = columns.ids[edge];
    edges[place] = edge;
  }
  for (const uint64_t word : {magic::csr, uint64_t{columns.size}, uint64_t{rows.size}}) {
    out.number(word);
  }
  for (const IdList ids : {IdList(offsets), IdList(others), IdList(edges)}) {
    write_ids(out, ids, bits);
  }
  out.number<uint8_t>(0);  // not known to be sorted
}

void write_schema(Output& out, uint32_t node_types, const Edges& edge_types) {
  out.number(magic::schema);
  write_csr(out, {node_types, edge_types.src}, {node_types, edge_types.dst}, 64);
}

void write_relation(Output& out, const StoredGraph& graph, const EdgeType& type) {
  out.number(magic::relation);
  out.number(set_mark + graph.stored);
  out.number(set_mark + graph.allowed);
  const uint32_t last_type = type.src_type == type.dst_type ? 0 : 1;
  const Axis src{graph.node_types.at(type.src_type).count, type.edges.src};
  const Axis dst{graph.node_types.at(type.dst_type).count, type.edges.dst};
  for (const Formats format : {coo, csr, csc}) {
    if ((graph.stored & format) == 0) continue;
    write_schema(out, last_type + 1, {{0}, {last_type}});
    if (format == coo) write_coo(out, src, dst, graph.id_bits);
    if (format == csr) write_csr(out, src, dst, graph.id_bits);
    if (format == csc) write_csr(out, dst, src, graph.id_bits);
  }
}

template <class Type, class Write>
void write_list(Output& out, const std::vector<Type>& items, const Write& write) {
  out.number(items.size());
  for (const Type& item : items) write(item);
}

void write_graph(Output& out, const StoredGraph& graph) {
  out.number(magic::graph);
  Edges links;
  for (const EdgeType& type : graph.edge_types) {
    links.src.push_back(type.src_type);
    links.dst.push_back(type.dst_type);
  }
  write_schema(out, graph.node_types.size(), links);
  write_list(out, graph.edge_types, [&](const auto& type) { write_relation(out, graph, type); });
  write_list(out, graph.node_types, [&](const auto& type) { out.number(type.count); });
  write_list(out, graph.node_types, [&](const auto& type) { write_fields(out, type.fields); });
  write_list(out, graph.edge_types, [&](const auto& type) { write_fields(out, type.fields); });
  write_list(out, graph.node_types, [&](const auto& type) { out.text(type.name); });
  write_list(out, graph.edge_types, [&](const auto& type) { out.text(type.name); });
}

uint64_t size_of(const Fields& fields) {
  const Sink nowhere = [](std::string_view /*bytes*/) {};
  Output out(nowhere);
  write_fields(out, fields);
  return out.offset();
}

}  // namespace

void write_graphs(const Sink& sink, const Fields& labels, std::size_t count,
                  const std::function<StoredGraph(std::size_t)>& graph) {
  Output out(sink);
  for (const uint64_t word : {magic::graph_file, version, heterograph_kind, uint64_t{count}}) {
    out.number(word);
  }
  out.raw(std::string(header_bytes - out.offset(), '\0'));
  out.number(header_bytes + 8 + size_of(labels));
  write_fields(out, labels);
  std::vector<uint64_t> offsets;
  for (std::size_t index = 0; index < count; ++index) {
    offsets.push_back(out.offset());
    write_graph(out, graph(index));
  }
  const uint64_t table_bytes = 8 * count + 8;
  out.number(table_bytes);
  write_list(out, offsets, [&](uint64_t offset) { out.number(offset); });
  out.number(table_bytes);
  out.flush();
}

void write_tensors(const Sink& sink, const Fields& tensors) {
  Output out(sink);
  out.number(magic::tensor_file);
  out.number(tensors.size());
  write_fields(out, tensors);
  out.flush();
}

}  // namespace tanglewood::graph::files
