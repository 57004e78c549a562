#pragma once

#include <span>
#include <vector>

#include "boost/learner/grow/grow_node.h"

namespace tanglewood::boost {

struct Parameters;

/// The factor on the gains of monotone features at this depth.
Real monotone_weight(double penalty, u32 depth);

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

  /// Bounds the new children of `parent`, whose values are set, and returns the other leaves whose
  /// best splits must be found again.
  std::vector<u32> constrain_children(u32 parent);

  /// Whether a leaf that `constrain_children` returned has the bounds of its last search after all.
  [[nodiscard]] bool keeps_bounds(u32 leaf) const {
    return bounds_each_threshold() && !leaves_[leaf].has_changed;
  }

  /// Appends the bounds on a leaf's children for a threshold at each global bin, for a search.
  void append_threshold_bounds(u32 leaf, std::vector<ChildBounds>& all);

  /// The bounds under which a leaf's best split was found.
  [[nodiscard]] ChildBounds bounds_of_best(u32 leaf);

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

  /// A run of thresholds at which one child of a split does not touch the leaf's tightest
  /// neighbour, and so has a looser bound. They count from that child's end of the feature.
  struct Step {
    u32 feature;
    bool right;
    bool is_upper;
    u32 begin;
    u32 end;
    Real value;

    bool operator==(const Step&) const = default;
    [[nodiscard]] Real& bound_in(ChildBounds& bounds) const;
  };

  /// What `advanced` keeps of a leaf, since most splits of its neighbours leave its bounds alone.
  struct Leaf {
    Box box{};
    Bounds bounds{-real_infinity(), real_infinity()};
    std::vector<Step> steps{};
    std::vector<u32> binding{};  // the neighbours that these come from
    bool is_stale = false;
    bool has_changed = false;  // since its last search
  };

  [[nodiscard]] static Extent extent_in(const Box& box, u32 feature);
  void confine(Box& box, u32 node) const;
  [[nodiscard]] std::vector<Neighbour> neighbours(u32 node, bool assume_missing = false) const;
  void add_touching(const Box& box, bool assume_missing, Neighbour found,
                    std::vector<Neighbour>& all) const;

  [[nodiscard]] u32 gap(const Leaf& leaf, const Neighbour& other, u32 feature, bool right) const;
  [[nodiscard]] bool is_tightened(const Leaf& leaf, const Neighbour& other) const;
  void add_steps(Leaf& leaf, std::span<const Neighbour> tightest_first, u32 feature,
                 bool right) const;
  void record_split(u32 parent);
  const Leaf& refreshed(u32 leaf);

  Method method_ = Method::basic;
  /// Whether the search refuses a child without rows, whose bounds then do not matter.
  bool refuses_empty_ = false;
  const std::vector<Feature>& features_;
  u32 total_bins_;
  std::vector<GrowNode>& nodes_;
  std::vector<Leaf> leaves_{1};  // by node
};

}  // namespace tanglewood::boost
