#include "boost/learner/histogram/pages.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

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

void list_marks(std::span<const u32> marks, std::vector<u32>& list) {
  list.clear();
  for (u32 word = 0; word < marks.size(); ++word) {
    for (u32 bits = marks[word]; bits != 0; bits &= bits - 1) {
      list.push_back(32 * word + std::countr_zero(bits));
    }
  }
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
  selection_ = queue.allocate<u32>(divide_up(table.rows, 2U));
  spare_ = table.spare_panels;
  if (spare_) on_host_ = spare_->take();
  if (is_mapped() && on_host_.mapped_by != queue.device().backend) on_host_ = {};
}

Pages::~Pages() {
  if (spare_ && !on_host_.words.empty()) spare_->keep(std::move(on_host_));
}

void Pages::select_features(std::span<const u32> features) {
  std::vector<u32> sources = columns_to_pack(*table_.layout, features);
  if (sources == sources_) return;
  sources_.clear();
  const std::vector<PackedColumn> columns = packed_columns(*table_.layout, sources);
  panels_ = divide_up(u32(columns.size() / word_columns), panel_words_);
  columns_ = queue_.upload(columns);
  if (table_.is_paged() && panels_ > 0) pack_on_host(sources, columns);
  load(0, std::min(resident_panels_, panels_), resident_);
  sources_ = std::move(sources);
}

void Pages::pack_on_host(const std::vector<u32>& sources, std::span<const PackedColumn> columns) {
  if (on_host_.sources == sources && on_host_.panel_words == panel_words_) return;
  on_host_.sources.clear();
  const std::shared_ptr<Queue> host = open_host_queue(queue_);
  if (const u64 size = panels_ * panel_size(); on_host_.words.size() < size) {
    on_host_ = {};
    on_host_.words = queue_.allocate_mapped<u64>(size);
    if (!on_host_.words.empty()) on_host_.mapped_by = queue_.device().backend;
    if (!is_mapped()) on_host_.words = host->allocate<u64>(size);
  } else if (is_mapped()) {
    queue_.wait();
  }
  pack_bins(*host, {table_.rows, u32(columns.size() / word_columns), panel_words_, 0},
            host->upload(columns), table_.host_codes, on_host_.words);
  on_host_.panel_words = panel_words_;
  on_host_.sources = sources;
}

void Pages::select_rows(const Wave& wave, Span<const u32> row_index, u32 min_data_in_leaf) {
  if (panels_ <= resident_panels_) return;
  // Enough items to fill a device even if one job has most of the rows.
  const u32 lanes = wave.row_bound / std::max(wave.job_bound, 16U) + 1;
  SliceHistograms::Params jobs{};
  jobs.trees = wave.trees;
  jobs.max_jobs = wave.max_jobs;
  jobs.job_bound = wave.job_bound;
  jobs.min_data_in_leaf = min_data_in_leaf;
  fill_zero(queue_, marks());
  launch<MarkRows>(queue_, {u64{wave.trees} * wave.job_bound * lanes, jobs, lanes, 0}, wave.sizes,
                   wave.jobs, wave.worker_counts, wave.total_counts, row_index,
                   marks().as<Atomic>());
  if (is_mapped()) return;

  const std::vector<u32> marked = queue_.download(marks());
  u32 count = 0;
  for (const u32 bits : marked) count += std::popcount(bits);
  has_list_ = count <= selection_.size();
  if (!has_list_) return;
  list_marks(marked, list_);
  queue_.write(selection_.subspan(0, list_.size()), list_.data());
}

PackedView Pages::view(u32 first_panel, u32 panels, Span<const u64> words) const {
  const u32 first = first_panel * panel_words_;
  const u32 count = std::min(panels * panel_words_, u32(columns_.size() / word_columns) - first);
  return {{table_.rows, count, panel_words_, 0},
          columns_.subspan(u64{first} * word_columns, u64{count} * word_columns),
          words};
}

void Pages::load(u32 first_panel, u32 panels, Span<u64> to) {
  const u64 first = first_panel * panel_size();
  const u64 size = panels * panel_size();
  if (is_mapped())
    return copy<u64>(queue_, on_host_.words.subspan(first, size), to.subspan(0, size));
  if (table_.is_paged())
    return queue_.write(to.subspan(0, size), host_address(on_host_.words) + first);
  const PackedView page = view(first_panel, panels, to);
  pack_bins(queue_, page.shape, page.columns, table_.codes, to);
}

void Pages::load_marked_rows(u32 first_panel, u32 panels) {
  const u64 size = panels * panel_size();
  launch<CopyMarkedRows>(queue_, {size, table_.rows, u32(std::countr_zero(panel_words_))}, marks(),
                         on_host_.words.subspan(first_panel * panel_size(), size), page_);
}

void Pages::load_listed_rows(u32 first_panel, u32 panels) {
  if (window_.empty()) {
    gathered_.resize(table_.window_bytes / sizeof(u64));
    window_ = queue_.allocate<u64>(gathered_.size());
  }
  const u64 listed = list_.size();
  const auto copy = panel_words_ == 4 ? gather<4> : panel_words_ == 2 ? gather<2> : gather<1>;
  const u64* words = host_address(on_host_.words) + first_panel * panel_size();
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
    launch<ScatterRows>(queue_, {filled.size(), u32(first), u32(listed), table_.rows, panel_words_},
                        selection_, filled, page_);
  }
}

void Pages::for_each(const std::function<void(const PackedView&)>& use) {
  if (resident_panels_ > 0 || panels_ == 0) use(view(0, resident_panels_, resident_));
  for (u32 first = resident_panels_; first < panels_; first += page_panels_) {
    const u32 panels = std::min(page_panels_, panels_ - first);
    if (is_mapped()) {
      load_marked_rows(first, panels);
    } else if (has_list_) {
      load_listed_rows(first, panels);
    } else {
      load(first, panels, page_);
    }
    use(view(first, panels, page_));
  }
}

}  // namespace tanglewood::boost
