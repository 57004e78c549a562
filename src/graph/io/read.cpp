#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <set>
#include <tuple>
#include <utility>

#include "graph/error.h"
#include "graph/io/format.h"

namespace tanglewood::graph::files {
namespace {

static_assert(std::endian::native == std::endian::little);

using std::int64_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

constexpr uint64_t max_ids = std::numeric_limits<std::int32_t>::max();

void require(bool holds, const char* fault) {
  if (!holds) fail<GraphError>("it is damaged: ", fault);
}

/// A bounds-checked reader. Nothing is allocated from a count in the file until the counted bytes
/// have been read.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] std::size_t left() const { return rest_.size(); }

  std::string_view take(uint64_t bytes) {
    require(bytes <= left(), "a part of it is cut short");
    return std::exchange(rest_, rest_.substr(bytes)).substr(0, bytes);
  }
  template <class T = uint64_t>
  T number() {
    T value;
    const std::string_view bytes = take(sizeof value);
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }
  uint32_t node_count() {
    const uint64_t count = number();
    if (count > max_ids) fail<GraphError>("it has ", count, " nodes of one type: too many");
    return count;
  }
  std::string_view text() { return take(number()); }
  void expect(uint64_t value, const char* fault) { require(number() == value, fault); }

 private:
  std::string_view rest_;
};

Field read_array(Cursor& in) {
  in.expect(magic::array, "an array is missing");
  in.take(16);  // a reserved word, and the device that it was on
  Field array;
  const auto rank = in.number<uint32_t>();
  array.kind = in.number<uint8_t>();
  array.bits = in.number<uint8_t>();
  const auto lanes = in.number<std::uint16_t>();
  require(rank <= 64 && lanes == 1 && array.bits >= 8 && std::has_single_bit(array.bits),
          "an array has an impossible type");
  int64_t bytes = array.bits / 8;
  for (uint32_t axis = 0; axis < rank; ++axis) {
    const int64_t extent = array.shape.emplace_back(in.number<int64_t>());
    require(extent >= 0 && !__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes),
            "an array has an impossible shape");
  }
  if (std::ranges::count(array.shape, 0) != 0) bytes = 0;
  in.expect(bytes, "an array's size is not that of its shape");
  array.bytes = in.take(bytes);
  return array;
}

Fields read_fields(Cursor& in) {
  Fields fields;
  std::set<std::string_view> names;
  for (uint64_t count = in.number(); count != 0; --count) {
    const std::string_view name = in.text();
    require(names.insert(name).second, "two tensors have one name");
    fields.emplace_back(read_array(in)).name = name;
  }
  return fields;
}

class Ids {
 public:
  explicit Ids(Cursor& in) : array_(read_array(in)) {
    require(array_.kind == 0 && (bits() == 32 || bits() == 64) && array_.shape.size() == 1,
            "ids are not a list of 32-bit or 64-bit integers");
    require(size() <= max_ids + 1, "a list of ids is too long");
  }

  [[nodiscard]] uint8_t bits() const { return array_.bits; }
  [[nodiscard]] std::size_t size() const { return array_.shape[0]; }
  [[nodiscard]] uint32_t below(uint64_t bound, std::size_t index) const {
    uint64_t id = 0;  // a negative one comes out too large
    const char* bytes = array_.bytes.data();
    bits() == 32 ? std::memcpy(&id, bytes + 4 * index, 4) : std::memcpy(&id, bytes + 8 * index, 8);
    require(id < bound, "an id is out of range");
    return id;
  }

 private:
  Field array_;
};

/// The entries of a sparse matrix by their ids, with rows as sources.
struct Matrix {
  uint32_t rows = 0, columns = 0;
  uint8_t id_bits = 0;
  Edges edges;
};

/// Reads the three arrays of a matrix whose shape is known.
void read_entries(Cursor& in, bool compressed, Matrix& matrix) {
  const Ids rows(in);
  const Ids columns(in);
  const Ids ids(in);
  const std::size_t count = columns.size();
  require(rows.size() == (compressed ? matrix.rows + std::size_t{1} : count) &&
              (ids.size() == 0 || ids.size() == count) && count <= max_ids,
          "the arrays of a sparse matrix differ in length");

  constexpr uint32_t unset = std::numeric_limits<uint32_t>::max();
  matrix.id_bits = rows.bits();
  auto& [src, dst] = matrix.edges;
  src.assign(count, unset);
  dst.resize(count);
  const auto place = [&](std::size_t entry, uint32_t row) {
    const std::size_t id = ids.size() == 0 ? entry : ids.below(count, entry);
    require(src[id] == unset, "two edges have one id");
    src[id] = row;
    dst[id] = columns.below(matrix.columns, entry);
  };
  std::size_t entry = 0;
  if (compressed) {
    require(rows.below(count + 1, 0) == 0, "offsets do not start at 0");
    for (uint32_t row = 0; row < matrix.rows; ++row) {
      const uint32_t end = rows.below(count + 1, row + 1);
      require(end >= entry, "offsets decrease");
      for (; entry < end; ++entry) place(entry, row);
    }
    require(entry == count, "offsets leave out some edges");
  }
  for (; entry < count; ++entry) place(entry, rows.below(matrix.rows, entry));
}

Matrix read_matrix(Cursor& in, bool compressed) {
  in.expect(compressed ? magic::csr : magic::coo, "a sparse matrix is missing");
  Matrix matrix;
  matrix.columns = in.node_count();
  matrix.rows = in.node_count();
  read_entries(in, compressed, matrix);
  in.take(compressed ? 1 : 2);  // whether they are sorted
  return matrix;
}

/// A small graph whose nodes are node types, and whose edges are edge types.
Matrix read_schema(Cursor& in) {
  in.expect(magic::schema, "a list of types is missing");
  Matrix schema = read_matrix(in, /*compressed=*/true);
  require(schema.rows == schema.columns && !schema.edges.src.empty(), "the types make no graph");
  return schema;
}

uint8_t read_formats(Cursor& in) {
  const uint64_t code = in.number();
  constexpr uint8_t numbered[] = {all_formats, coo, csr, csc};
  if (code < std::size(numbered)) return numbered[code];
  require(code > set_mark && code <= set_mark + all_formats, "a sparse format is unknown");
  return code - set_mark;
}

Matrix read_relation(Cursor& in, StoredGraph& graph) {
  in.expect(magic::relation, "a relation is missing");
  graph.stored = read_formats(in);
  graph.allowed = read_formats(in);
  Matrix first;
  for (const Formats format : {coo, csr, csc}) {
    if ((graph.stored & format) == 0) continue;
    read_schema(in);
    Matrix matrix = read_matrix(in, format != coo);
    if (format == csc) {
      std::swap(matrix.rows, matrix.columns);
      std::swap(matrix.edges.src, matrix.edges.dst);
    }
    if (first.id_bits == 0) {
      first = std::move(matrix);
    } else {
      require(first.edges.src == matrix.edges.src && first.edges.dst == matrix.edges.dst,
              "a relation's sparse formats disagree");
    }
  }
  return first;
}

/// Reads a list that has an item for each of `types`.
template <class Type, class Read>
void for_each_type(Cursor& in, std::vector<Type>& types, const Read& read) {
  in.expect(types.size(), "a list does not have one item for each type");
  for (Type& type : types) read(type);
}

void check_rows(const Fields& fields, std::size_t rows) {
  for (const Field& field : fields) {
    require(!field.shape.empty() && std::cmp_equal(field.shape[0], rows),
            "a feature has the wrong number of rows");
  }
}

void check_types(const StoredGraph& graph) {
  std::set<std::string_view> nodes;
  for (const NodeType& type : graph.node_types) {
    require(nodes.insert(type.name).second, "two node types have one name");
    check_rows(type.fields, type.count);
  }
  std::set<std::tuple<uint32_t, std::string_view, uint32_t>> edges;
  for (const EdgeType& type : graph.edge_types) {
    require(edges.emplace(type.src_type, type.name, type.dst_type).second,
            "two edge types are the same");
    check_rows(type.fields, type.edges.src.size());
  }
}

/// A graph of version 1 has one type of node and of edge, and is stored as its CSC.
StoredGraph read_early_graph(Cursor in) {
  Cursor ahead = in;
  const std::size_t offsets = Ids(ahead).size();
  require(offsets > 0, "a graph has no offsets");
  Matrix matrix;
  matrix.rows = matrix.columns = offsets - 1;
  read_entries(in, /*compressed=*/true, matrix);
  std::swap(matrix.edges.src, matrix.edges.dst);
  StoredGraph graph{matrix.id_bits, csc, all_formats, {}, {}};
  graph.node_types.push_back({"_U", matrix.rows, read_fields(in)});  // as DGL names it
  graph.edge_types.push_back({"_E", 0, 0, std::move(matrix.edges), read_fields(in)});
  require(in.left() == 0, "stray bytes follow a graph");
  check_types(graph);
  return graph;
}

/// The bytes of each graph, from a list of their offsets. The first is at `start`.
std::vector<std::string_view> split_graphs(std::string_view file, Cursor& table, uint64_t count,
                                           uint64_t start, uint64_t end) {
  std::vector<std::string_view> graphs;
  if (count != 0) table.expect(start, "the graphs do not follow the labels");
  for (uint64_t index = 1; index <= count; ++index) {
    const uint64_t next = index < count ? table.number() : end;
    require(start < next && next <= end, "the graphs' offsets are out of order");
    graphs.push_back(file.substr(start, next - start));
    start = next;
  }
  return graphs;
}

}  // namespace

GraphReader::GraphReader(std::string_view file) {
  Cursor header(file);
  if (file.size() < 8 || header.number() != magic::graph_file) {
    fail<GraphError>("it is not a file of save_graphs");
  }
  const uint64_t found = header.number();
  is_early_ = found == 1;
  if (is_early_) {
    header.take(header_bytes - 16);
    const uint64_t count = header.number();
    require(count <= header.left() / 24, "a part of it is cut short");
    const auto list = [&] {
      header.expect(count, "a list does not have one item for each graph");
      return Cursor(header.take(8 * count));
    };
    Cursor offsets = list();
    list();  // the numbers of nodes
    list();  // and of edges
    labels_ = read_fields(header);
    require(count != 0 || header.left() == 0, "stray bytes follow the labels");
    graphs_ = split_graphs(file, offsets, count, file.size() - header.left(), file.size());
    return;
  }
  if (found != version) {
    fail<GraphError>("it has version ", found, ", and only versions 1 and ", version, " are read");
  }
  header.expect(heterograph_kind, "its kind of graph is unknown");
  const uint64_t count = header.number();
  header.take(header_bytes - 32);
  const uint64_t start = header.number();
  labels_ = read_fields(header);
  require(start == file.size() - header.left(), "the graphs do not follow the labels");

  // The file ends with the graphs' offsets, and with the size of that list on both sides of it.
  require(count <= header.left() / 8 && 8 * count + 24 <= header.left(), "its end is missing");
  const uint64_t table_bytes = 8 * count + 8;
  const uint64_t end = file.size() - table_bytes - 16;
  Cursor table(file.substr(end));
  table.expect(table_bytes, "its end is missing");
  table.expect(count, "its end is missing");
  graphs_ = split_graphs(file, table, count, start, end);
  table.expect(table_bytes, "its end is missing");
}

StoredGraph GraphReader::graph(std::size_t index) const {
  Cursor in(graphs_.at(index));
  if (is_early_) return read_early_graph(in);
  in.expect(magic::graph, "a graph is missing");
  const Matrix schema = read_schema(in);
  StoredGraph graph;
  std::vector<std::pair<uint32_t, uint32_t>> sizes;
  in.expect(schema.edges.src.size(), "a list does not have one item for each type");
  for (std::size_t type = 0; type < schema.edges.src.size(); ++type) {
    Matrix matrix = read_relation(in, graph);
    require(type == 0 || matrix.id_bits == graph.id_bits, "relations differ in their id type");
    graph.id_bits = matrix.id_bits;
    sizes.emplace_back(matrix.rows, matrix.columns);
    graph.edge_types.push_back(
        {{}, schema.edges.src[type], schema.edges.dst[type], std::move(matrix.edges), {}});
  }
  graph.node_types.resize(schema.rows);
  for_each_type(in, graph.node_types, [&](NodeType& type) { type.count = in.node_count(); });
  for_each_type(in, graph.node_types, [&](NodeType& type) { type.fields = read_fields(in); });
  for_each_type(in, graph.edge_types, [&](EdgeType& type) { type.fields = read_fields(in); });
  for_each_type(in, graph.node_types, [&](NodeType& type) { type.name = in.text(); });
  for_each_type(in, graph.edge_types, [&](EdgeType& type) { type.name = in.text(); });
  require(in.left() == 0, "stray bytes follow a graph");

  for (std::size_t type = 0; type < sizes.size(); ++type) {
    const EdgeType& edges = graph.edge_types[type];
    require(sizes[type] == std::pair(graph.node_types[edges.src_type].count,
                                     graph.node_types[edges.dst_type].count),
            "a relation disagrees with the numbers of nodes");
  }
  check_types(graph);
  return graph;
}

Fields read_tensors(std::string_view file) {
  Cursor in(file);
  if (file.size() < 8 || in.number() != magic::tensor_file) {
    fail<GraphError>("it is not a file of save_tensors");
  }
  const uint64_t count = in.number();
  Fields tensors = read_fields(in);
  require(tensors.size() == count && in.left() == 0, "it does not hold as many tensors as it says");
  return tensors;
}

}  // namespace tanglewood::graph::files
