// Householder reflections, one in each SIMD lane.
#pragma once

#include "kernels/lowrank/matrix.h"

namespace bartorch::lowrank {

/// The unitary map I + factor·v·vᴴ, where v is `head` followed by the row `tail`.
///
/// A vector's head is kept apart from its tail because the two may lie in different matrices.
template <class E>
struct Reflector {
  using Z = Number<E>;
  using T = typename E::Real;
  using V = typename Z::V;

  Z head, factor;
  Matrix<Z> tail;

  /// Becomes the map that takes (first, rest) to (β, 0), and returns the real β. It keeps `rest`.
  ///
  /// The entries are those of a matrix of order 1, which a nudge far below its rounding errors
  /// keeps from being a column of zeros.
  V annihilate(Z first, const Matrix<Z> rest) {
    constexpr T kNudge = std::numeric_limits<T>::epsilon() * std::numeric_limits<T>::epsilon();
    const V sign = first.part[0] < 0 ? simd::splat(T{-1}) : simd::splat(T{1});
    first.part[0] += sign * kNudge;
    V squares = first.squared_modulus(), more{};
    for_strips<2>(rest.columns, [&]<int Width>(Index k) {
      squares += rest(0, k).squared_modulus();
      if constexpr (Width == 2) more += rest(0, k + 1).squared_modulus();
    });
    const V beta = -sign * simd::sqrt(squares + more);
    head = first;
    head.part[0] -= beta;
    factor = head.conj() * (1 / head.squared_modulus()) * (1 / beta);
    tail = rest;
    return beta;
  }

  void invert() { factor = factor.conj(); }

  /// Maps the vectors whose heads are the first column of `heads` and whose tails are `tails`'
  /// rows.
  [[gnu::noinline]] void apply(const Matrix<Z> heads, const Matrix<Z> tails) const {
    const Matrix<Z> v = tail;
    for_strips<kStrip>(tails.rows, [&]<int Count>(Index first) {
      // One sum for each part of v, so that no addition waits for another.
      Z sums[Count][E::parts] = {}, weights[Count];
      for (Index k = 0; k < v.columns; ++k) {
#pragma GCC unroll 4
        for (int j = 0; j < Count; ++j) {
          for (int p = 0; p < E::parts; ++p)
            sums[j][p].add_multiple(tails(first + j, k), v(0, k).part[p]);
        }
      }
#pragma GCC unroll 4
      for (int j = 0; j < Count; ++j) {
        Z product = sums[j][0];
        if constexpr (Z::kComplex) product = product + Z{{sums[j][1].part[1], -sums[j][1].part[0]}};
        product.add_product(head.conj(), heads(first + j, 0));
        weights[j] = factor * product;
        heads(first + j, 0).add_product(weights[j], head);
      }
      for (Index k = 0; k < v.columns; ++k) {
        const Z along = v(0, k);
#pragma GCC unroll 4
        for (int j = 0; j < Count; ++j) tails(first + j, k).add_product(weights[j], along);
      }
    });
  }

  /// Maps the rows of `vectors`.
  void apply(const Matrix<Z> vectors) const { apply(vectors, vectors.from(0, 1)); }
};

}  // namespace bartorch::lowrank
