// The dense matrices that ops read and write.
#pragma once

#include <string_view>
#include <type_traits>

#include "graph/ops/element.kernel.h"
#include "graph/structure/relation.h"

namespace tanglewood::graph {

/// A row-major matrix of floating-point numbers. The default stands for an absent one.
struct Features : Values {
  u64 rows = 0;
  u32 width = 0;
};

/// Features that keep their memory alive.
struct OwnedFeatures : Features {
  Allocation owner;
};

/// Throws if the matrix is too large to describe.
std::size_t matrix_bytes(Scalar type, u64 rows, u64 width);

OwnedFeatures allocate_features(Queue& queue, Scalar type, u64 rows, u64 width);

/// What an operand has a row for.
enum class Target : u8 { src, dst, edge };

/// Throws, naming `what`, unless there is a row for each source, destination or edge.
void expect_rows(const Features& features, const Relation& relation, Target target,
                 std::string_view what);

/// Throws, naming `what`, unless the features have this type and shape.
void expect_shape(const Features& features, Scalar type, u64 rows, u64 width,
                  std::string_view what);

/// Throws unless the device has arithmetic for this type.
void expect_floating(const Queue& queue, Scalar type);

/// Calls `body(f32{})` or `body(f64{})`, and throws for any other type.
template <class Body>
void with_wide(const Queue& queue, Scalar type, const Body& body) {
  expect_floating(queue, type);
  if (type == Scalar::float64) return body(f64{});
  if (type != Scalar::float32) fail<GraphError>("expected float32 or float64, not ", name_of(type));
  body(f32{});
}

/// Calls `body(T{})` with the type of an element.
template <class Body>
void with_element(const Queue& queue, Scalar type, const Body& body) {
  if (type == Scalar::float16) return body(Float16{});
  if (type == Scalar::bfloat16) return body(BFloat16{});
  with_wide(queue, type, body);
}

/// The type of `Wide<T>`.
constexpr Scalar wide_type(Scalar type) {
  return type == Scalar::float64 ? Scalar::float64 : Scalar::float32;
}

}  // namespace tanglewood::graph
