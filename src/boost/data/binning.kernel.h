// Turning raw values into codes and entries.
#pragma once

#include "boost/data/matrix.kernel.h"

namespace tanglewood {
namespace boost {

enum : u32 { no_index = 0xFFFFFFFFU };

/// How to bin one usable feature. Its ascending bounds cut the numbers into intervals, which are
/// the bins of a numerical feature. A categorical one looks up each interval's bin.
struct BinMapper {
  u32 feature;
  u32 first_bound;
  u32 bounds;     // the last is infinity
  u32 first_bin;  // in the table of intervals' bins, or `no_index`
  u32 nan_bin;
  u32 zero_bin;
  u32 most_freq_bin;
  u32 column;  // or `no_index`
  u32 base;    // the code or the global bin of bin 0
};

TW_FN u32 bin_of_interval(BinMapper mapper, In<u32> bins, Real value, u32 interval) {
  if (is_nan(value)) return mapper.nan_bin;
  return mapper.first_bin == no_index ? interval : bins[mapper.first_bin + interval];
}

TW_FN u32 bin_of(BinMapper mapper, In<Real> bounds, In<u32> bins, Real value) {
  if (bits_of(value) == 0) return mapper.zero_bin;
  u32 below = 0;
  for (u32 left = mapper.bounds; left > 1; left -= left / 2) {
    below += bounds[mapper.first_bound + below + left / 2 - 1] < value ? left / 2 : 0;
  }
  return bin_of_interval(mapper, bins, value, below);
}

/// Bins the features that have a column to themselves. An item is one row of one feature.
struct BinColumns {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    MatrixShape shape;
    u32 first_row;
    u32 table_rows;
  };
  static TW_FN void item(u64 i, Params p, In<u32> values, In<i64> offsets, In<u32> indices,
                         In<BinMapper> mappers, In<Real> bounds, In<u32> bins, Out<u8> codes) {
    const BinMapper mapper = mappers[i / p.shape.rows];
    const u32 row = u32(i % p.shape.rows);
    const Real value = value_at(p.shape, values, offsets, indices, row, mapper.feature);
    codes[u64(mapper.column) * p.table_rows + p.first_row + row] =
        u8(bin_of(mapper, bounds, bins, value));
  }
};

/// `BinColumns` for a matrix of bytes, by a table of 256 bins for each feature. A group turns a
/// tile in local memory, so that it both reads and writes neighbouring bytes.
struct BinBytes {
  TW_KERNEL(256)
  enum : u32 { tile_features = 64, tile_rows = 128 };
  struct Params {
    MatrixShape shape;
    u32 first_row;
    u32 table_rows;
    u32 mappers;
    u32 by_row;  // whether a row's values are the closer ones
  };
  struct Shared {
    u8 tile[tile_features][tile_rows + 4];  // the padding spreads a row over the banks
  };
  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& shared, In<u8> values,
                        In<BinMapper> mappers, In<u8> lookup, Out<u8> codes) {
    const u32 across = divide_up(p.mappers, u32(tile_features));
    const u32 first_mapper = t.group % across * tile_features;
    const u32 first = t.group / across * tile_rows;
    const u32 features = min_of(u32(tile_features), p.mappers - first_mapper);
    const u32 rows = min_of(u32(tile_rows), p.shape.rows - first);
    for (u32 i = t.index; i < u32(tile_features) * tile_rows; i += group_size) {
      const u32 j = p.by_row != 0 ? i % tile_features : i / tile_rows;
      const u32 row = p.by_row != 0 ? i / tile_features : i % tile_rows;
      if (j < features && row < rows) {
        const u32 feature = mappers[first_mapper + j].feature;
        shared.tile[j][row] = values[dense_position(p.shape, first + row, feature)];
      }
    }
    barrier(t);
    const u32 row = t.index % tile_rows;
    for (u32 j = t.index / tile_rows; j < features && row < rows;
         j += u32(group_size) / tile_rows) {
      const u64 cell =
          u64(mappers[first_mapper + j].column) * p.table_rows + p.first_row + first + row;
      codes[cell] = lookup[u64(first_mapper + j) * 256 + shared.tile[j][row]];
    }
  }
};

/// Bins the bundled and sparse features, whose most frequent bins are not stored. An item is a row.
///
/// The first pass writes the bundles' codes, which start as 0, marks each feature that conflicts
/// with another, and counts the row's entries. The second writes the entries.
///
/// A row's features are those that a sparse matrix stores, merged with the *listed* ones: all of a
/// dense matrix's, or those whose zero bin is not the most frequent.
struct BinRows {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 512 };
  struct Params {
    u64 count;
    MatrixShape shape;
    u32 first_row;
    u32 table_rows;
    u32 listed;
    u32 second_pass;
  };
  static TW_FN void item(u64 i, Params p, In<u32> values, In<i64> offsets, In<u32> indices,
                         In<BinMapper> mappers, In<Real> bounds, In<u32> bins,
                         In<u32> mapper_of_feature, In<u32> listed, In<u64> entry_offsets,
                         Out<u8> codes, Out<Atomic> conflicts, Out<u32> counts, Out<u32> entries) {
    const u64 row = p.first_row + i;
    const bool sparse = p.shape.is_sparse != 0;
    i64 stored = sparse ? p.shape.origin + offsets[i] : 0;
    const i64 stored_end = sparse ? p.shape.origin + offsets[i + 1] : 0;
    u32 next = 0;
    u32 count = 0;
    while (stored < stored_end || next < p.listed) {
      const u32 stored_feature = stored < stored_end ? indices[stored] : u32(no_index);
      const u32 listed_feature = next < p.listed ? listed[next] : u32(no_index);
      const u32 feature = min_of(stored_feature, listed_feature);
      Real value = sparse ? real(0) : dense_value(p.shape, values, u32(i), feature);
      if (feature == stored_feature) value = stored_value(p.shape, values, stored++);
      if (feature == listed_feature) ++next;

      const u32 index = mapper_of_feature[feature];
      if (index == no_index) continue;
      const BinMapper mapper = mappers[index];
      const u32 bin = bin_of(mapper, bounds, bins, value);
      if (bin == mapper.most_freq_bin) continue;
      if (mapper.column == no_index) {
        if (p.second_pass != 0) entries[entry_offsets[row] + count] = mapper.base + bin;
        ++count;
      } else if (p.second_pass == 0) {
        const u64 cell = u64(mapper.column) * p.table_rows + row;
        if (codes[cell] != 0) atomic_store(conflicts + index, 1);
        codes[cell] = u8(mapper.base + bin);
      }
    }
    if (p.second_pass == 0) counts[row] = count;
  }
};

}  // namespace boost
}  // namespace tanglewood
