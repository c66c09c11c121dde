// The singular values and right singular vectors of a real bidiagonal matrix in each SIMD lane.
#pragma once

#include "kernels/lowrank/matrix.h"

namespace bartorch::lowrank {

/// Golub and Kahan's implicitly shifted QR iteration, chasing upwards so that the large values,
/// which are the ones that survive a threshold, converge first.
///
/// A lane that a step does not concern is left exactly as it is, so lanes are independent.
template <class T>
class Bidiagonal {
 public:
  using V = simd::Vec<T>;

  explicit Bidiagonal(Index size) : n_(size), d_(size), e_(size), vectors_(size, size) {}

  V& diagonal(Index k) const { return d_[k]; }
  V& above(Index k) const { return e_[k]; }
  /// After `diagonalize`, the vector of each value on the diagonal, as a row.
  Matrix<V> vectors() const { return vectors_; }

  /// Leaves the singular values on the diagonal, to a few epsilons of the largest.
  ///
  /// Once all that remain are known to be at most `floor`, they are left unresolved, as values of
  /// at most `floor`. A lane that is not finite or does not converge gets NaN.
  [[gnu::noinline]] void diagonalize(V floor) {
    e_[n_ - 1] = V{};
    const V scale = normalize();
    vectors_.fill([](Index i, Index j) { return simd::splat(T(i == j)); });
    for (Index top = 0; top + 1 < n_; ++top) {
      const auto resolve = ~(bound_from(top) <= floor * scale);
      if (!simd::any(resolve)) break;
      e_[top] = resolve ? e_[top] : V{};
      for (int sweeps = 0; sweep(top); ++sweeps) {
        if (sweeps < kMaxSweeps) continue;
        d_[top] = simd::abs(e_[top]) > kNegligible ? simd::splat(Limits::quiet_NaN()) : d_[top];
        break;
      }
    }
    for (Index k = 0; k < n_; ++k) d_[k] = simd::abs(d_[k]) * (1 / scale);
  }

 private:
  using Limits = std::numeric_limits<T>;
  // With the largest entry here, fourth powers stay finite and squared rounding errors normal.
  static constexpr T kPeak = 0x1p24;
  static constexpr T kNegligible = 2 * Limits::epsilon() * kPeak;
  // A zero on the diagonal would stop the chase, so it is replaced by this.
  static constexpr T kLeastDiagonal = kNegligible / 16;
  static constexpr int kMaxSweeps = 64;

  struct Rotation {
    V cos, sin, length;

    /// The one that takes (f, g) to (length, 0).
    Rotation(V f, V g) {
      const V squares = f * f + g * g, inverse = simd::inverse_sqrt(squares);
      const auto defined = squares > Limits::min();
      // In a cluster of singular values `inverse` is rounded the same way time after time, which
      // would add up. A step of Newton's towards cos² + sin² = 1 takes the bias out.
      const V c = f * inverse, s = g * inverse;
      const V deficit = simd::multiply_add(-s, s, simd::multiply_add(-c, c, simd::splat(T{1})));
      cos = defined ? c + c / 2 * deficit : simd::splat(T{1});
      sin = defined ? s + s / 2 * deficit : V{};
      length = cos * f + sin * g;
    }
  };

  V normalize() {
    V peak{};
    for (Index k = 0; k < n_; ++k) {
      peak = simd::max(peak, simd::max(simd::abs(d_[k]), simd::abs(e_[k])));
    }
    const V scale = simd::unit_scale(peak) * kPeak;
    for (Index k = 0; k < n_; ++k) {
      d_[k] *= scale;
      e_[k] *= scale;
    }
    return scale;
  }

  /// The largest absolute sum of a row or column from `top` on, which bounds the singular values.
  V bound_from(Index top) const {
    V bound{}, before{};
    for (Index k = top; k < n_; ++k) {
      const V after = simd::abs(e_[k]);
      bound = simd::max(bound, simd::abs(d_[k]) + simd::max(before, after));
      before = after;
    }
    return bound;
  }

  /// Wilkinson's shift: the eigenvalue of the leading 2 × 2 of BBᵀ that is nearer its first entry.
  V shift_at(Index top) const {
    const V first = d_[top] * d_[top] + e_[top] * e_[top], off = e_[top] * d_[top + 1];
    const V half_gap = (d_[top + 1] * d_[top + 1] + e_[top + 1] * e_[top + 1] - first) / 2;
    const V radius = simd::sqrt(half_gap * half_gap + off * off);
    return first - off * off / (half_gap < 0 ? half_gap - radius : half_gap + radius);
  }

  /// One step on each lane's unreduced block that starts at `top`. False if none has one.
  bool sweep(Index top) {
    V* const d = d_.data();
    V* const e = e_.data();
    V last = simd::splat(T(top));  // the last row of the block
    Index bottom = top;
    for (auto reached = last == last;; ++bottom) {
      const auto linked = reached & (simd::abs(e[bottom]) > kNegligible);
      const auto inside = bottom == top ? linked : reached;
      d[bottom] = (inside & (simd::abs(d[bottom]) < kLeastDiagonal)) ? simd::splat(kLeastDiagonal)
                                                                     : d[bottom];
      e[bottom] = reached & ~linked ? V{} : e[bottom];
      if (!simd::any(linked)) break;
      last = linked ? last + 1 : last;
      reached = linked;
    }
    if (bottom == top) return false;

    const V shift = shift_at(top);
    V f{}, g{};  // an entry, and the bulge that the next rotation merges into it
    for (Index i = bottom; i > top; --i) {
      const auto starts = last == T(i), active = last >= T(i);
      const V di = d[i], above_i = e[i - 1], before = d[i - 1];
      const Rotation rows(starts ? di * di - shift : f, starts ? di * above_i : g);
      e[i] = last > T(i) ? rows.length : e[i];
      const V mixed_above = rows.cos * above_i - rows.sin * di, mixed_before = rows.cos * before;

      const Rotation columns(rows.cos * di + rows.sin * above_i, rows.sin * before);
      const V cos = active ? columns.cos : simd::splat(T{1}), sin = active ? columns.sin : V{};
      d[i] = active ? columns.length : di;
      d[i - 1] = active ? columns.cos * mixed_before - columns.sin * mixed_above : before;
      f = columns.cos * mixed_above + columns.sin * mixed_before;
      if (i - 1 > top) {
        g = columns.sin * e[i - 2];
        e[i - 2] *= cos;
      }
      rotate(&vectors_(i, 0), &vectors_(i - 1, 0), cos, sin);
    }
    e[top] = last > T(top) ? f : e[top];
    return true;
  }

  void rotate(V* first, V* second, V cos, V sin) const {
    for (Index k = 0, n = n_; k < n; ++k) {
      const V x = first[k], y = second[k];
      first[k] = cos * x + sin * y;
      second[k] = cos * y - sin * x;
    }
  }

  Index n_;
  Scratch<V> d_, e_;
  Buffer<V> vectors_;
};

}  // namespace bartorch::lowrank
