// The arithmetic of soft thresholding, shared by the kernels that fuse it.
#pragma once

#include <limits>
#include <utility>

#include "runtime/simd.h"

namespace bartorch {

/// A threshold t, with the power of two that takes it to about 1.
///
/// Squares are taken of values times `scale`. One that then underflows is far below t, and one that
/// overflows far above it, so the answer is right for any modulus. A negative t acts as NaN.
template <class V>
struct Threshold {
  using T = simd::Scalar<V>;
  V value, scale, scaled, scaled_square;

  explicit Threshold(V t)
      : value(t >= 0 ? t : simd::splat(std::numeric_limits<T>::quiet_NaN())),
        scale(simd::unit_scale(value)),
        scaled(value * scale),
        scaled_square(scaled * scaled) {}

  V square(V x) const { return (x * scale) * (x * scale); }

  /// 1/r in scaled units, where `squares` is the sum of `square` over a group of norm r > t.
  static V inverse_norm(V squares) {
    return simd::inverse_sqrt(simd::min(squares, simd::splat(std::numeric_limits<T>::max())));
  }

  /// max(1 − t/r, 0).
  V factor(V squares) const {
    return squares <= scaled_square ? V{} : 1 - scaled * inverse_norm(squares);
  }

  /// Soft-thresholds a vector of separate reals.
  V shrink_reals(V x) const { return x - simd::min(value, simd::max(-value, x)); }

  /// Soft-thresholds two vectors of separate elements, each of `Parts` lanes.
  template <int Parts>
  std::pair<V, V> shrink_both(V a, V b) const {
    if constexpr (Parts == 1) {
      return {shrink_reals(a), shrink_reals(b)};
    } else {
      // The even lanes serve `a` and the odd ones `b`, so that one square root does for both.
      constexpr int lanes = simd::kLanes<T>;
      const V real = simd::shuffle(a, b, [](int i) { return i % 2 ? lanes + i - 1 : i; });
      const V imag = simd::shuffle(a, b, [](int i) { return i % 2 ? lanes + i : i + 1; });
      const V both = factor(square(real) + square(imag));
      return {a * simd::shuffle(both, both, [](int i) { return i & ~1; }),
              b * simd::shuffle(both, both, [](int i) { return i | 1; })};
    }
  }
};

}  // namespace bartorch
