// The even and odd elements of a line, held apart so that they can be filtered like rows.
#pragma once

#include <algorithm>
#include <utility>

#include "runtime/simd.h"

namespace bartorch::wavelet {

/// Elements of up to this many reals are filtered as a line, and wider ones as rows of their own.
inline constexpr Index kWidestElement = 32;

template <class T>
class Phases {
 public:
  /// The reals of each phase that are filtered at once.
  static constexpr Index kPiece = 1024;

  explicit Phases(Index width) : width_(width) {}

  /// Element `index` of the line.
  T* operator[](Index index) { return phases_[index & 1] + (index >> 1) * width_; }

  /// Fills `count` elements from `index` on, and spoils a vector's worth after them.
  void read(Index index, const T* from, Index count) {
    T *const first = (*this)[index], *const second = (*this)[index + 1];
    const auto by_shuffles = [&]<int Width>() {
      each_pair(count * Width, [=](Index half, auto low, auto high) {
        const auto a = low.load(from), b = high.load(from);
        simd::store(first + half, simd::shuffle(a, b, [](int i) { return i + i / Width * Width; }));
        simd::store(second + half,
                    simd::shuffle(a, b, [](int i) { return i + i / Width * Width + Width; }));
      });
    };
    if (with_short_width(by_shuffles)) return;
    for (Index i = 0; i < count; ++i) read_one(index + i, from + i * width_);
  }

  /// Fills one element, and spoils a vector's worth after it.
  void read_one(Index index, const T* from) {
    T* const to = (*this)[index];
    simd::for_vectors<T>(0, width_, [=](auto at) { simd::store(to + at.offset, at.load(from)); });
  }

  void clear(Index index) { std::fill_n((*this)[index], width_, T{0}); }

  /// Calls `put(place, values)` to cover the reals of `count` elements from `index` on.
  void write(Index index, Index count, auto&& put) {
    const T *const first = (*this)[index], *const second = (*this)[index + 1];
    const auto by_shuffles = [&]<int Width>() {
      constexpr auto source = [](int i) {
        return i / Width % 2 * kLanes + i / (2 * Width) * Width + i % Width;
      };
      each_pair(count * Width, [=](Index half, auto low, auto high) {
        const auto a = simd::load(first + half), b = simd::load(second + half);
        put(low, simd::shuffle(a, b, source));
        put(high, simd::shuffle(a, b, [](int i) { return decltype(source){}(i + kLanes); }));
      });
    };
    if (with_short_width(by_shuffles)) return;
    for (Index i = 0; i < count; ++i) {
      const T* const from = (*this)[index + i];
      simd::for_vectors<T>(i * width_, (i + 1) * width_,
                           [&](auto at) { put(at, simd::load(from + (at.offset - i * width_))); });
    }
  }

 private:
  static constexpr int kLanes = simd::kLanes<T>;

  /// Calls `body.operator()<width>()` if a vector holds several whole elements.
  template <int Width = 1>
  [[gnu::always_inline]] bool with_short_width(const auto& body) const {
    if constexpr (Width < kLanes) {
      if (width_ != Width) return with_short_width<2 * Width>(body);
      body.template operator()<Width>();
    }
    return Width < kLanes;
  }

  /// Covers `count` reals of the line, two vectors at a time.
  [[gnu::always_inline]] static void each_pair(Index count, auto&& visit) {
    Index at = 0;
    for (; at + 2 * kLanes <= count; at += 2 * kLanes) {
      visit(at / 2, simd::Whole<T>{at}, simd::Whole<T>{at + kLanes});
    }
    if (at == count) return;
    const Index low = std::min<Index>(count - at, kLanes);
    visit(at / 2, simd::Part<T>{at, low}, simd::Part<T>{at + low, count - at - low});
  }

  Index width_;
  // After a piece come the longest filter's overlap, and room to spoil.
  alignas(64) T phases_[2][kPiece + 8 * kWidestElement];
};

}  // namespace bartorch::wavelet
