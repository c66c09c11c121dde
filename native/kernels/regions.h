// Divides an array into stretches over which a stencil meets the same edges, so that its inner loop
// has fixed offsets and no boundary tests, for any axes and however short the rows are.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "runtime/call.h"
#include "runtime/walk.h"

namespace bartorch {

/// The ends of axes at which an element lies, as a union of `Regions::first` and `Regions::last`.
using Edges = std::uint64_t;

/// An array seen as a flat run of reals, in tiles that fit the first-level cache.
class Regions {
 public:
  /// For a stencil that reaches one step along `axes` of `shape`, whose elements are `parts` reals.
  Regions(Shape shape, int parts, const std::vector<int>& axes) : size_(product(shape) * parts) {
    require(axes.size() <= 32, "differences can be taken along at most 32 axes");
    const auto strides = strides_of(shape);
    for (const int axis : axes) {
      const Index stride = strides[axis] * parts;
      const Axis found{stride, stride * shape[axis], Edges{1} << 2 * axes_.size()};
      axes_.push_back(found);
      if (shape[axis] == 1) {
        always_ |= found.first | found.last();
      } else {
        outer_.push_back(found);
      }
    }
    const auto finest = std::ranges::min_element(outer_, {}, &Axis::stride);
    if (finest != outer_.end() && finest->stride <= kNarrowEdge) {
      inner_ = *finest;
      outer_.erase(finest);
      tile_ -= tile_ % inner_.stride;
    }
  }

  /// An axis, with distances in reals.
  struct Axis {
    Index stride = 0;
    Index period = 0;
    Edges first = 0;
    Edges last() const { return first << 1; }
  };

  /// By its position in the constructor's `axes`.
  const Axis& axis(std::size_t index) const { return axes_[index]; }
  Index size() const { return size_; }
  Index tile_size() const { return std::min(tile_, size_); }
  Index tiles() const { return (size_ + tile_ - 1) / tile_; }

  /// Covers a tile with calls `write(edges, begin, end)`, of which the last to reach an element has
  /// those of its edges that `matter`. In all of them, a step that `edges` allows stays inside the
  /// array, provided that the edge at which it would leave matters.
  [[gnu::always_inline]] void cover(Index tile, Edges matter, auto&& write) const {
    const Index tile_end = std::min(size_, (tile + 1) * tile_);
    for (Index begin = tile * tile_, end; begin < tile_end; begin = end) {
      Edges edges = always_;
      end = tile_end;
      for (const Axis& axis : outer_) {
        if (!(matter & (axis.first | axis.last()))) continue;
        const Index phase = begin % axis.period;
        const Index last = axis.period - axis.stride;
        edges |= phase < axis.stride ? axis.first : phase >= last ? axis.last() : 0;
        const Index change = phase < axis.stride ? axis.stride : phase < last ? last : axis.period;
        end = std::min(end, begin - phase + change);
      }
      if (matter & (inner_.first | inner_.last())) {
        cover_rows(matter, edges, begin, end, write);
      } else {
        write(edges, begin, end);
      }
    }
  }

 private:
  static constexpr Index kNarrowEdge = 32;

  /// Sweeps across the narrow ends of the rows in whole vectors, and then mends those ends.
  [[gnu::always_inline]] void cover_rows(Edges matter, Edges edges, Index begin, Index end,
                                         auto&& write) const {
    const auto [width, period, first] = inner_;
    const Edges last = inner_.last();
    const Index phase = begin % period;
    write(edges, matter & first && phase == 0 ? begin + width : begin,
          matter & last && end % period == 0 ? end - width : end);
    if (matter & first) {
      for (Index row = phase ? begin - phase + period : begin; row < end; row += period) {
        write(edges | first, row, row + width);
      }
    }
    if (matter & last) {
      for (Index next = begin - phase + period; next <= end; next += period) {
        write(edges | last, next - width, next);
      }
    }
  }

  Index size_;
  Index tile_ = 2048;
  std::vector<Axis> axes_;
  std::vector<Axis> outer_;
  Axis inner_;
  Edges always_ = 0;
};

}  // namespace bartorch
