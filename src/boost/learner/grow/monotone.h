#pragma once

#include <vector>

#include "boost/learner/grow/grow_node.h"

namespace tanglewood::boost {

struct Parameters;

/// Keeps the outputs of a growing tree in the order that `monotone_constraints` asks for.
///
/// The basic method bounds two subtrees at the midpoint of their first outputs. The stronger ones
/// bound a leaf by its *neighbours*: the leaves that a row can reach from it by a change in one
/// monotone feature. `intermediate` holds a whole leaf to the tightest of them, and `advanced`
/// holds each child of a split only to those that it touches.
class MonotoneConstraints {
 public:
  /// The features and the nodes must outlive it.
  MonotoneConstraints(const Parameters& parameters, const std::vector<Feature>& features,
                      u32 total_bins, std::vector<GrowNode>& nodes);

  /// If so, one split changes the best splits of other leaves, so they are made one at a time.
  [[nodiscard]] bool follows_neighbours() const { return method_ != Method::basic; }
  [[nodiscard]] bool bounds_each_threshold() const { return method_ == Method::advanced; }

  /// The factor on the gains of monotone features at this depth.
  [[nodiscard]] Real weight(u32 depth) const;

  /// Bounds the new children of `parent`, whose values are set, and returns the other leaves whose
  /// best splits must be found again.
  std::vector<u32> constrain_children(u32 parent);

  /// Appends the bounds on a leaf's children for a threshold at each global bin.
  void append_threshold_bounds(u32 leaf, std::vector<ChildBounds>& all) const;

  /// The bounds under which a leaf's best split was found.
  [[nodiscard]] ChildBounds bounds_of_best(u32 leaf) const;

 private:
  enum class Method : u8 { basic, intermediate, advanced };

  /// The bins of one feature that a node's rows may have.
  struct Extent {
    u32 feature;
    u32 lowest;
    u32 highest;
    bool holds_missing;
  };
  using Box = std::vector<Extent>;

  struct Neighbour {
    u32 leaf;
    bool is_above;  // its value is an upper bound
    u32 across;     // the monotone feature that separates the two
  };

  [[nodiscard]] static Extent extent_in(const Box& box, u32 feature);
  [[nodiscard]] Box box_of(u32 node, u32 ancestor = absent) const;
  [[nodiscard]] std::vector<Neighbour> neighbours(u32 leaf) const;
  void add_touching(const Box& box, Neighbour found, std::vector<Neighbour>& all) const;
  void set_own_bounds(u32 leaf);

  Method method_ = Method::basic;
  double penalty_;
  const std::vector<Feature>& features_;
  u32 total_bins_;
  std::vector<GrowNode>& nodes_;
};

}  // namespace tanglewood::boost
