// Every op, in every type and layout, against sums in double precision.
#include "conformance/table.h"

#include <algorithm>
#include <array>
#include <functional>
#include <tuple>

#include "graph/ops/attention/attention.h"
#include "graph/ops/cast.h"
#include "graph/ops/fused/fused.h"
#include "graph/ops/plan/cluster.h"
#include "graph/ops/plan/plan.h"
#include "graph/ops/plan/subwarp.h"
#include "graph/ops/sddmm/sddmm_dot.h"
#include "graph/ops/sddmm/sddmm_elementwise.h"
#include "graph/ops/softmax/softmax.h"
#include "graph/ops/spmm/spmm_generic.h"
#include "graph/ops/spmm/spmm_sum.h"
#include "graph/ops/typed/typed.h"

namespace tanglewood::graph {
namespace {

using Ids = std::vector<u32>;
using Numbers = std::vector<double>;

constexpr u32 sources = 40;
constexpr u32 destinations = 9;

/// A reference value, and the sum of the magnitudes of its terms, to which rounding errors are
/// proportional.
struct Reference {
  Reference(double term = 0) : value(term), scale(std::abs(term)) {}
  Reference(double sum, double magnitudes) : value(sum), scale(magnitudes) {}

  friend Reference operator+(Reference a, Reference b) {
    return {a.value + b.value, a.scale + b.scale};
  }
  friend Reference operator-(Reference a, Reference b) {
    return {a.value - b.value, a.scale + b.scale};
  }
  friend Reference operator*(Reference a, Reference b) {
    return {a.value * b.value, a.scale * b.scale};
  }
  void operator+=(Reference term) { *this = *this + term; }

  double value;
  double scale;
};

using References = std::vector<Reference>;
using Term = std::function<Reference(u32 edge, u32 column)>;

/// A matrix on the device, with the numbers that it started with.
struct Matrix : Features {
  /// Quarters between -2 and 2, times a power of two, which every type holds exactly.
  Matrix(Queue& queue, Scalar kind, u32 row_count, u32 columns, u64 seed, double factor = 1)
      : numbers(u64{row_count} * columns) {
    for (u64 i = 0; i < numbers.size(); ++i) {
      numbers[i] = factor * (random_below(random_bits(seed, i), 17) / 4.0 - 2);
    }
    with_element(queue, kind, [&]<class T>(T) {
      std::vector<T> values;
      for (const double number : numbers) values.push_back(narrow<T>(Wide<T>(number)));
      const auto array = queue.upload(values);
      owner = array.owner();
      static_cast<Features&>(*this) = {{array.buffer(), kind}, row_count, columns};
    });
  }

  [[nodiscard]] double at(u64 row, u64 column) const { return numbers[row * width + column]; }

  [[nodiscard]] Numbers read(Queue& queue) const {
    Numbers now;
    with_element(queue, type, [&]<class T>(T) {
      for (const T value : queue.download(span<T>())) now.push_back(widen(value));
    });
    return now;
  }

  Numbers numbers;
  Allocation owner;
};

/// One type on one graph, in which the first node at each end has most edges and the last has none.
struct Case {
  Case(Queue& on, Scalar kind, u32 edges) : queue(on), type(kind) {
    for (u32 edge = 0; edge < edges; ++edge) {
      src.push_back(edge % 3 == 0 ? random_below(random_bits(1, edge), sources - 1) : 0);
      dst.push_back(edge % 4 == 0 ? random_below(random_bits(2, edge), destinations - 1) : 0);
    }
    relation = {sources, destinations, queue.upload(src), queue.upload(dst)};
  }

  [[nodiscard]] u32 edges() const { return u32(src.size()); }
  Matrix matrix(u32 rows, u32 width, double factor = 1) {
    return {queue, type, rows, width, ++matrices, factor};
  }
  Matrix wide_matrix(u32 rows, u32 width) {
    return {queue, wide_type(type), rows, width, ++matrices};
  }

  /// For each row at one end and each column, the sum of `term(edge, column)`.
  static References sums(const Ids& rows, const Matrix& like, const Term& term) {
    References totals(like.size());
    for (u32 edge = 0; edge < rows.size(); ++edge) {
      for (u32 k = 0; k < like.width; ++k) totals[rows[edge] * like.width + k] += term(edge, k);
    }
    return totals;
  }

  void expect(const char* what, const Matrix& actual, const References& expected) const {
    // A 16-bit result is rounded twice at most. A wider one has the error of a sum of 330 terms.
    constexpr std::array tolerances{0x3p-11, 0x3p-8, 330 * 0x1p-24, 330 * 0x1p-52};
    // Below its least normal number, the error of float16 no longer shrinks.
    const double min_scale = actual.type == Scalar::float16 ? 0x1p-14 : 0;
    Numbers values;
    for (const Reference& reference : expected) values.push_back(reference.value);
    expect_within(concat(what, " of ", actual.width, " in ", name_of(type)), actual.read(queue),
                  values, [&](std::size_t i) {
                    return tolerances.at(std::size_t(actual.type)) *
                           std::max(expected[i].scale, min_scale);
                  });
  }

  void expect(const char* what, const Matrix& actual, const Ids& rows, const Term& term) const {
    expect(what, actual, sums(rows, actual, term));
  }

  void expect_each(const char* what, const Matrix& actual, const Term& term) const {
    expect(what, actual, queue.download(iota(queue, edges())), term);
  }

  Queue& queue;
  Scalar type;
  Ids src;
  Ids dst;
  Relation relation{0, 0, {}, {}};
  u64 matrices = 0;
};

/// With few edges, rows are gathered in place. With more, they are gathered from a padded copy, and
/// long rows are split.
template <void (*Check)(Case& c, u32 head_width)>
void in_every_form(Queue& queue) {
  for (const Scalar type : {Scalar::float16, Scalar::bfloat16, Scalar::float32, Scalar::float64}) {
    if (type == Scalar::float64 && !queue.capabilities().has_f64) continue;
    for (const auto& [edges, head_width] :
         {std::pair{30U, 5U}, {30U, 72U}, {330U, 7U}, {330U, 8U}}) {
      Case c(queue, type, edges);
      Check(c, head_width);
    }
  }
}

double degree(const Ids& ids, u32 edge) { return double(std::ranges::count(ids, ids[edge])); }

void check_sums(Case& c, u32 head_width) {
  const Matrix x = c.matrix(sources, 2 * head_width);
  const Matrix weights = c.matrix(c.edges(), 2);
  const Matrix out = c.matrix(destinations, x.width);
  spmm_sum(c.queue, c.relation, x, {}, out);
  c.expect("sums", out, c.dst, [&](u32 e, u32 k) { return x.at(c.src[e], k); });
  spmm_sum(
      c.queue, c.relation, x,
      {.weights = weights, .src_divisor = Divisor::root_of_degree, .dst_divisor = Divisor::degree},
      out);
  c.expect("weighted means", out, c.dst, [&](u32 e, u32 k) {
    return weights.at(e, k / head_width) * x.at(c.src[e], k) / std::sqrt(degree(c.src, e)) /
           degree(c.dst, e);
  });
}

void check_dots(Case& c, u32 head_width) {
  const Matrix u = c.matrix(sources, 2 * head_width);
  const Matrix v = c.matrix(destinations, u.width);
  const Matrix out = c.matrix(c.edges(), 2);
  const auto expected = [&](u32 e, u32 head) {
    Reference dot;
    for (u32 k = head * head_width; k < (head + 1) * head_width; ++k) {
      dot += u.at(c.src[e], k) * v.at(c.dst[e], k);
    }
    return dot;
  };
  sddmm_dot(c.queue, c.relation, u, v, out);
  c.expect_each("dots", out, expected);

  const auto padded = [&](const Features& x) {
    const DenseOperand rows = zero_padded(c.queue, x, 2);
    return OwnedFeatures{{rows.values, x.rows, 2 * rows.pitch}, rows.copy};
  };
  const Matrix again = c.matrix(c.edges(), 2);
  sddmm_dot(c.queue, c.relation, padded(u), padded(v), again);
  c.expect_each("dots of padded rows", again, expected);

  if (head_width * bytes_of(c.type) > 32) return;
  const Matrix narrow = c.matrix(c.edges(), 2);
  sddmm_narrow_dot(c.queue, c.relation, zero_padded(c.queue, u, 2), zero_padded(c.queue, v, 2),
                   narrow);
  c.expect_each("dots of narrow rows", narrow, expected);
}

void check_messages(Case& c, u32 width) {
  const Matrix u = c.matrix(sources, width);
  const Matrix v = c.matrix(destinations, width);
  const Matrix w = c.matrix(c.edges(), 1);
  const Matrix messages = c.matrix(c.edges(), width);
  sddmm_elementwise(c.queue, c.relation, Binary::sub, {u, Target::src}, {v, Target::dst}, messages);
  c.expect_each("differences", messages,
                [&](u32 e, u32 k) { return u.at(c.src[e], k) - v.at(c.dst[e], k); });

  References largest(v.size());
  Ids expected(v.size(), no_id);
  for (u32 i = 0; i < messages.size(); ++i) {
    const u32 edge = i / width;
    const u32 to = c.dst[edge] * width + i % width;
    const double value = u.at(c.src[edge], i % width) * w.at(edge, 0);
    if (expected[to] != no_id && value <= largest[to].value) continue;
    largest[to] = value;
    expected[to] = edge;
  }
  const auto arg_edges = c.queue.allocate<u32>(v.size());
  spmm_generic(c.queue, c.relation, Binary::mul, {u, Target::src}, {w, Target::edge, width},
               {.reducer = Reducer::max, .arg_edges = arg_edges}, v);
  c.expect("maxima", v, largest);
  expect_equal("argmax", c.queue.download(arg_edges), expected);
}

void check_attention(Case& c, u32 head_width) {
  constexpr double slope = 0.25;
  const Matrix x = c.matrix(sources, 2 * head_width);
  const Matrix g = c.matrix(destinations, x.width);
  const Matrix left = c.wide_matrix(sources, 2);
  const Matrix right = c.wide_matrix(destinations, 2);
  const Matrix stats = c.wide_matrix(destinations, 2 * softmax_stats_width);
  const Matrix factors = c.wide_matrix(c.edges(), 2);
  const auto seed = c.queue.upload(std::vector<u64>{5});
  softmax_stats(c.queue, c.relation, left, right, slope, stats);
  draw_dropout(c.queue, 0.5, seed, factors);
  const auto kept = [](u32 e, u32 h) { return random_bits(5, 2 * e + h) >> 63 != 0 ? 2.0 : 0.0; };
  c.expect_each("dropout", factors, kept);

  const auto score = [&](u32 e, u32 h) { return left.at(c.src[e], h) + right.at(c.dst[e], h); };
  const auto exp_score = [&](u32 e, u32 h) { return std::exp(leaky_relu(score(e, h), slope)); };
  const References totals = Case::sums(c.dst, right, exp_score);
  const auto alpha = [&](u32 e, u32 h) { return exp_score(e, h) / totals[2 * c.dst[e] + h].value; };
  const auto weight = [&](u32 e, u32 k) {
    return alpha(e, k / head_width) * kept(e, k / head_width);
  };
  const Attention attention{left, stats, slope, 0.5, seed};
  const Matrix out = c.matrix(destinations, x.width);
  spmm_sum(c.queue, c.relation, x, {.attention = &attention}, out);
  c.expect("attention", out, c.dst, [&](u32 e, u32 k) { return weight(e, k) * x.at(c.src[e], k); });

  const auto of_alpha = [&](u32 e, u32 h) {
    Reference dot;
    for (u32 k = h * head_width; k < (h + 1) * head_width; ++k) {
      dot += x.at(c.src[e], k) * g.at(c.dst[e], k);
    }
    return dot * kept(e, h);
  };
  const References means =
      Case::sums(c.dst, right, [&](u32 e, u32 h) { return alpha(e, h) * of_alpha(e, h); });
  const auto of_score = [&](u32 e, u32 h) {
    return alpha(e, h) * (of_alpha(e, h) - means[2 * c.dst[e] + h]) * (score(e, h) > 0 ? 1 : slope);
  };
  const Matrix of_x = c.matrix(sources, x.width);
  const Matrix of_left = c.wide_matrix(sources, 2);
  const Matrix of_right = c.wide_matrix(destinations, 2);
  attention_backward(c.queue, c.relation, attention, x, g, {of_x, of_left, of_right});
  c.expect("gradients", of_x, c.src,
           [&](u32 e, u32 k) { return weight(e, k) * g.at(c.dst[e], k); });
  c.expect("the sources' scores' gradients", of_left, c.src, of_score);
  c.expect("the destinations' scores' gradients", of_right, c.dst, of_score);
}

void check_softmax(Case& c, u32 width) {
  if (c.type != wide_type(c.type)) return;
  const Matrix scores = c.matrix(c.edges(), width, 4);  // weights go down to about 1e-8
  const Matrix stats = c.matrix(destinations, width * softmax_stats_width);
  const Matrix out = c.matrix(c.edges(), width);
  softmax_stats(c.queue, c.relation, scores, stats);
  edge_softmax(c.queue, c.relation, scores, stats, out);
  const auto exp_score = [&](u32 e, u32 k) { return std::exp(scores.at(e, k)); };
  const References totals = Case::sums(c.dst, c.matrix(destinations, width), exp_score);
  c.expect_each("softmax", out,
                [&](u32 e, u32 k) { return exp_score(e, k) / totals[c.dst[e] * width + k].value; });
}

void check_typed(Case& c, u32 inputs) {
  if (c.type != wide_type(c.type)) return;
  const TypedShape shape{2, inputs, inputs / 2};
  Ids types(c.edges());
  for (u32 e = 0; e < c.edges(); ++e) types[e] = e % 7 == 0 ? 0 : 2;
  const TypedEdges edges(c.queue, &c.relation, c.queue.upload(types), 3);
  const Matrix x = c.matrix(sources, 2 * inputs);
  const Matrix y = c.matrix(destinations, 2 * shape.outputs);
  const Matrix matrices = c.matrix(3, x.width * shape.outputs);
  const Matrix out = c.matrix(c.edges(), y.width);
  typed_product(c.queue, edges, shape, x, matrices, out);
  c.expect_each("products", out, [&](u32 e, u32 k) {
    Reference sum;
    for (u32 i = k / shape.outputs * inputs, end = i + inputs; i < end; ++i) {
      sum += x.at(c.src[e], i) * matrices.at(types[e], i * shape.outputs + k % shape.outputs);
    }
    return sum;
  });
  const Matrix scales = c.matrix(c.edges(), 1);
  typed_outer_sum(c.queue, edges, shape, x, y, scales, matrices);
  c.expect("outer sums", matrices, types, [&](u32 e, u32 k) {
    const u32 i = k / shape.outputs;
    return scales.at(e, 0) * x.at(c.src[e], i) *
           y.at(c.dst[e], i / inputs * shape.outputs + k % shape.outputs);
  });
}

/// weight · (tanh(x) + Φ(x) + log(1 + |x|)), where x = u - v and each head has a weight.
void check_fused(Case& c, u32 head_width) {
  const u32 width = 2 * head_width;
  const Matrix u = c.matrix(sources, width);
  const Matrix v = c.matrix(destinations, width);
  const Matrix weights = c.matrix(c.edges(), 2);
  Expression expression;
  const auto unary = [&](Opcode op, u32 a) { return expression.apply(op, a, a, a); };
  const auto binary = [&](Opcode op, u32 a, u32 b) { return expression.apply(op, a, b, b); };
  const u32 sent = expression.load(Rows::src);
  const u32 x = binary(Opcode::sub, sent, expression.load(Rows::dst));
  u32 sum = unary(Opcode::tanh, x);
  sum = binary(Opcode::add, sum, unary(Opcode::log1p, unary(Opcode::abs, x)));
  // It is good to float32's precision only.
  const bool has_cdf = c.type != Scalar::float64;
  if (has_cdf) sum = binary(Opcode::add, sum, unary(Opcode::normal_cdf, x));
  expression.output(binary(Opcode::mul, sum, expression.load(Rows::edge)));
  const std::array<FusedOperand, 3> operands{{{u}, {v}, {weights, head_width}}};
  const FusedMessage message{expression, operands, width};
  const Term term = [&](u32 edge, u32 k) {
    const double gap = u.at(c.src[edge], k) - v.at(c.dst[edge], k);
    const double cdf = has_cdf ? std::erfc(-gap / std::sqrt(2.0)) / 2 : 0;
    return (Reference(std::tanh(gap)) + std::log1p(std::abs(gap)) + cdf) *
           weights.at(edge, k / head_width);
  };

  const Matrix each = c.matrix(c.edges(), width);
  fused_sddmm(c.queue, c.relation, message, each);
  c.expect_each("fused messages", each, term);
  const Matrix heads = c.matrix(c.edges(), 2);
  fused_sddmm(c.queue, c.relation, message, heads);
  c.expect_each("fused sums of heads", heads, [&](u32 edge, u32 head) {
    Reference total;
    for (u32 k = 0; k < head_width; ++k) total += term(edge, head * head_width + k);
    return total;
  });
  const Matrix out = c.matrix(destinations, width);
  fused_spmm(c.queue, c.relation, message, Reducer::sum, Divisor::degree, out, {});
  c.expect("fused means", out, c.dst,
           [&](u32 edge, u32 k) { return term(edge, k) * (1 / degree(c.dst, edge)); });
}

// A GPU compiles each type and layout anew, so there are few.
const Conformance fused("graph/fused", [](Queue& queue) {
  for (const auto& [type, edges, head_width] : {std::tuple{Scalar::bfloat16, 30U, 5U},
                                                {Scalar::float32, 330U, 8U},
                                                {Scalar::float64, 30U, 136U}}) {
    if (type == Scalar::float64 && !queue.capabilities().has_f64) continue;
    Case c(queue, type, edges);
    check_fused(c, head_width);
  }
});

const Conformance sums("graph/sums", &in_every_form<check_sums>);
const Conformance dots("graph/dots", [](Queue& queue) {
  in_every_form<check_dots>(queue);
  if (!queue.capabilities().has_f64) return;
  Case narrow(queue, Scalar::float64, 30);
  check_dots(narrow, 3);
});
const Conformance messages("graph/messages", &in_every_form<check_messages>);
const Conformance attention("graph/attention", &in_every_form<check_attention>);
const Conformance softmax("graph/softmax", &in_every_form<check_softmax>);
const Conformance typed("graph/typed", &in_every_form<check_typed>);

const Conformance casts("graph/casts", [](Queue& queue) {
  for (const auto& [type, ulp] :
       {std::pair{Scalar::float16, 0x1p-10F}, {Scalar::bfloat16, 0x1p-7F}}) {
    // Ties round to even.
    const auto given = queue.upload(
        std::array{1 + ulp / 2, 1 + 3 * ulp / 2, -1 - 3 * ulp / 4, 0x1p-20F, INFINITY});
    const OwnedFeatures rounded = allocate_features(queue, type, given.size(), 1);
    downcast(queue, {{given.buffer(), Scalar::float32}, given.size(), 1}, rounded);
    expect_equal(name_of(type), queue.download(upcast(queue, rounded).span<f32>()),
                 std::array{1.0F, 1 + 2 * ulp, -1 - ulp, 0x1p-20F, INFINITY});
  }
});

// Two cliques, of the even nodes and of the odd ones, with loops.
const Conformance plans("graph/plans", [](Queue& queue) {
  constexpr u32 nodes = 24;
  constexpr u32 chunk = 8;
  Ids src;
  Ids dst;
  for (u32 pair = 0; pair < nodes * nodes; ++pair) {
    if (pair / nodes % 2 != pair % 2) continue;
    src.push_back(pair / nodes);
    dst.push_back(pair % nodes);
  }
  const Relation cliques(nodes + 1, nodes + 1, queue.upload(src), queue.upload(dst));
  const Adjacency& rows = cliques.adjacency(queue, End::dst);
  const auto clusters = find_clusters(queue, rows);
  Ids expected(nodes + 1, nodes);
  for (u32 node = 0; node < nodes; ++node) expected[node] = nodes - 2 + node % 2;
  expect_equal("clusters", queue.download(clusters), expected);

  const Plan plan = sorted_plan(queue, rows, chunk, clusters);
  const auto split_rows = queue.download(plan.split_rows);
  Ids visits(src.size());
  for (const Task& task : queue.download(plan.tasks)) {
    for (u32 at = task.begin; at < task.end; ++at) ++visits.at(at);
    const u32 part = task.begin % (nodes / 2) / chunk;
    if (task.partial !=
        (task.row == nodes ? no_id : split_rows.at(task.row).first_partial + part)) {
      fail("a task of row ", task.row, " has the partial ", task.partial);
    }
  }
  expect_equal("visits", visits, Ids(src.size(), 1));
  expect_equal("sizes", Ids{u32(plan.tasks.size()), plan.num_partials},
               Ids{2 * nodes + 1, 2 * nodes});
});

}  // namespace
}  // namespace tanglewood::graph
