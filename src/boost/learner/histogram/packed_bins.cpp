#include "boost/learner/histogram/packed_bins.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "runtime/launch.h"
#include "runtime/simd.h"

namespace tanglewood::boost {

namespace {

constexpr std::size_t block = 1024;

/// Adds to each word one byte, with the codes of `columns[index]` and of those that share it.
void add_byte(const PackedColumn* columns, u32 index, const u8* codes, std::size_t table_rows,
              std::span<u64> words) {
  PackedColumn column = columns[index];
  const u8* bytes = codes + column.source * table_rows;
  std::array<u8, block> shared;
  for (u8 weight = 1; column.next != 0; bytes = shared.data()) {
    weight *= column.codes;
    column = columns[column.next];
    const u8* from = codes + column.source * table_rows;
    if (bytes != shared.data()) std::copy_n(bytes, words.size(), shared.begin());
    for (std::size_t i = 0; i < words.size(); ++i) shared[i] += weight * from[i];
  }
  const u32 shift = index % word_columns * 8;
  for (std::size_t i = 0; i < words.size(); ++i) words[i] |= u64{bytes[i]} << shift;
}

/// Chains the columns of fewest codes into bytes, and returns how many bytes there are.
u32 share_bytes(std::vector<PackedColumn>& columns) {
  std::erase_if(columns, [](const PackedColumn& column) { return column.codes == 0; });
  std::ranges::stable_sort(columns, {}, &PackedColumn::codes);
  std::vector<std::vector<PackedColumn>> bytes;
  for (u32 codes = 256; const PackedColumn& column : columns) {
    if (bytes.empty() || codes * column.codes > 256) {
      bytes.emplace_back();
      codes = 1;
    }
    codes *= column.codes;
    bytes.back().push_back(column);
  }
  columns.assign(divide_up<std::size_t>(bytes.size(), word_columns) * word_columns, {});
  for (std::size_t byte = 0; byte < bytes.size(); ++byte) {
    columns[byte] = bytes[byte].front();
    for (std::size_t last = byte; const PackedColumn& column : std::span(bytes[byte]).subspan(1)) {
      columns[last].next = u32(columns.size());
      last = columns.size();
      columns.push_back(column);
    }
  }
  return u32(bytes.size());
}

/// One or two panels are padded as little as can be. Among more, a row of each is one cache line.
PackedShape cpu_shape(u32 rows, u32 bytes) {
  const u32 words = divide_up<u32>(bytes, word_columns);
  if (words > 2 * max_cpu_panel_words) return {rows, words, max_cpu_panel_words, 0};
  if (words > max_cpu_panel_words) return {rows, words, divide_up(words, 2U), 0};
  // Unpadded rows cross more lines, which is worth an eighth of the memory.
  return {rows, words, std::max(words, 1U), bytes <= 7 * words ? bytes : 0};
}

}  // namespace

static void run_on_cpu(CpuLaunch<PackBins> launch, const PackedColumn* columns, const u8* codes,
                       u64* packed_bins) {
  const PackedShape shape = launch.params.shape;
  const std::size_t stride = row_bytes(shape);
  const auto blocks = divide_up<std::size_t>(shape.rows, block);
  const std::size_t tasks = blocks * divide_up(shape.words, shape.panel_words);
  launch.thread_pool.run(tasks, [&](std::size_t task, unsigned) {
    const std::size_t first = task % blocks * block;
    const std::size_t count = std::min(block, shape.rows - first);
    const u32 first_word = u32(task / blocks) * shape.panel_words;
    with_simd([&](auto) {
      // Backwards, since the last word of an unpadded row runs into the next row.
      for (u32 w = std::min(shape.words, first_word + shape.panel_words); w-- > first_word;) {
        std::array<u64, block> words{};
        for (u32 k = w * word_columns; k < (w + 1) * word_columns; ++k) {
          if (columns[k].codes != 0)
            add_byte(columns, k, codes + first, shape.rows, {words.data(), count});
        }
        u8* to = reinterpret_cast<u8*>(packed_bins + word_start(shape, w)) + first * stride;
        const std::size_t own = std::min(sizeof(u64), stride - (w - first_word) * sizeof(u64));
        // The last rows must not run into another task's.
        const std::size_t whole = own == sizeof(u64) ? count : count - std::min(count, sizeof(u64));
        for (std::size_t i = 0; i < whole; ++i)
          std::memcpy(to + i * stride, &words[i], sizeof(u64));
        for (std::size_t i = whole; i < count; ++i) std::memcpy(to + i * stride, &words[i], own);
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
    return PackedColumn{source, offsets[source], offsets[source + 1] - offsets[source], 0};
  });
  return columns;
}

bool wants_wide_panels(const Layout& layout, const Parameters& parameters) {
  return parameters.use_quantized_grad && layout.columns() >= 256;
}

PackedShape packed_shape(u32 rows, u32 columns, bool is_wide) {
  const u32 words = divide_up<u32>(columns, word_columns);
  if (is_wide && words > 4) return {rows, words, 8, 0};
  return {rows, words, words > 2 ? 4 : std::max(words, 1U), 0};
}

void pack_bins(Queue& queue, PackedShape shape, Span<const PackedColumn> columns,
               Span<const u8> codes, Span<u64> words) {
  const u64 items = u64{divide_up(shape.words, shape.panel_words)} * shape.panel_words *
                    divide_up<u32>(shape.rows, PackBins::item_rows);
  launch<PackBins>(queue, {items, codes.size(), shape}, columns, codes, words);
}

void PackedBins::select_features(std::span<const u32> features, bool has_large_nodes,
                                 bool is_wide) {
  const bool is_cpu = queue_.capabilities().runs_cpu_loops;
  const bool shares_bytes = is_cpu && has_large_nodes;
  std::vector<u32> sources = columns_to_pack(*table_.layout, features);
  if (sources == sources_ && shares_bytes == shares_bytes_ && is_wide == is_wide_) return;
  std::vector<PackedColumn> columns = packed_columns(*table_.layout, sources);
  const u32 bytes = shares_bytes ? share_bytes(columns) : u32(sources.size());
  const PackedShape shape =
      is_cpu ? cpu_shape(table_.rows, bytes) : packed_shape(table_.rows, bytes, is_wide);
  const u64 panels = divide_up(shape.words, shape.panel_words);
  // The last word of an unpadded row is read whole.
  const u64 size =
      panels * shape.rows * row_bytes(shape) / sizeof(u64) + (shape.unpadded_bytes != 0 ? 2 : 0);
  sources_.clear();
  shape_.words = 0;
  columns_ = queue_.upload(columns);
  if (words_.size() < size) {
    words_ = {};
    words_ = queue_.allocate<u64>(size);
  }
  pack_bins(queue_, shape, columns_, table_.codes, words_);
  sources_ = std::move(sources);
  shares_bytes_ = shares_bytes;
  is_wide_ = is_wide;
  shape_ = shape;
}

}  // namespace tanglewood::boost
