// One level of synthesis: x[i] = Σⱼ band[j]·filter[i + Taps − 2 − 2j] along each split axis.
//
// The rows of an outer axis are merged into the smaller bands of two slabs that stay in cache, and
// each of these along the next axis at once. Only the last axis writes to the signal.
#pragma once

#include <algorithm>

#include "kernels/wavelet/filter.h"
#include "kernels/wavelet/levels.h"
#include "kernels/wavelet/phases.h"
#include "runtime/scratch.h"

namespace bartorch::wavelet {

template <class T, int Taps>
class Synthesis {
  using Rows = typename Filter<T, Taps>::Rows;
  static constexpr int kHalf = Taps / 2;

 public:
  struct Task {
    const Level& level;
    const Filter<T, Taps>& filter;
    bool mirrored;
    const Index* shifts;
  };

  /// The rows are those of the low band and then the high one; the sums an even and an odd sample.
  static Filter<T, Taps> make_filter(std::span<const double> low, std::span<const double> high) {
    Filter<T, Taps> filter;
    for (int row = 0; row < Taps; ++row) {
      const double* const pair = &(row < kHalf ? low : high)[Taps - 2 - 2 * (row % kHalf)];
      filter.first[row] = static_cast<T>(pair[0]);
      filter.second[row] = static_cast<T>(pair[1]);
    }
    return filter;
  }

  explicit Synthesis(const Task& task)
      : task_(task), axes_(task.level.axes), slabs_(slab_reals()), line_(axes_.back().slab) {}

  /// Writes the samples [begin, end) along the first split axis of a plane.
  void run(const Bands<const T>& bands, T* signal, Index begin, Index end) {
    merge(0, bands, {signal, false}, slabs_.data(), begin, end);
  }

  /// Adds what lies beyond the ends of the first split axis to the samples that it mirrors.
  void fold(const Bands<const T>& bands, T* signal) { fold(0, bands, signal, slabs_.data()); }

 private:
  struct Target {
    T* signal;
    bool adds;

    [[gnu::always_inline]] void put(auto at, simd::Vec<T> values) const {
      at.store(signal, adds ? at.load(signal) + values : values);
    }
  };

  /// How far apart the bands of a slab lie, and how many there are.
  Index spacing(std::size_t depth) const { return (axes_[depth].band_slab + 15) / 16 * 16; }
  Index inner_bands(std::size_t depth) const { return Index{1} << (axes_.size() - 1 - depth); }

  Index slab_reals() const {
    Index total = 0;
    for (std::size_t depth = 0; depth + 1 < axes_.size(); ++depth) {
      total += 2 * inner_bands(depth) * spacing(depth);
    }
    return total;
  }

  void fold(std::size_t depth, const Bands<const T>& bands, T* signal, T* slabs) {
    const Axis& axis = axes_[depth];
    merge_rows(depth, bands, {signal, true}, slabs, 2 - Taps, 0);
    merge_rows(depth, bands, {signal, true}, slabs, axis.length, 2 * axis.band_length);
  }

  void merge(std::size_t depth, const Bands<const T>& bands, Target target, T* slabs, Index begin,
             Index end) {
    if (depth + 1 == axes_.size() && axes_[depth].slab <= kWidestElement) {
      return merge_line(bands, target, begin, end);
    }
    merge_rows(depth, bands, target, slabs, begin, end);
  }

  void merge_rows(std::size_t depth, const Bands<const T>& bands, Target target, T* slabs,
                  Index begin, Index end) {
    const Axis& axis = axes_[depth];
    const Index count = inner_bands(depth), apart = spacing(depth);
    for (Index pair = begin >> 1; 2 * pair < end; ++pair) {
      Filter<T, Taps> filter = task_.filter;
      std::array<Index, kHalf> offsets;
      for (int row = 0; row < kHalf; ++row) {
        const Index j = std::clamp<Index>(pair + row, 0, axis.band_length - 1);
        if (j != pair + row) filter.ignore(row), filter.ignore(kHalf + row);
        offsets[row] = j * axis.band_slab;
      }
      const auto rows_of = [&](Index band) {
        Rows rows;
        for (int row = 0; row < kHalf; ++row) {
          rows[row] = bands[band] + offsets[row];
          rows[kHalf + row] = bands[count + band] + offsets[row];
        }
        return rows;
      };
      const auto target_of = [&](Index position) {
        if (position < begin || position >= end) return Target{nullptr, false};
        const Index sample = axis.unroll(axis.mirror(position), task_.shifts[depth]);
        return Target{target.signal + sample * axis.stride, target.adds};
      };
      const Target even = target_of(2 * pair), odd = target_of(2 * pair + 1);

      if (count == 1) {
        filter.apply(rows_of(0), axis.slab, [=](auto at, auto a, auto b) {
          if (even.signal) even.put(at, a);
          if (odd.signal) odd.put(at, b);
        });
        continue;
      }
      for (Index band = 0; band < count; ++band) {
        T* const to = slabs + band * apart;
        filter.store(rows_of(band), axis.band_slab, to, to + count * apart);
      }
      merge_slab(depth + 1, slabs, apart, even, slabs + 2 * count * apart);
      merge_slab(depth + 1, slabs + count * apart, apart, odd, slabs + 2 * count * apart);
    }
  }

  void merge_slab(std::size_t depth, const T* slab, Index apart, Target target, T* slabs) {
    if (!target.signal) return;
    const Bands<const T> bands{slab, slab + apart, apart};
    merge(depth, bands, target, slabs, 0, axes_[depth].length);
    if (task_.mirrored) fold(depth, bands, target.signal, slabs);
  }

  void merge_line(const Bands<const T>& bands, Target target, Index begin, Index end) {
    const Axis& axis = axes_.back();
    const Index width = axis.slab, shift = task_.shifts[axes_.size() - 1];
    for (Index first = begin / 2 * 2; first < end; first += 2 * piece_) {
      const Index last = std::min(first + 2 * piece_, end);
      Rows rows;
      for (int row = 0; row < Taps; ++row) {
        rows[row] = bands[row / kHalf] + (first / 2 + row % kHalf) * width;
      }
      task_.filter.store(rows, (last - first + 1) / 2 * width, line_[0], line_[1]);

      const auto copy = [&](Index from, Index to) {
        if (from >= to) return;
        const Target run{target.signal + axis.unroll(from, shift) * width, target.adds};
        line_.write(from - first, to - from, [=](auto at, auto values) { run.put(at, values); });
      };
      copy(std::max(first, begin), std::min(last, shift));
      copy(std::max({first, begin, shift}), last);
    }
  }

  const Task task_;
  const std::span<const Axis> axes_;
  const Index piece_ = Phases<T>::kPiece / axes_.back().slab;
  Scratch<T> slabs_;
  Phases<T> line_;
};

}  // namespace bartorch::wavelet
