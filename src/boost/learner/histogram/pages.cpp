#include "boost/learner/histogram/pages.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "boost/data/matrix.h"
#include "boost/device.h"
#include "boost/learner/histogram/pages.kernel.h"
#include "kernel/fill.h"
#include "runtime/launch.h"

namespace tanglewood::boost {
namespace {

/// A larger page saves few launches, and leaves less room for resident panels.
constexpr u64 ample_page_bytes = 32 << 20;

template <u32 Words>
void gather(const u64* panel, std::span<const u32> rows, u64* to) {
  constexpr std::size_t ahead = 32;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    __builtin_prefetch(panel + u64{rows[std::min(i + ahead, rows.size() - 1)]} * Words);
    std::memcpy(to + i * Words, panel + u64{rows[i]} * Words, Words * sizeof(u64));
  }
}

/// Lists the places of the marks.
void list_marks(const ThreadPool& thread_pool, std::span<const u8> marks, std::vector<u32>& list) {
  constexpr std::size_t length = 1 << 15;
  const auto block = [&](std::size_t i) {
    return marks.subspan(i * length, std::min(length, marks.size() - i * length));
  };
  std::vector<u32> starts(divide_up(marks.size(), length) + 1);
  thread_pool.run(starts.size() - 1, [&](std::size_t i, unsigned) {
    const std::span<const u8> own = block(i);
    starts[i + 1] = std::accumulate(own.begin(), own.end(), 0U);
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  list.resize(starts.back());
  thread_pool.run(starts.size() - 1, [&](std::size_t i, unsigned) {
    for (u32 at = starts[i], row = u32(i * length); at < starts[i + 1]; at += marks[row++]) {
      list[at] = row;
    }
  });
}

}  // namespace

Pages::Pages(Queue& queue, const BinnedTable& table, u32 row_words)
    : queue_(queue),
      table_(table),
      panel_words_(std::min(std::bit_floor(row_words),
                            packed_shape(table.rows, table.layout->columns()).panel_words)) {
  const u32 room = row_words / panel_words_;
  const u32 all = divide_up(table.layout->columns(), panel_words_ * word_columns);
  const u64 ample = ample_page_bytes / sizeof(u64) / std::max<u64>(panel_size(), 1);
  page_panels_ = u32(std::clamp<u64>(ample, 1, divide_up(room, 2U)));
  resident_panels_ = std::min(room - page_panels_, all);
  resident_ = queue.allocate<u64>(resident_panels_ * panel_size());
  page_ = queue.allocate<u64>(page_panels_ * panel_size());
  if (!table.is_paged()) return;
  host_ = open_host_queue(queue);
  is_listed_.resize(table.rows);
  gathered_.resize(table.window_bytes / sizeof(u64));
  window_ = queue.allocate<u64>(gathered_.size());
  device_list_ = queue.allocate<u32>(table.rows / 2);
}

void Pages::select_features(std::span<const u32> features) {
  std::vector<u32> sources = columns_to_pack(*table_.layout, features);
  if (sources == sources_) return;
  sources_.clear();
  const std::vector<PackedColumn> columns = packed_columns(*table_.layout, sources);
  const auto words = u32(columns.size() / word_columns);
  panels_ = divide_up(words, panel_words_);
  columns_ = queue_.upload(columns);
  if (table_.is_paged()) {
    if (host_words_.size() < panels_ * panel_size()) {
      host_words_ = {};
      host_words_ = queue_.allocate_mapped<u64>(panels_ * panel_size());
      is_mapped_ = !host_words_.empty();
      if (!is_mapped_) host_words_ = host_->allocate<u64>(panels_ * panel_size());
    } else if (is_mapped_) {
      queue_.wait();
    }
    pack_bins(*host_, {table_.rows, words, panel_words_}, host_->upload(columns), table_.host_codes,
              host_words_);
  }
  load(0, std::min(resident_panels_, panels_), resident_);
  sources_ = std::move(sources);
}

void Pages::select_rows(std::span<const Span<const u32>> parts) {
  u64 total = 0;
  for (const Span<const u32> part : parts) total += part.size();
  has_list_ = total <= device_list_.size() && panels_ > resident_panels_;
  if (!has_list_) return;
  list_.resize(total);
  std::vector<Readback> copies;
  for (u32* to = list_.data(); const Span<const u32> part : parts) {
    copies.emplace_back(part, std::exchange(to, to + part.size()));
  }
  queue_.read_all(copies);
  std::ranges::fill(is_listed_, u8{0});
  for (const u32* rows = list_.data(); const Span<const u32> part : parts) {
    queue_.thread_pool().ranges(part.size(), 1 << 13, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) is_listed_[rows[i]] = 1;
    });
    rows += part.size();
  }
  list_marks(queue_.thread_pool(), is_listed_, list_);
  queue_.write(device_list_.subspan(0, list_.size()), list_.data());
}

PackedView Pages::view(u32 first_panel, u32 panels, Span<const u64> words) const {
  const u32 first = first_panel * panel_words_;
  const u32 count = std::min(panels * panel_words_, u32(columns_.size() / word_columns) - first);
  return {{table_.rows, count, panel_words_},
          columns_.subspan(u64{first} * word_columns, u64{count} * word_columns),
          words};
}

void Pages::load(u32 first_panel, u32 panels, Span<u64> to) {
  if (is_mapped_) {
    const u64 size = panels * panel_size();
    return copy<u64>(queue_, host_words_.subspan(first_panel * panel_size(), size),
                     to.subspan(0, size));
  }
  if (table_.is_paged()) {
    return queue_.write(to.subspan(0, panels * panel_size()),
                        host_address(host_words_) + first_panel * panel_size());
  }
  const PackedView page = view(first_panel, panels, to);
  pack_bins(queue_, page.shape, page.columns, table_.codes, to);
}

void Pages::load_listed_rows(u32 first_panel, u32 panels) {
  const u64 listed = list_.size();
  if (const u64 count = panels * listed * panel_words_; is_mapped_ && count >> 32 == 0) {
    return launch<ScatterRows>(
        queue_, {count, 0, u32(listed), table_.rows, panel_words_, 0, 0}, device_list_,
        host_words_.subspan(first_panel * panel_size(), panels * panel_size()), page_);
  }
  const auto copy = panel_words_ == 4 ? gather<4> : panel_words_ == 2 ? gather<2> : gather<1>;
  const u64* words = host_address(host_words_) + first_panel * panel_size();
  const u64 step = window_.size() / panel_words_;
  for (u64 first = 0; first < panels * listed; first += step) {
    const u64 count = std::min(step, panels * listed - first);
    queue_.thread_pool().ranges(count, 2048, [&](u64 begin, u64 end) {
      while (begin < end) {
        const u64 at = (first + begin) % listed;
        const u64 run = std::min(end - begin, listed - at);
        copy(words + (first + begin) / listed * panel_size(), std::span(list_).subspan(at, run),
             gathered_.data() + begin * panel_words_);
        begin += run;
      }
    });
    const Span<u64> filled = window_.subspan(0, count * panel_words_);
    queue_.write(filled, gathered_.data());
    launch<ScatterRows>(queue_,
                        {filled.size(), u32(first), u32(listed), table_.rows, panel_words_, 1, 0},
                        device_list_, filled, page_);
  }
}

void Pages::for_each(const std::function<void(const PackedView&)>& use) {
  if (resident_panels_ > 0 || panels_ == 0) use(view(0, resident_panels_, resident_));
  for (u32 first = resident_panels_; first < panels_; first += page_panels_) {
    const u32 panels = std::min(page_panels_, panels_ - first);
    has_list_ ? load_listed_rows(first, panels) : load(first, panels, page_);
    use(view(first, panels, page_));
  }
}

}  // namespace tanglewood::boost
