// Graph files as nested tuples, which `tanglewood.graph.data.graph_serialize` makes and takes:
//   graph       (id bits, formats stored, formats allowed, [node type], [edge type])
//   node type   (name, count, fields)
//   edge type   (source type, name, destination type, Relation, fields)
//   fields      read: {name: tensor}; written: [(name, kind, bits, contiguous CPU tensor)]
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "graph/error.h"
#include "graph/io/format.h"
#include "python/graph/relation.h"

namespace tanglewood::python {
namespace {

namespace files = graph::files;
using graph::End;
using File = nb::ndarray<const u8, nb::ndim<1>, nb::c_contig>;
using Tensors = nb::typed<nb::dict, nb::str, TensorResult>;

std::string_view bytes_in(const File& file) {
  return {reinterpret_cast<const char*>(file.data()), file.size()};
}

char* address_of(nb::handle tensor) {
  return reinterpret_cast<char*>(nb::cast<std::uintptr_t>(tensor.attr("data_ptr")()));
}

nb::object name_from(std::string_view bytes) {
  PyObject* name = PyUnicode_FromStringAndSize(bytes.data(), Py_ssize_t(bytes.size()));
  if (name != nullptr) return nb::steal(name);
  PyErr_Clear();
  fail<graph::GraphError>("it is damaged: a name is not UTF-8");
}

/// `empty(kind, bits, shape)` makes a tensor on the CPU.
Tensors loaded(const files::Fields& fields, const nb::callable& empty) {
  nb::dict tensors;
  for (const files::Field& field : fields) {
    const nb::object tensor = empty(field.kind, field.bits, field.shape);
    std::ranges::copy(field.bytes, address_of(tensor));
    tensors[name_from(field.name)] = tensor;
  }
  return tensors;
}

nb::tuple loaded(const files::StoredGraph& graph, const TorchDevice& cpu,
                 const nb::callable& empty) {
  nb::list nodes;
  for (const files::NodeType& type : graph.node_types) {
    nodes.append(nb::make_tuple(name_from(type.name), type.count, loaded(type.fields, empty)));
  }
  TorchQueue queue(cpu);
  const auto upload = [&](const std::vector<u32>& ids) {
    const Tensor tensor = queue.empty({ids.size()}, Scalar::int32);
    std::ranges::copy(ids, reinterpret_cast<u32*>(address_of(tensor.object)));
    return tensor.array<u32>();
  };
  nb::list edges;
  for (const files::EdgeType& type : graph.edge_types) {
    const auto& [src, dst] = type.edges;
    TorchRelation relation{{graph.node_types[type.src_type].count,
                            graph.node_types[type.dst_type].count,
                            upload(src),
                            upload(dst),
                            {std::ranges::is_sorted(src), std::ranges::is_sorted(dst)}},
                           &cpu};
    edges.append(nb::make_tuple(type.src_type, name_from(type.name), type.dst_type,
                                std::move(relation), loaded(type.fields, empty)));
  }
  return nb::make_tuple(graph.id_bits, graph.stored, graph.allowed, nodes, edges);
}

Tuple<nb::list, Tensors> read_graphs(const File& file,
                                     const std::optional<std::vector<i64>>& chosen,
                                     const nb::callable& empty) {
  const files::GraphReader reader(bytes_in(file));
  const TorchDevice& cpu = torch_device(nb::str("cpu"));
  nb::list graphs;
  for (std::size_t i = 0; i < (chosen ? chosen->size() : reader.size()); ++i) {
    const i64 index = chosen ? (*chosen)[i] : i64(i);
    if (u64(index) >= reader.size()) {
      fail<graph::GraphError>("it holds ", reader.size(), " graphs, and none is number ", index);
    }
    graphs.append(loaded(reader.graph(index), cpu, empty));
  }
  return nb::make_tuple(graphs, loaded(reader.labels(), empty));
}

files::Fields stored_fields(nb::handle fields) {
  files::Fields stored;
  for (const nb::handle field : fields) {
    const nb::object tensor = field[3];
    stored.push_back({nb::cast<std::string_view>(field[0]),
                      nb::cast<u8>(field[1]),
                      nb::cast<u8>(field[2]),
                      nb::cast<std::vector<std::int64_t>>(tensor.attr("shape")),
                      {address_of(tensor), nb::cast<std::size_t>(tensor.attr("nbytes"))}});
  }
  return stored;
}

files::StoredGraph stored_graph(nb::handle parts) {
  files::StoredGraph graph{
      nb::cast<u8>(parts[0]), nb::cast<u8>(parts[1]), nb::cast<u8>(parts[2]), {}, {}};
  for (const nb::handle type : parts[3]) {
    graph.node_types.push_back(
        {nb::cast<std::string_view>(type[0]), nb::cast<u32>(type[1]), stored_fields(type[2])});
  }
  for (const nb::handle type : parts[4]) {
    const auto& [relation, device] = nb::cast<const TorchRelation&>(type[3]);
    const TorchQueue queue(*device);
    graph.edge_types.push_back(
        {nb::cast<std::string_view>(type[1]),
         nb::cast<u32>(type[0]),
         nb::cast<u32>(type[2]),
         {queue->download(relation.ids(End::src)), queue->download(relation.ids(End::dst))},
         stored_fields(type[4])});
  }
  return graph;
}

files::Sink sink_to(nb::handle write) {
  return [write](std::string_view bytes) {
    constexpr std::size_t piece = std::size_t{1} << 24;
    for (; !bytes.empty(); bytes.remove_prefix(std::min(piece, bytes.size()))) {
      write(nb::bytes(bytes.data(), std::min(piece, bytes.size())));
    }
  };
}

void write_graphs(const nb::callable& write, const nb::iterable& labels, std::size_t count,
                  const nb::callable& graph_at) {
  nb::object current;  // the stored graph points into it
  files::write_graphs(sink_to(write), stored_fields(labels), count,
                      [&](std::size_t index) { return stored_graph(current = graph_at(index)); });
}

void define(nb::module_& module) {
  using namespace nb::literals;
  module.def("read_graphs", &read_graphs, "file"_a, "chosen"_a.none(), "empty"_a);
  module.def("write_graphs", &write_graphs, "write"_a, "labels"_a, "count"_a, "graph_at"_a);
  module.def(
      "read_tensors",
      [](const File& file, const nb::callable& empty) {
        return loaded(files::read_tensors(bytes_in(file)), empty);
      },
      "file"_a, "empty"_a);
  module.def(
      "write_tensors",
      [](const nb::callable& write, const nb::iterable& tensors) {
        files::write_tensors(sink_to(write), stored_fields(tensors));
      },
      "write"_a, "tensors"_a);
}

const Bindings bindings("graph", &define);

}  // namespace
}  // namespace tanglewood::python
