// Moves blocks between an array and the SIMD lanes of a matrix.
#pragma once

#include <bit>

#include "kernels/lowrank/tiling.h"

namespace bartorch::lowrank {

/// Transposes a square of vectors, by exchanging its off-diagonal quarters at each scale.
template <int Half = 1, class V, int Size>
[[gnu::always_inline]] inline void transpose(V (&square)[Size]) {
  if constexpr (Half < Size) {
#pragma GCC unroll 16
    for (int i = 0; i < Size; ++i) {
      if (i & Half) continue;
      const V a = square[i], b = square[i + Half];
      square[i] = simd::shuffle(a, b, [](int k) { return k & Half ? Size + k - Half : k; });
      square[i + Half] = simd::shuffle(a, b, [](int k) { return k & Half ? Size + k : k + Half; });
    }
    transpose<2 * Half>(square);
  }
}

/// As many consecutive blocks as there are lanes.
///
/// A line that wraps goes through a staging buffer, so that the transposes see only whole ones.
template <class T>
class Lanes {
 public:
  using V = simd::Vec<T>;
  static constexpr int kCount = simd::kLanes<T>;

  Lanes(const Tiling& tiling, std::span<const Run> runs, const T* thresholds,
        const std::int32_t* shifts)
      : tiling_(tiling),
        runs_(runs),
        thresholds_(thresholds),
        shifts_(shifts),
        length_(std::ssize(tiling.slots)),
        starts_(tiling.line_voxels),
        corners_(std::ssize(runs)),
        staging_(kCount * length_) {}

  /// Takes `count` blocks from the one numbered `first`, and returns their thresholds.
  /// Any further lanes repeat the last block, and write nothing.
  [[gnu::noinline]] V place(Index first, Index count) {
    V thresholds;
    Start& origin = starts_[0];
    for (int lane = 0; lane < kCount; ++lane) {
      Index rest = first + std::min<Index>(lane, count - 1);
      for (std::size_t k = runs_.size(); k-- > 0;) {
        corners_[k][lane] = runs_[k].first + rest % runs_[k].count * runs_[k].step;
        rest /= runs_[k].count;
      }
      const auto [offset, threshold, shift] = tiling_.items[rest];
      origin.offsets[lane] = offset;
      thresholds[lane] = thresholds_[threshold];
      for (std::size_t k = 0; k < runs_.size() && !tiling_.overlapping; ++k) {
        const Index period = tiling_.axes[k].extended;
        Index& corner = corners_[k][lane];
        corner -= shifts_[shift + k];
        if (corner < 0 || corner >= period) corner = (corner % period + period) % period;
      }
    }
    origin.written = (1u << count) - 1;
    find_wraps();
    list_starts();
    return thresholds;
  }

  /// Reads the blocks of `array` into the vectors of a matrix.
  [[gnu::noinline]] void gather(const T* array, V* matrix) const {
    for_lines(array, [&](const Start& line, Index frame, Index slot) {
      const T* from[kCount];
      for (int lane = 0; lane < kCount; ++lane) from[lane] = array + frame + line.offsets[lane];
      for_bits(wrapping_, [&](int lane) {
        for (const Piece& piece : pieces_[lane]) {
          copy<false>(stage(lane) + piece.start, from[lane] + piece.source, piece.count);
        }
        from[lane] = stage(lane);
      });
      const Index* const slots = tiling_.slots.data();
      simd::for_vectors<T>(0, length_, [&](auto at) {
        V square[kCount];
#pragma GCC unroll 16
        for (int lane = 0; lane < kCount; ++lane) square[lane] = at.load(from[lane]);
        transpose(square);
#pragma GCC unroll 16
        for (int k = 0; k < kCount; ++k) {
          if (k < at.count) matrix[slot + slots[at.offset + k]] = square[k];
        }
      });
    });
  }

  /// Writes the blocks back, or adds them, but for what lies in the extension.
  template <bool Add>
  [[gnu::noinline]] void scatter(const V* matrix, T* array) const {
    for_lines(array, [&](const Start& line, Index frame, Index slot) {
      T* to[kCount];
      for (int lane = 0; lane < kCount; ++lane) to[lane] = array + frame + line.offsets[lane];
      for_bits((wrapping_ | ~line.written) & kAll, [&](int lane) {
        to[lane] = stage(lane);
        if constexpr (Add) std::fill_n(to[lane], length_, T{});
      });
      const Index* const slots = tiling_.slots.data();
      simd::for_vectors<T>(0, length_, [&](auto at) {
        V square[kCount];
#pragma GCC unroll 16
        for (int k = 0; k < kCount; ++k) {
          square[k] = k < at.count ? matrix[slot + slots[at.offset + k]] : V{};
        }
        transpose(square);
#pragma GCC unroll 16
        for (int lane = 0; lane < kCount; ++lane) {
          at.store(to[lane], Add ? at.load(to[lane]) + square[lane] : square[lane]);
        }
      });
      for_bits(wrapping_ & line.written, [&](int lane) {
        T* const start = array + frame + line.offsets[lane];
        for (const Piece& piece : {pieces_[lane][0], pieces_[lane][2]}) {
          copy<Add>(start + piece.source, stage(lane) + piece.start, piece.count);
        }
      });
    });
  }

 private:
  static constexpr unsigned kAll = (1u << kCount) - 1;
  static constexpr Index kCacheLine = 64;
  static constexpr Index kPrefetchedReals = 12'288 / simd::kBytes;  // of each lane

  /// A voxel of each block at which lines start, and a bit for each that is not in the extension.
  struct Start {
    Index offsets[kCount];
    unsigned written;
  };

  /// Some reals of a wrapping line, and how far from the start of the axis they are in the array.
  struct Piece {
    Index start, count, source;
  };

  /// Splits the lines that leave the array: up to its end, in the extension, and from its start.
  void find_wraps() {
    wrapping_ = 0;
    if (tiling_.line_axis == runs_.size()) return;
    const TiledAxis& axis = tiling_.axes[tiling_.line_axis];
    for (int lane = 0; lane < kCount; ++lane) {
      const Index corner = corners_[tiling_.line_axis][lane];
      if (corner + axis.edge <= axis.length) {
        starts_[0].offsets[lane] += corner * axis.stride;
        continue;
      }
      wrapping_ |= 1u << lane;
      const Index inside = std::max<Index>(axis.length - corner, 0) * axis.stride;
      const Index extended = std::min(axis.extended - corner, axis.edge) * axis.stride;
      pieces_[lane][0] = {0, inside, std::min(corner, axis.length) * axis.stride};
      pieces_[lane][1] = {inside, extended - inside,
                          std::max<Index>(corner - axis.length, 0) * axis.stride};
      pieces_[lane][2] = {extended, length_ - extended, 0};
    }
  }

  /// Spreads the first start over the block's edges along the other tiled axes.
  void list_starts() {
    Index count = 1;
    for (std::size_t k = 0; k < runs_.size(); ++k) {
      if (k == tiling_.line_axis) continue;
      const TiledAxis axis = tiling_.axes[k];
      for (Index step = axis.edge; step-- > 0;) {
        Start along{{}, 0};
        for (int lane = 0; lane < kCount; ++lane) {
          Index place = corners_[k][lane] + step;
          place -= place < axis.extended ? 0 : axis.extended;
          along.written |= unsigned{place < axis.length} << lane;
          along.offsets[lane] = (place < axis.length ? place : place - axis.length) * axis.stride;
        }
        for (Index i = 0; i < count; ++i) {
          Start line = starts_[i];
          for (int lane = 0; lane < kCount; ++lane) line.offsets[lane] += along.offsets[lane];
          line.written &= along.written;
          starts_[step * count + i] = line;
        }
      }
      count *= axis.edge;
    }
  }

  /// Calls `body(line, offset along the joint axes, offset in the matrix)`.
  void for_lines(const T* array, const auto& body) const {
    // Blocks are too scattered for the hardware to see what comes next.
    const Index count = std::ssize(tiling_.lines), ahead = kPrefetchedReals / length_;
    for (Index i = -ahead; i < count; ++i) {
      if (ahead > 0 && i + ahead < count) {
        const Tiling::Line& next = tiling_.lines[i + ahead];
        for (Index k = 0; k < length_; k += kCacheLine / sizeof(T)) {
          for (const Index offset : starts_[next.voxel].offsets) {
            __builtin_prefetch(array + next.frame + offset + k);
          }
        }
      }
      if (i < 0) continue;
      const Tiling::Line& line = tiling_.lines[i];
      body(starts_[line.voxel], line.frame, line.slot);
    }
  }

  static void for_bits(unsigned bits, const auto& body) {
    for (; bits; bits &= bits - 1) body(std::countr_zero(bits));
  }

  template <bool Add>
  static void copy(T* to, const T* from, Index count) {
    simd::for_vectors<T>(0, count, [=](auto at) {
      at.store(to, Add ? at.load(to) + at.load(from) : at.load(from));
    });
  }

  T* stage(int lane) const { return &staging_[lane * length_]; }

  const Tiling& tiling_;
  std::span<const Run> runs_;
  const T* thresholds_;
  const std::int32_t* shifts_;
  Index length_;  // of a line, in reals
  Scratch<Start> starts_;
  Scratch<Index[kCount]> corners_;  // along each extended axis
  Scratch<T> staging_;
  unsigned wrapping_ = 0;
  Piece pieces_[kCount][3];
};

}  // namespace bartorch::lowrank
