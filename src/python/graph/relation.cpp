#include "python/graph/relation.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>

namespace tanglewood::python {

using graph::End;
using graph::GraphError;
using graph::Relation;

namespace {

graph::ImportedIds imported(TorchQueue& queue, nb::handle tensor, u64 bound,
                            std::string_view what) {
  const Tensor ids = queue.view(tensor);
  if (ids.shape.size() != 1) {
    fail<GraphError>("expected a tensor with one ", what, " in each row, but it has ",
                     ids.shape.size(), " dimensions");
  }
  return graph::import_ids(queue, ids, bound, what);
}

void from_tensors(TorchRelation* self, nb::handle src, nb::handle dst, std::optional<i64> num_src,
                  std::optional<i64> num_dst) {
  TorchQueue queue(device_of(src));
  const auto side = [&](nb::handle ids, std::optional<i64> nodes, std::string_view what) {
    const u32 bound = graph::checked_count(nodes.value_or(graph::max_count), "nodes");
    graph::ImportedIds found = imported(queue, ids, bound, what);
    if (nodes) found.bound = bound;
    return found;
  };
  const auto from = side(src, num_src, "source node id");
  const auto to = side(dst, num_dst, "destination node id");
  new (self) TorchRelation{{from.bound, to.bound, from.ids, to.ids, {from.sorted, to.sorted}},
                           &queue.device()};
}

TorchRelation of_segments(nb::handle lengths, i64 total) {
  TorchQueue queue(device_of(lengths));
  const u32 items = graph::checked_count(total, "rows");
  const auto checked = imported(queue, lengths, u64{items} + 1, "segment length").ids;
  const Relation segments = Relation::of_segments(queue, checked, items);
  const auto last = segments.adjacency(queue, End::dst).offsets.subspan(checked.size(), 1);
  if (const u32 sum = queue->download(last)[0]; sum != items) {
    fail<GraphError>("the segments hold ", sum, " rows in all, but there are ", items);
  }
  return {segments, &queue.device()};
}

nb::object ids(const TorchRelation& self, std::string_view end, nb::handle dtype) {
  TorchQueue queue(*self.device);
  return ids_tensor(queue, self.relation.ids(end_named(end)), scalar_of(dtype));
}

nb::tuple adjacency(const TorchRelation& self, std::string_view end, nb::handle dtype) {
  TorchQueue queue(*self.device);
  const Scalar type = scalar_of(dtype);
  const graph::Adjacency& rows = self.relation.adjacency(queue, end_named(end));
  return nb::make_tuple(ids_tensor(queue, rows.offsets, type),
                        ids_tensor(queue, rows.neighbors, type),
                        ids_tensor(queue, rows.edges, type));
}

nb::object degrees(const TorchRelation& self, std::string_view end, nb::handle dtype) {
  TorchQueue queue(*self.device);
  return ids_tensor(queue, self.relation.degrees(queue, end_named(end)), scalar_of(dtype));
}

std::pair<u32, u32> degree_range(const TorchRelation& self, std::string_view end) {
  const auto [least, most] = self.relation.degree_range(TorchQueue(*self.device), end_named(end));
  return {least, most};
}

nb::object narrow_ids(const TorchRelation& self, End end) {
  TorchQueue queue(*self.device);
  return ids_tensor(queue, self.relation.ids(end), Scalar::int32);
}

void define(nb::module_& module) {
  using Self = const TorchRelation&;
  nb::set_leak_warnings(false);  // the bridge keeps its backends for good
  const nb::exception<GraphError> error(module, "DGLError");
  nb::class_<TorchRelation>(module, "Relation", nb::is_weak_referenceable())
      .def("__init__", &from_tensors, nb::arg("src"), nb::arg("dst"),
           nb::arg("num_src") = nb::none(), nb::arg("num_dst") = nb::none())
      .def_static("of_segments", &of_segments)
      .def_prop_ro("num_src", [](Self self) { return self.relation.num_nodes(End::src); })
      .def_prop_ro("num_dst", [](Self self) { return self.relation.num_nodes(End::dst); })
      .def_prop_ro("num_edges", [](Self self) { return self.relation.num_edges(); })
      .def_prop_ro("device", [](Self self) { return self.device->device; })
      .def("ids", &ids)
      .def("adjacency", &adjacency)
      .def("has_adjacency",
           [](Self self, std::string_view end) {
             return self.relation.has_adjacency(end_named(end));
           })
      .def("build_adjacency",
           [](Self self, std::string_view end) {
             self.relation.adjacency(TorchQueue(*self.device), end_named(end));
           })
      .def("degrees", &degrees)
      .def("degree_range", &degree_range)
      .def("reversed",
           [](Self self) { return TorchRelation{self.relation.reversed(), self.device}; })
      .def("resized",
           [](Self self, i64 num_src, i64 num_dst) {
             return TorchRelation{self.relation.resized(graph::checked_count(num_src, "nodes"),
                                                        graph::checked_count(num_dst, "nodes")),
                                  self.device};
           })
      .def("__getstate__",
           [](Self self) {
             return nb::make_tuple(narrow_ids(self, End::src), narrow_ids(self, End::dst),
                                   self.relation.num_nodes(End::src),
                                   self.relation.num_nodes(End::dst));
           })
      .def("__setstate__", [](TorchRelation& self, const nb::tuple& state) {
        from_tensors(&self, state[0], state[1], nb::cast<i64>(state[2]), nb::cast<i64>(state[3]));
      });
}

const Bindings bindings("graph", &define);

}  // namespace

End end_named(std::string_view name) {
  if (name != "src" && name != "dst") {
    fail<GraphError>("an end of an edge is 'src' or 'dst', not '", name, "'");
  }
  return name == "src" ? End::src : End::dst;
}

Array<u32> checked_ids(TorchQueue& queue, nb::handle tensor, u64 bound, std::string_view what) {
  return imported(queue, tensor, bound, std::string(what) + " id").ids;
}

nb::object ids_tensor(TorchQueue& queue, Span<const u32> ids, Scalar type) {
  const Tensor tensor = queue.empty({ids.size()}, type);
  graph::export_ids(queue, ids, tensor);
  return tensor.object;
}

}  // namespace tanglewood::python
