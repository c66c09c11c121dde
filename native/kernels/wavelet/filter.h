// The one loop that does a wavelet transform's arithmetic, in both directions and along any axis.
#pragma once

#include <array>

#include "runtime/simd.h"

namespace bartorch::wavelet {

/// Two weighted sums of `Taps` rows.
template <class T, int Taps>
struct Filter {
  using Rows = std::array<const T*, Taps>;
  std::array<T, Taps> first, second;

  /// Takes `row` to be zero, whatever it points at.
  void ignore(int row) { first[row] = second[row] = 0; }

  /// Calls `sink(place, first sum, second sum)` for each vector of the rows' first `count` reals.
  [[gnu::always_inline]] void apply(const Rows rows, Index count, auto&& sink) const {
    const Filter taps = *this;  // a copy that stores cannot alias stays in registers
    simd::for_vectors<T>(0, count, [&](auto at) __attribute__((always_inline)) {
      simd::Vec<T> value = at.load(rows[0]);
      simd::Vec<T> a = taps.first[0] * value, b = taps.second[0] * value;
#pragma GCC unroll 16
      for (int row = 1; row < Taps; ++row) {
        value = at.load(rows[row]);
        a += taps.first[row] * value;
        b += taps.second[row] * value;
      }
      sink(at, a, b);
    });
  }

  [[gnu::always_inline]] void store(const Rows& rows, Index count, T* to_first,
                                    T* to_second) const {
    apply(rows, count, [=](auto at, auto a, auto b) {
      at.store(to_first, a);
      at.store(to_second, b);
    });
  }
};

}  // namespace bartorch::wavelet
