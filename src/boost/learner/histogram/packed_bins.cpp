#include "boost/learner/histogram/packed_bins.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "runtime/launch.h"
#include "runtime/simd.h"

namespace tanglewood::boost {

static void run_on_cpu(CpuLaunch<PackTiles> launch, const TileColumn* columns, const u8* codes,
                       u64* tiles) {
  constexpr std::size_t block = 1024;
  const TileShape shape = launch.params.shape;
  const auto blocks = divide_up<std::size_t>(shape.rows, block);
  const std::size_t tasks = blocks * divide_up(shape.words, shape.tile_words);
  launch.thread_pool.run(tasks, [&](std::size_t task, unsigned) {
    const std::size_t first = task % blocks * block;
    const std::size_t count = std::min(block, shape.rows - first);
    const u32 first_word = u32(task / blocks) * shape.tile_words;
    with_simd([&](auto) {
      for (u32 w = first_word; w < std::min(shape.words, first_word + shape.tile_words); ++w) {
        std::array<u64, block> words{};
        for (u32 k = 0; k < word_columns; ++k) {
          const TileColumn column = columns[w * word_columns + k];
          if (column.codes == 0) continue;
          const u8* from = codes + std::size_t{column.source} * shape.rows + first;
          for (std::size_t i = 0; i < count; ++i) words[i] |= u64{from[i]} << 8 * k;
        }
        u64* to = tiles + word_start(shape, w) + first * shape.tile_words;
        for (std::size_t i = 0; i < count; ++i) to[i * shape.tile_words] = words[i];
      }
    });
  });
}

void Tiles::hold(std::span<const u32> features) {
  const Layout& layout = *table_.layout;
  std::vector<u32> needed;
  if (features.size() < layout.places.size()) {
    for (const u32 feature : features) {
      const u32 column = layout.places[feature].column;
      if (column != Layout::no_column) needed.push_back(column);
    }
    std::ranges::sort(needed);
    needed.erase(std::unique(needed.begin(), needed.end()), needed.end());
  }
  // Packing costs about half of the root's histogram, and a tree about three of them.
  const auto words = [](std::size_t columns) { return divide_up<std::size_t>(columns, 8); };
  if (features.size() == layout.places.size() ||
      5 * words(needed.size()) > 4 * words(layout.columns())) {
    needed.resize(layout.columns());
    std::iota(needed.begin(), needed.end(), 0U);
  }
  if (needed != sources_) pack(std::move(needed));
}

void Tiles::pack(std::vector<u32> sources) {
  const std::vector<u32>& slots = table_.layout->column_slots;
  const u32 words = divide_up<u32>(u32(sources.size()), word_columns);
  const TileShape shape{table_.rows, words, words > 2 ? 4 : std::max(words, 1U)};
  const u64 tile_rows = u64{divide_up(words, shape.tile_words)} * shape.rows;

  std::vector<TileColumn> columns(std::size_t{words} * word_columns);
  std::ranges::transform(sources, columns.begin(), [&](u32 source) {
    return TileColumn{source, slots[source], slots[source + 1] - slots[source]};
  });
  sources_.clear();
  shape_.words = 0;
  columns_ = queue_.upload(columns);
  if (words_.size() < tile_rows * shape.tile_words) {
    words_ = {};
    words_ = queue_.allocate<u64>(tile_rows * shape.tile_words);
  }
  launch<PackTiles>(queue_, {tile_rows, shape, 0}, columns_, table_.codes, words_);
  sources_ = std::move(sources);
  shape_ = shape;
}

}  // namespace tanglewood::boost
