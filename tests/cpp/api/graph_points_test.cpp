#include "graph_support.h"

namespace tanglewood::graph_tests {
namespace {

TEST(GraphOfPoints, JoinsNearPointsWithinEachMember) {
  const DeviceStream stream(test_device());
  const DeviceRows points = stream.upload(Floats{0, 1, 3, 3.5, 9}, 1);
  EXPECT_EQ(stream.download_ids(Graph::of_nearest(points, 1).sources()), (Ids{1, 0, 3, 2, 3}));

  const NeighborOptions batch{.offsets = stream.upload_ids(Ids{0, 3, 5})};
  EXPECT_EQ(stream.download_ids(Graph::of_nearest(points, 1, batch).sources()),
            (Ids{1, 0, 1, 4, 3}));

  const Graph near = Graph::within_radius(points, 1, {.loops = true});
  EXPECT_EQ(stream.download_ids(near.sources()), (Ids{0, 1, 2, 3, 2, 3, 4}));
  EXPECT_EQ(stream.download_ids(near.in_degrees()), (Ids{1, 1, 2, 2, 1}));
}

TEST(GraphOfPoints, RefusesBadInput) {
  const DeviceStream stream(test_device());
  const DeviceRows points = stream.upload(Floats{0, 1, 3}, 1);
  EXPECT_REFUSED(Graph::of_nearest(points, -1), "number of neighbours");
  EXPECT_REFUSED(Graph::within_radius(points, 0), "radius must be positive");
  EXPECT_REFUSED(Graph::of_nearest(points, 1, {.offsets = stream.upload_ids(Ids{0, 4})}),
                 "its 3 points");
}

}  // namespace
}  // namespace tanglewood::graph_tests
