#include "graph/ops/product/product.h"

#include "graph/ops/product/product.cpu.h"
#include "graph/ops/product/product.kernel.h"
#include "graph/structure/join.h"
#include "graph/structure/queries.h"
#include "graph/structure/unique.h"
#include "kernel/fill.h"
#include "kernel/scan.h"
#include "runtime/launch.h"

namespace tanglewood::graph {
namespace {

void expect_factors(const SparseFactor& lhs, const SparseFactor& rhs, bool needs_values) {
  if (lhs.relation.num_nodes(End::dst) != rhs.relation.num_nodes(End::src)) {
    fail<GraphError>("cannot multiply a matrix of ", lhs.relation.num_nodes(End::dst),
                     " columns by one of ", rhs.relation.num_nodes(End::src), " rows");
  }
  if (!needs_values) return;
  if (lhs.values.type != rhs.values.type) {
    fail<GraphError>("cannot multiply ", name_of(lhs.values.type), " by ",
                     name_of(rhs.values.type));
  }
  for (const auto& [relation, values] : {lhs, rhs}) {
    if (values.size() != relation.num_edges()) {
      fail<GraphError>("there are ", values.size(), " values for ", relation.num_edges(), " edges");
    }
  }
}

/// Expand, sort and compress (Bell, Dalton and Olson, 2012), on as many rows at a time as fit.
template <class T>
class ProductInParts {
 public:
  ProductInParts(Queue& queue, const SparseFactor& lhs, const SparseFactor& rhs, u32 max_terms)
      : queue_(queue),
        lhs_(lhs),
        rhs_(rhs),
        max_terms_(max_terms),
        csr_(lhs.relation.adjacency(queue, End::src)),
        terms_(degrees_at(queue, rhs.relation, End::src, csr_.neighbors)) {}

  SparseProduct multiply() {
    const u32 rows = lhs_.relation.num_nodes(End::src);
    add_rows(0, rows, 0, lhs_.relation.num_edges());
    if (parts_.size() == 1) return parts_[0];
    std::vector<ShiftedRelation> placed;
    std::size_t bytes = 0;
    for (const SparseProduct& part : parts_) {
      placed.push_back({&part.relation, 0, 0});
      bytes += part.values.size();
    }
    const u32 width = rhs_.relation.num_nodes(End::dst);
    const Relation all = join(queue_, placed, rows, width);
    const auto values = queue_.allocate<std::byte>(bytes);
    std::size_t at = 0;
    for (const SparseProduct& part : parts_) {
      copy<std::byte>(queue_, part.values, values.subspan(at, part.values.size()));
      at += part.values.size();
    }
    return {{rows, width, all.ids(End::src), all.ids(End::dst), {.sorted_by_src = true}}, values};
  }

 private:
  u32 read(Span<const u32> array, u32 index) { return queue_.download(array.subspan(index, 1))[0]; }

  /// The rows from `first` to before `stop`, whose entries are those from `begin` to before `end`.
  void add_rows(u32 first, u32 stop, u32 begin, u32 end) {  // NOLINT(misc-no-recursion)
    const u32 count = end - begin;
    if (stop - first == 1 ||
        read(exclusive_sums(queue_, terms_.subspan(begin, count)), count) <= max_terms_) {
      parts_.push_back(
          part_of(csr_.neighbors.subspan(begin, count), csr_.edges.subspan(begin, count)));
      entries_ =
          checked_count(entries_ + parts_.back().relation.num_edges(), "entries in the product");
      return;
    }
    const u32 middle = first + (stop - first) / 2;
    const u32 between = read(csr_.offsets, middle);
    add_rows(first, middle, begin, between);
    add_rows(middle, stop, between, end);
  }

  SparseProduct part_of(Span<const u32> inner, Span<const u32> edges) {
    const u32 rows = lhs_.relation.num_nodes(End::src);
    const u32 width = rhs_.relation.num_nodes(End::dst);
    const auto [onward, rhs_edges] = edges_at(queue_, rhs_.relation, End::src, inner);
    const auto lhs_edges = gather(queue_, edges, onward.ids(End::src));
    const Relation terms(rows, width, gather(queue_, lhs_.relation.ids(End::src), lhs_edges),
                         onward.ids(End::dst));
    const auto [firsts, places, order] = unique_edges(queue_, terms);
    const Relation entries(rows, width, gather(queue_, terms.ids(End::src), firsts),
                           gather(queue_, terms.ids(End::dst), firsts), {.sorted_by_src = true});
    if (lhs_.values.empty() || firsts.empty()) return {entries, {}};
    const auto sums = queue_.allocate<T>(firsts.size());
    launch<SumProductTerms<T>>(queue_, Cost{.bytes = 64.0 * double(order.size())}, {sums.size()},
                               coo_to_csr(queue_, gather(queue_, places, order), u32(sums.size())),
                               gather(queue_, lhs_edges, order), gather(queue_, rhs_edges, order),
                               lhs_.values.template span<const T>(),
                               rhs_.values.template span<const T>(), sums);
    return {entries, {sums.owner(), sums.template as<std::byte>()}};
  }

  Queue& queue_;
  SparseFactor lhs_, rhs_;
  u32 max_terms_;
  Adjacency csr_;     // of the left factor
  Array<u32> terms_;  // how many each of its entries gives
  std::vector<SparseProduct> parts_;
  i64 entries_ = 0;
};

}  // namespace

SparseProduct sparse_product(Queue& queue, const SparseFactor& lhs, const SparseFactor& rhs,
                             std::optional<u32> max_terms) {
  constexpr u32 terms_on_gpu = 1U << 25;  // of some 60 bytes each
  expect_factors(lhs, rhs, !lhs.values.empty() || !rhs.values.empty());
  SparseProduct product{
      {lhs.relation.num_nodes(End::src), rhs.relation.num_nodes(End::dst), {}, {}}, {}};
  with_wide(queue, lhs.values.type, [&]<class T>(T) {
    if (lhs.relation.num_edges() == 0 || rhs.relation.num_edges() == 0) return;
    product = queue.capabilities().runs_cpu_loops && !max_terms
                  ? multiply_on_cpu<T>(queue, lhs, rhs)
                  : ProductInParts<T>(queue, lhs, rhs, max_terms.value_or(terms_on_gpu)).multiply();
  });
  return product;
}

void masked_product(Queue& queue, const Relation& mask, const SparseFactor& lhs,
                    const SparseFactor& rhs, Values out) {
  expect_factors(lhs, rhs, true);
  if (mask.num_nodes(End::src) != lhs.relation.num_nodes(End::src) ||
      mask.num_nodes(End::dst) != rhs.relation.num_nodes(End::dst) ||
      out.size() != mask.num_edges() || out.type != lhs.values.type) {
    fail<GraphError>("the mask must have the shape of the product, and a value for each edge");
  }
  if (out.empty()) return;
  const Adjacency& rows = lhs.relation.sorted_csr(queue);
  const Relation transposed = rhs.relation.reversed();
  const Adjacency& columns = transposed.sorted_csr(queue);
  const double degree = double(lhs.relation.num_edges()) / mask.num_nodes(End::src);
  with_wide(queue, out.type, [&]<class T>(T) {
    launch<MaskedProduct<T>>(queue, Cost{.bytes = 128 * degree * double(out.size())}, {out.size()},
                             mask.ids(End::src), mask.ids(End::dst), rows.offsets, rows.neighbors,
                             rows.edges, lhs.values.span<const T>(), columns.offsets,
                             columns.neighbors, columns.edges, rhs.values.span<const T>(),
                             out.span<T>());
  });
}

}  // namespace tanglewood::graph
