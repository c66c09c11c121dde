// The singular values and right singular vectors of a tall matrix in each SIMD lane.
#pragma once

#include <algorithm>

#include "kernels/lowrank/bidiagonal.h"
#include "kernels/lowrank/reflector.h"

namespace bartorch::lowrank {

/// Householder reflections reduce A to a real bidiagonal matrix, and rotations finish it.
///
/// The result is exact for a matrix within rounding of A. The eigenvectors of AᴴA would be a little
/// cheaper, but in single precision lose the singular values below 3·10⁻⁴ of the largest.
template <class E>
class Svd {
 public:
  using Z = Number<E>;
  using T = typename E::Real;
  using V = typename Z::V;

  [[gnu::noinline]] Svd(Index rows, Index columns)
      : n_(columns),
        work_(2 * rows > 3 * columns ? columns : rows, columns),
        panel_(columns, std::clamp<Index>(kPanelEntries / columns, 16, 64)),
        reflectors_(columns),
        bidiagonal_(columns) {}

  /// Decomposes scale·a, whose entries are of order 1. Values of at most `floor` may stay
  /// unresolved.
  [[gnu::noinline]] void compute(const Matrix<Z> a, V scale, V floor) {
    if (work_.rows == a.rows) {
      work_.fill([=](Index i, Index j) { return a(i, j) * scale; });
    } else {
      triangularize(a, scale);
    }
    bidiagonalize();
    bidiagonal_.diagonalize(floor);
  }

  /// A singular value, in no particular order, and at least epsilon so that it can divide.
  V value(Index k) const {
    return simd::max(bidiagonal_.diagonal(k), simd::splat(std::numeric_limits<T>::epsilon()));
  }

  /// Sets the rows of `out` to those of Vᴴ that go with the `chosen` values.
  [[gnu::noinline]] void vectors(const Matrix<Z> out, const Index* chosen) const {
    const Matrix<V> real = bidiagonal_.vectors();
    // A few rows at a time, which stay in the cache through all the reflections.
    for (Index first = 0; first < out.rows; first += kStrip) {
      const Matrix<Z> rows = out.from(first, 0).top(kStrip);
      rows.fill([=](Index i, Index j) { return Z{{real(chosen[first + i], j)}}; });
      for (Index k = n_ - 1; k-- > 0;) reflectors_[k].apply(rows.from(0, k + 1));
    }
  }

 private:
  static constexpr Index kPanelEntries = 24'576 / sizeof(Z);  // fits a first-level cache

  /// Sets the work matrix to the R of A = QR, absorbing a panel of rows at a time.
  void triangularize(const Matrix<Z> a, V scale) {
    work_.clear();
    for (Index first = 0; first < a.rows; first += panel_.columns) {
      const Matrix<Z> columns = panel_.left(a.rows - first);
      columns.transposed().fill([=](Index i, Index j) { return a(first + i, j) * scale; });
      for (Index k = 0; k < n_; ++k) {
        Reflector<E> reflector;
        work_(k, k) = Z{{reflector.annihilate(work_(k, k), columns.from(k, 0))}};
        reflector.apply(work_.from(k, k + 1).transposed(), columns.from(k + 1, 0));
      }
    }
  }

  void bidiagonalize() {
    for (Index k = 0; k < n_; ++k) {
      const Matrix<Z> columns = work_.from(k, k).transposed();
      Reflector<E> left;
      bidiagonal_.diagonal(k) = left.annihilate(columns(0, 0), columns.from(0, 1));
      if (k + 1 == n_) break;
      left.apply(columns.from(1, 0));

      const Matrix<Z> rows = work_.from(k, k + 1);
      Reflector<E>& right = reflectors_[k];
      bidiagonal_.above(k) = right.annihilate(rows(0, 0), rows.from(0, 1));
      right.apply(rows.from(1, 0));
      right.invert();
    }
  }

  Index n_;
  Buffer<Z> work_, panel_;
  Scratch<Reflector<E>> reflectors_;
  Bidiagonal<T> bidiagonal_;
};

}  // namespace bartorch::lowrank
