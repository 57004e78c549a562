#include "graph/spatial/farthest.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "graph/spatial/farthest.cpu.h"
#include "graph/spatial/tree.h"

namespace tanglewood::graph::spatial {
namespace {

// One group of a launch reads at most about so many coordinates, or makes one step.
constexpr u64 longest_run = u64{1} << 26;

bool wants_tree(const Queue& queue, const Points& points, std::span<const Draw> draws,
                Method method) {
  if (method != Method::automatic) return method == Method::tree;
  if (points.width > 8 || !fits_in_trees(points)) return false;
  // A step through the tree costs about as much as one over so many points.
  const double step = queue.capabilities().runs_cpu_loops ? 1024 : 6144;
  double saved = 0;
  for (u32 member = 0; member < points.members(); ++member) {
    saved += draws[member].samples * std::max(0.0, points.size_of(member) - step);
  }
  return saved > 512 * double(points.rows);
}

template <class T>
void sample(Queue& queue, const Points& points, std::span<const Draw> draws, Span<i64> samples,
            bool has_tree) {
  using Kernel = SampleFarthest<T>;
  const Blocks blocks = make_blocks(queue, points, has_tree);
  const Splits splits = has_tree ? bound_splits(queue, blocks) : Splits{};
  std::vector<FarthestJob> jobs;
  u32 total = 0;
  u32 most = 0;
  for (u32 member = 0; member < points.members(); ++member) {
    const auto [count, start] = draws[member];
    if (count == 0) continue;
    const u32 size = blocks.offsets[member + 1] - blocks.offsets[member];
    const u32 bucket = std::max(std::bit_ceil(divide_up<u32>(size, Kernel::max_buckets)),
                                u32{Kernel::group_size} / block_size);
    jobs.push_back({blocks.offsets[member], size, has_tree ? bucket : size, total, count,
                    points.offsets[member] + start});
    total += count;
    most = std::max(most, count);
  }

  const auto on_device = queue.upload(jobs);
  const auto gaps = queue.allocate<T>(blocks.ids.size());
  const auto farthest = queue.allocate<Neighbor<T>>(has_tree ? 2 * blocks.owners.size() : 0);
  const u64 whole = u64{blocks.longest} * block_size;
  u32 first = 1;
  do {
    // Sample s changes about 1 / s of the gaps, and a few buckets at the least.
    const u64 visited = has_tree ? std::min(whole, 8 * whole / std::min(first, 2048U)) : whole;
    const u64 work = (visited + 4096) * points.width;
    const auto steps = u32(std::min<u64>(divide_up(longest_run, work), most));
    launch<Kernel>(queue, Cost{.operations = 8.0 * double(work * steps) * double(jobs.size())},
                   jobs.size(), {points.width, has_tree, first, first + steps}, on_device,
                   points.span<const T>(), blocks.ids, blocks.coordinates.span<const T>(),
                   splits.boxes.span<const Pack<T, 4>>(), gaps, farthest, samples);
    first += steps;
  } while (first < most);
}

}  // namespace

void sample_farthest(Queue& queue, const Points& points, std::span<const Draw> draws,
                     Span<i64> samples, Method method) {
  expect_points(points);
  for (u32 member = 0; member < points.members(); ++member) {
    const auto [count, start] = draws[member];
    const u32 size = points.size_of(member);
    if (count > size) fail<GraphError>("cannot sample ", count, " of ", size, " points");
    if (count > 0 && start >= size) {
      fail<GraphError>("cannot start at point ", start, " of ", size);
    }
  }
  if (samples.empty()) return;
  with_wide(queue, points.type, [&]<class T>(T) {
    sample<T>(queue, points, draws, samples, wants_tree(queue, points, draws, method));
  });
}

}  // namespace tanglewood::graph::spatial
