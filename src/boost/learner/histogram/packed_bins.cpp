#include "boost/learner/histogram/packed_bins.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "runtime/launch.h"
#include "runtime/simd.h"

namespace tanglewood::boost {

static void run_on_cpu(CpuLaunch<PackBins> launch, const PackedColumn* columns, const u8* codes,
                       u64* packed_bins) {
  constexpr std::size_t block = 1024;
  const PackedShape shape = launch.params.shape;
  const auto blocks = divide_up<std::size_t>(shape.rows, block);
  const std::size_t tasks = blocks * divide_up(shape.words, shape.panel_words);
  launch.thread_pool.run(tasks, [&](std::size_t task, unsigned) {
    const std::size_t first = task % blocks * block;
    const std::size_t count = std::min(block, shape.rows - first);
    const u32 first_word = u32(task / blocks) * shape.panel_words;
    with_simd([&](auto) {
      for (u32 w = first_word; w < std::min(shape.words, first_word + shape.panel_words); ++w) {
        std::array<u64, block> words{};
        for (u32 k = 0; k < word_columns; ++k) {
          const PackedColumn column = columns[w * word_columns + k];
          if (column.codes == 0) continue;
          const u8* from = codes + std::size_t{column.source} * shape.rows + first;
          for (std::size_t i = 0; i < count; ++i) words[i] |= u64{from[i]} << 8 * k;
        }
        u64* to = packed_bins + word_start(shape, w) + first * shape.panel_words;
        for (std::size_t i = 0; i < count; ++i) to[i * shape.panel_words] = words[i];
      }
    });
  });
}

std::vector<u32> columns_to_pack(const Layout& layout, std::span<const u32> features) {
  std::vector<u32> needed;
  if (features.size() < layout.used_features.size()) {
    for (const u32 feature : features) {
      const u32 column = layout.used_features[feature].column;
      if (column != Layout::no_column) needed.push_back(column);
    }
    std::ranges::sort(needed);
    needed.erase(std::unique(needed.begin(), needed.end()), needed.end());
  }
  // Packing costs about half of the root's histogram, and a tree about three of them.
  const auto words = [](std::size_t columns) { return divide_up<std::size_t>(columns, 8); };
  if (features.size() == layout.used_features.size() ||
      5 * words(needed.size()) > 4 * words(layout.columns())) {
    needed.resize(layout.columns());
    std::iota(needed.begin(), needed.end(), 0U);
  }
  return needed;
}

std::vector<PackedColumn> packed_columns(const Layout& layout, std::span<const u32> sources) {
  const std::vector<u32>& offsets = layout.column_bin_offsets;
  std::vector<PackedColumn> columns(divide_up<u64>(sources.size(), word_columns) * word_columns);
  std::ranges::transform(sources, columns.begin(), [&](u32 source) {
    return PackedColumn{source, offsets[source], offsets[source + 1] - offsets[source]};
  });
  return columns;
}

PackedShape packed_shape(u32 rows, u32 columns) {
  const u32 words = divide_up<u32>(columns, word_columns);
  return {rows, words, words > 2 ? 4 : std::max(words, 1U)};
}

void pack_bins(Queue& queue, PackedShape shape, Span<const PackedColumn> columns,
               Span<const u8> codes, Span<u64> words) {
  const u64 items = u64{divide_up(shape.words, shape.panel_words)} * shape.panel_words *
                    divide_up<u32>(shape.rows, PackBins::item_rows);
  launch<PackBins>(queue, {items, codes.size(), shape, 0}, columns, codes, words);
}

/// One or two panels are padded as little as can be. Among more, a row of each is one cache line.
static u32 cpu_panel_words(u32 words) {
  if (words > 2 * max_cpu_panel_words) return max_cpu_panel_words;
  return words > max_cpu_panel_words ? divide_up(words, 2U) : std::max(words, 1U);
}

void PackedBins::select_features(std::span<const u32> features) {
  std::vector<u32> sources = columns_to_pack(*table_.layout, features);
  if (sources == sources_) return;
  PackedShape shape = packed_shape(table_.rows, u32(sources.size()));
  if (queue_.capabilities().runs_cpu_loops) shape.panel_words = cpu_panel_words(shape.words);
  const u64 size = u64{divide_up(shape.words, shape.panel_words)} * shape.panel_words * shape.rows;
  sources_.clear();
  shape_.words = 0;
  columns_ = queue_.upload(packed_columns(*table_.layout, sources));
  if (words_.size() < size) {
    words_ = {};
    words_ = queue_.allocate<u64>(size);
  }
  pack_bins(queue_, shape, columns_, table_.codes, words_);
  sources_ = std::move(sources);
  shape_ = shape;
}

}  // namespace tanglewood::boost
