// One level of analysis: band[j] = Σₘ filter[m]·x[2j + 1 − m] along each split axis.
//
// The rows of an outer axis are filtered into two slabs that stay in cache, and each of these along
// the next axis at once. Only the last axis writes to the bands.
#pragma once

#include <algorithm>

#include "kernels/threshold.h"
#include "kernels/wavelet/filter.h"
#include "kernels/wavelet/levels.h"
#include "kernels/wavelet/phases.h"
#include "runtime/scratch.h"

namespace bartorch::wavelet {

/// The soft threshold that coefficients pass through on their way to the bands.
template <class T>
struct Shrinkage {
  Threshold<simd::Vec<T>> threshold;
  int parts;
};

template <class T, int Taps>
class Analysis {
  using Rows = typename Filter<T, Taps>::Rows;

 public:
  struct Task {
    const Level& level;
    const Filter<T, Taps>& filter;
    bool mirrored;
    const Index* shifts;
    const Shrinkage<T>* shrinkage;  // or null
    bool is_last_level;             // whose all-low band holds coefficients too
  };

  static Filter<T, Taps> make_filter(std::span<const double> low, std::span<const double> high) {
    Filter<T, Taps> filter;
    std::reverse_copy(low.begin(), low.end(), filter.first.begin());
    std::reverse_copy(high.begin(), high.end(), filter.second.begin());
    return filter;
  }

  explicit Analysis(const Task& task)
      : task_(task),
        axes_(task.level.axes),
        slabs_(slab_reals(axes_.first(axes_.size() - 1))),
        line_(axes_.back().slab) {}

  /// Computes the bands of a plane at the positions [begin, end) of the first split axis.
  void run(const T* signal, const Bands<T>& bands, Index begin, Index end) {
    bands_ = bands;
    split(0, signal, {0, 0}, slabs_.data(), begin, end);
  }

 private:
  /// The bits of a band's number that the outer axes have fixed, and a place in such bands.
  struct Target {
    Index band, offset;
  };

  static Index padded(Index reals) { return (reals + 15) / 16 * 16; }

  static Index slab_reals(std::span<const Axis> outer) {
    Index total = 0;
    for (const Axis& axis : outer) total += 2 * padded(axis.slab);
    return total;
  }

  void split(std::size_t depth, const T* signal, Target target, T* slabs, Index begin, Index end) {
    const Axis& axis = axes_[depth];
    const bool is_last = depth + 1 == axes_.size();
    if (is_last && axis.slab <= kWidestElement) return split_line(signal, target, begin, end);

    // Only the caller's signal may have gaps.
    const Index stride = depth == 0 ? axis.stride : axis.slab;
    const Index run_length = depth == 0 ? task_.level.run_length : axis.slab;
    for (Index j = begin; j < end; ++j) {
      Filter<T, Taps> filter = task_.filter;
      Rows rows;
      for (int row = 0; row < Taps; ++row) {
        const Index position = 2 * j + 2 - Taps + row;
        const Index sample = task_.mirrored ? axis.mirror(position)
                                            : std::clamp<Index>(position, 0, axis.length - 1);
        if (!task_.mirrored && sample != position) filter.ignore(row);
        rows[row] = signal + axis.unroll(sample, task_.shifts[depth]) * stride;
      }
      const Index offset = target.offset + j * axis.band_slab;
      if (is_last) {
        emit(filter, rows, axis.slab, {target.band, offset});
        continue;
      }
      T *const low = slabs, *const high = low + padded(axis.slab);
      for (Index run = 0, done = 0; done < axis.slab; ++run, done += run_length) {
        Rows pieces = rows;
        const Index start = run == 0 ? 0 : task_.level.runs[run][0];
        for (const T*& piece : pieces) piece += start;
        filter.store(pieces, run_length, low + done, high + done);
      }
      const Index inner = axes_[depth + 1].band_length;
      split(depth + 1, low, {2 * target.band, offset}, high + padded(axis.slab), 0, inner);
      split(depth + 1, high, {2 * target.band + 1, offset}, high + padded(axis.slab), 0, inner);
    }
  }

  void split_line(const T* signal, Target target, Index begin, Index end) {
    const Index width = axes_.back().slab;
    Rows rows;
    for (int row = 0; row < Taps; ++row) rows[row] = line_[row];
    for (Index j = begin; j < end; j += piece_) {
      const Index count = std::min(piece_, end - j);
      read_line(signal, 2 * j + 2 - Taps, 2 * (j + count));
      emit(task_.filter, rows, count * width, {target.band, target.offset + j * width});
    }
  }

  /// Brings the positions [begin, end) of the rolled and extended signal into `line_`.
  void read_line(const T* signal, Index begin, Index end) {
    const Axis& axis = axes_.back();
    const Index shift = task_.shifts[axes_.size() - 1];
    const auto sample = [&](Index at) { return signal + axis.unroll(at, shift) * axis.slab; };
    const auto extend = [&](Index from, Index to) {
      for (Index position = from; position < to; ++position) {
        if (task_.mirrored) line_.read_one(position - begin, sample(axis.mirror(position)));
        if (!task_.mirrored) line_.clear(position - begin);
      }
    };
    const auto copy = [&](Index from, Index to) {
      if (from < to) line_.read(from - begin, sample(from), to - from);
    };
    extend(begin, 0);
    copy(std::max<Index>(begin, 0), std::min(end, shift));
    copy(std::max(begin, shift), std::min(end, axis.length));
    extend(std::max(begin, axis.length), end);
  }

  void emit(const Filter<T, Taps>& filter, const Rows& rows, Index count, Target target) const {
    T* const low = bands_[2 * target.band] + target.offset;
    T* const high = bands_[2 * target.band + 1] + target.offset;
    if (!task_.shrinkage) return filter.store(rows, count, low, high);

    const bool low_is_final = target.band > 0 || task_.is_last_level;
    const auto store_shrunk = [&]<int Parts>() {
      const auto threshold = task_.shrinkage->threshold;
      filter.apply(rows, count, [=](auto at, auto a, auto b) __attribute__((always_inline)) {
        const auto [shrunk_a, shrunk_b] = threshold.template shrink_both<Parts>(a, b);
        at.store(low, low_is_final ? shrunk_a : a);
        at.store(high, shrunk_b);
      });
    };
    if (task_.shrinkage->parts == 1) return store_shrunk.template operator()<1>();
    store_shrunk.template operator()<2>();
  }

  const Task task_;
  const std::span<const Axis> axes_;
  const Index piece_ = Phases<T>::kPiece / axes_.back().slab;
  Bands<T> bands_{};
  Scratch<T> slabs_;
  Phases<T> line_;
};

}  // namespace bartorch::wavelet
