#include "python/graph/relation.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include "graph/structure/on_host.h"

namespace tanglewood::python {

using graph::End;
using graph::GraphError;
using graph::Relation;

namespace {

Tensor id_column(TorchQueue& queue, nb::handle tensor, std::string_view what) {
  Tensor ids = queue.view(tensor);
  if (ids.shape.size() != 1) {
    fail<GraphError>("expected a tensor with one ", what, " in each row, but it has ",
                     ids.shape.size(), " dimensions");
  }
  return ids;
}

graph::ImportedIds imported(TorchQueue& queue, nb::handle tensor, u64 bound,
                            std::string_view what) {
  return graph::import_ids(queue, id_column(queue, tensor, what), bound, what);
}

void from_tensors(TorchRelation* self, TensorArg src, TensorArg dst, std::optional<i64> num_src,
                  std::optional<i64> num_dst) {
  constexpr std::string_view source = "source node id";
  constexpr std::string_view destination = "destination node id";
  TorchQueue queue(device_of(src));
  const u32 src_bound = graph::checked_count(num_src.value_or(graph::max_count), "nodes");
  const u32 dst_bound = graph::checked_count(num_dst.value_or(graph::max_count), "nodes");
  const Tensor sources = id_column(queue, src, source);
  const Tensor destinations = id_column(queue, dst, destination);
  const auto [from, to] = graph::import_ids(queue, {sources, src_bound, source},
                                            {destinations, dst_bound, destination});
  new (self) TorchRelation{{num_src ? src_bound : from.bound,
                            num_dst ? dst_bound : to.bound,
                            from.ids,
                            to.ids,
                            {from.sorted, to.sorted}},
                           &queue.device()};
}

TorchRelation of_segments(TensorArg lengths, i64 total) {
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

TensorResult ids(const TorchRelation& self, std::string_view end, DtypeArg dtype) {
  TorchQueue queue(*self.device);
  return ids_tensor(queue, self.relation.ids(end_named(end)), scalar_of(dtype));
}

Tuple<TensorResult, TensorResult, TensorResult> adjacency(const TorchRelation& self,
                                                          std::string_view end, DtypeArg dtype) {
  TorchQueue queue(*self.device);
  const Scalar type = scalar_of(dtype);
  const graph::Adjacency& rows = self.relation.adjacency(queue, end_named(end));
  return nb::make_tuple(ids_tensor(queue, rows.offsets, type),
                        ids_tensor(queue, rows.neighbors, type),
                        ids_tensor(queue, rows.edges, type));
}

TensorResult degrees(const TorchRelation& self, std::string_view end, DtypeArg dtype) {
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

bool has_ids(const TorchRelation& self, TensorArg src, TensorArg dst) {
  TorchQueue queue(*self.device);
  return same_ids(queue, self.relation.ids(End::src), src) &&
         same_ids(queue, self.relation.ids(End::dst), dst);
}

TorchRelation with_row_order(const TorchRelation& self, std::string_view end, TensorArg edges) {
  TorchQueue queue(*self.device);
  const u32 count = self.relation.num_edges();
  const auto order = checked_ids(queue, edges, count, "edge");
  const auto rows = graph::gather(queue, self.relation.ids(end_named(end)), order);
  const Values sorted{rows.buffer(), Scalar::int32};
  if (order.size() != count || !graph::import_ids(queue, sorted, graph::max_count, "node").sorted) {
    fail<graph::GraphError>("expected all ", count, " edges, in order of their nodes");
  }
  return {self.relation.with_row_order(queue, end_named(end), order), self.device};
}

/// By the names of the ends that have one.
nb::dict row_orders(const TorchRelation& self) {
  nb::dict orders;
  for (const char* end : {"src", "dst"}) {
    if (const auto edges = self.relation.row_order(end_named(end)); !edges.empty()) {
      TorchQueue queue(*self.device);
      orders[end] = ids_tensor(queue, edges, Scalar::int32);
    }
  }
  return orders;
}

void define(nb::module_& module) {
  using namespace nb::literals;
  using Self = const TorchRelation&;
  nb::set_leak_warnings(false);  // the bridge keeps its backends for good
  const nb::exception<GraphError> error(module, "DGLError");
  nb::class_<TorchRelation>(module, "Relation", nb::is_weak_referenceable())
      .def("__init__", &from_tensors, "src"_a, "dst"_a, "num_src"_a = nb::none(),
           "num_dst"_a = nb::none())
      .def_static("of_segments", &of_segments, "lengths"_a, "total"_a)
      .def_prop_ro("num_src", [](Self self) { return self.relation.num_nodes(End::src); })
      .def_prop_ro("num_dst", [](Self self) { return self.relation.num_nodes(End::dst); })
      .def_prop_ro("num_edges", [](Self self) { return self.relation.num_edges(); })
      .def_prop_ro("device", [](Self self) -> DeviceResult { return self.device->device; })
      .def("ids", &ids, "end"_a, "dtype"_a)
      .def("has_ids", &has_ids, "src"_a, "dst"_a)
      .def("adjacency", &adjacency, "end"_a, "dtype"_a)
      .def(
          "has_adjacency",
          [](Self self, std::string_view end) {
            return self.relation.has_adjacency(end_named(end));
          },
          "end"_a)
      .def(
          "build_adjacency",
          [](Self self, std::string_view end) {
            self.relation.adjacency(TorchQueue(*self.device), end_named(end));
          },
          "end"_a)
      .def("degrees", &degrees, "end"_a, "dtype"_a)
      .def("degree_range", &degree_range, "end"_a)
      .def("reversed",
           [](Self self) { return TorchRelation{self.relation.reversed(), self.device}; })
      .def(
          "resized",
          [](Self self, i64 num_src, i64 num_dst) {
            return TorchRelation{self.relation.resized(graph::checked_count(num_src, "nodes"),
                                                       graph::checked_count(num_dst, "nodes")),
                                 self.device};
          },
          "num_src"_a, "num_dst"_a)
      .def("with_row_order", &with_row_order, "end"_a, "edges"_a)
      .def("__getstate__",
           [](Self self) {
             return nb::make_tuple(narrow_ids(self, End::src), narrow_ids(self, End::dst),
                                   self.relation.num_nodes(End::src),
                                   self.relation.num_nodes(End::dst), row_orders(self));
           })
      .def("__setstate__", [](TorchRelation& self, const nb::tuple& state) {
        from_tensors(&self, nb::handle(state[0]), nb::handle(state[1]), nb::cast<i64>(state[2]),
                     nb::cast<i64>(state[3]));
        if (state.size() == 4) return;  // of release 0.1.0
        for (const auto [end, edges] : nb::cast<nb::dict>(state[4])) {
          self = with_row_order(self, nb::cast<std::string_view>(end), edges);
        }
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

Array<u32> checked_ids(TorchQueue& queue, nb::handle tensor, u64 bound, std::string_view what,
                       bool in_range) {
  if (in_range) return graph::import_valid_ids(queue, id_column(queue, tensor, "id"));
  return imported(queue, tensor, bound, std::string(what) + " id").ids;
}

TensorResult ids_tensor(TorchQueue& queue, Span<const u32> ids, Scalar type) {
  const Tensor tensor = queue.empty({ids.size()}, type);
  graph::export_ids(queue, ids, tensor);
  return tensor.object;
}

bool same_ids(TorchQueue& queue, Span<const u32> ids, nb::handle tensor) {
  const Tensor given = queue.view(tensor);
  const bool wide = given.type == Scalar::int64;
  if (given.shape != std::vector{ids.size()} || (!wide && given.type != Scalar::int32))
    return false;
  if (ids.empty()) return true;
  if (!queue->capabilities().runs_cpu_loops) {
    const nb::object own = ids_tensor(queue, ids, given.type);
    // A queue outside torch's order must finish before torch reads what it wrote.
    if (queue.device().stream.is_none() && !queue.device().tensor_handles) queue->wait();
    const nb::object read = nb::module_::import_("tanglewood._sparse.transfer").attr("read");
    return !nb::cast<bool>(read(own.attr("ne")(tensor).attr("any")()));
  }
  using graph::on_host;
  return wide ? std::ranges::equal(on_host(ids), on_host(given.span<const i64>()))
              : std::ranges::equal(on_host(ids), on_host(given.span<const u32>()));
}

}  // namespace tanglewood::python
