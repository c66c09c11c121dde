// The soft threshold of singular values and its derivatives, for a tall matrix in each SIMD lane.
//
// All three are written with the right singular vectors alone: for A = U·diag(σ)·Vᴴ, the threshold
// is A·V·diag(g)·Vᴴ with the gains g = max(1 − t/σ, 0).
#pragma once

#include "kernels/lowrank/svd.h"

namespace bartorch::lowrank {

/// What the three share. A lane whose A is not finite, or whose t is negative, gives NaN.
template <class E>
class Spectral {
 public:
  using Z = Number<E>;
  using T = typename E::Real;
  using V = typename Z::V;

  [[gnu::noinline]] Spectral(Index rows, Index columns)
      : storage_(kPanel + rows, columns),
        a_(storage_.from(kPanel, 0)),
        svd_(rows, columns),
        chosen_(columns),
        vh_(columns, columns),
        weighted_(columns, columns),
        panel_(kPanel, columns) {}

  /// Where A is to be put.
  Matrix<Z> input() const { return a_; }
  /// Where the result is. It trails A by a panel of rows, and so overwrites only those used up.
  Matrix<Z> output() const { return storage_.top(a_.rows); }

 protected:
  using Limits = std::numeric_limits<T>;
  static constexpr Index kPanel = 8;

  /// Finds the scale that takes A to order 1, and t in that scale. False if no value is above t.
  [[gnu::noinline]] bool prepare(V t) {
    using Bits = simd::Mask<V>;  // whose order puts infinity and NaN above all that is finite
    Bits peaks[E::parts] = {};
    V squares[E::parts] = {};
    for (Index i = 0; i < a_.rows; ++i) {
      Z row{};
      for (Index j = 0; j < a_.columns; ++j) {
        for (int p = 0; p < E::parts; ++p) {
          const V entry = a_(i, j).part[p];
          peaks[p] = simd::max(peaks[p], Bits(simd::abs(entry)));
          row.part[p] += entry * entry;
        }
      }
      for (int p = 0; p < E::parts; ++p) squares[p] += row.part[p];
    }
    const V peak = V(simd::max(peaks[0], peaks[E::parts - 1]));
    const V frobenius = Z::kComplex ? squares[0] + squares[E::parts - 1] : squares[0];
    // The Frobenius norm bounds σ, where t is such that no overflow or underflow can matter.
    const auto vanishes = (frobenius < t * t) & (t > std::sqrt(Limits::min()) / Limits::epsilon());
    scale_ = simd::unit_scale(peak);
    t_ = vanishes ? simd::splat(Limits::infinity()) : t * scale_;
    t_ = ((peak <= Limits::max()) & (t >= 0)) ? t_ : simd::splat(Limits::quiet_NaN());
    if (simd::any(~vanishes)) return true;
    output().clear();
    return false;
  }

  [[gnu::noinline]] void rescale_input() const {
    a_.fill([a = a_, scale = scale_](Index i, Index j) { return a(i, j) * scale; });
  }

  V gain(Index k) const {
    const V value = svd_.value(k);
    return value <= t_ ? V{} : (value - t_) / value;
  }

  /// Chooses the values that are above t in some lane, or else all, and finds their rows of Vᴴ.
  [[gnu::noinline]] void choose(bool all) {
    rank_ = 0;
    for (Index k = 0; k < a_.columns; ++k) {
      if (all || simd::any(~(svd_.value(k) <= t_))) chosen_[rank_++] = k;
    }
    svd_.vectors(vh(), chosen_.data());
  }

  Matrix<Z> vh() const { return vh_.top(rank_); }

  /// diag(weight)·Vᴴ.
  Matrix<Z> weighted_vh(const auto& weight) const {
    for (Index i = 0; i < rank_; ++i) {
      const V factor = weight(chosen_[i]);
      weighted_.from(i, 0).top(1).fill([&](Index, Index j) { return vh_(i, j) * factor; });
    }
    return weighted_.top(rank_);
  }

  /// Sets `out` to V·diag(g)·Vᴴ.
  void gain_matrix(const Matrix<Z> out) const {
    multiply<Conj::left>(out, vh().transposed(), weighted_vh([&](Index k) { return gain(k); }));
  }

  /// Calls `body(rows of the output, index of the first)`, from the top down.
  void for_panels(const auto& body) const {
    for (Index i = 0; i < a_.rows; i += kPanel) body(output().from(i, 0).top(kPanel), i);
  }

  /// Sets the output to (A·V)·diag(weight)·Vᴴ.
  void project(const auto& weight) const {
    const Matrix<Z> back = weighted_vh(weight);
    for_panels([&](const Matrix<Z> out, Index first) {
      const Matrix<Z> av = panel_.top(out.rows).left(rank_);
      multiply<Conj::right>(av, a_.from(first, 0), vh().transposed());
      multiply(out, av, back);
    });
  }

  Buffer<Z> storage_;
  Matrix<Z> a_;
  Svd<E> svd_;
  Scratch<Index> chosen_;
  Buffer<Z> vh_, weighted_, panel_;
  Index rank_ = 0;
  V scale_{}, t_{};
};

/// U·diag(max(σ − t, 0))·Vᴴ.
template <class E>
class Shrink : public Spectral<E> {
 public:
  static constexpr int kArrays = 1;

  Shrink(Index rows, Index columns) : Spectral<E>(rows, columns), gains_(columns, columns) {}

  void operator()(typename Spectral<E>::V t) {
    if (!this->prepare(t)) return;
    const auto a = this->a_;
    this->svd_.compute(a, this->scale_, this->t_);
    this->choose(false);
    // The shape decides the order of the products: the rank would tie a lane to its neighbours.
    if (a.rows <= 2 * a.columns) return this->project([&](Index k) { return this->gain(k); });
    this->gain_matrix(gains_);
    this->for_panels([&](auto out, Index first) { multiply(out, a.from(first, 0), gains_); });
  }

 private:
  Buffer<Number<E>> gains_;
};

/// The derivative in t: −Σ uᵢvᵢᴴ over σᵢ > t, but for the σᵢ that are mere rounding errors.
template <class E>
class ShrinkSlope : public Spectral<E> {
 public:
  static constexpr int kArrays = 1;
  using V = typename Spectral<E>::V;
  using Spectral<E>::Spectral;

  void operator()(V t) {
    if (!this->prepare(t)) return;
    auto& svd = this->svd_;
    svd.compute(this->a_, this->scale_, this->t_);
    V largest{};
    for (Index k = 0; k < this->a_.columns; ++k) largest = simd::max(largest, svd.value(k));
    this->t_ = simd::max(this->t_, kNoiseEpsilons * Spectral<E>::Limits::epsilon() * largest);
    this->choose(false);
    this->rescale_input();
    this->project([&](Index k) {
      const V g = this->gain(k);
      return g > 0 ? -1 / svd.value(k) : g;
    });
  }

 private:
  static constexpr int kNoiseEpsilons = 16;
};

/// The derivative in A, applied to D: D·V·diag(g)·Vᴴ + A·V·(Γ ∘ Vᴴ(AᴴD + DᴴA)V)·Vᴴ, where Γ holds
/// the divided differences (gᵢ − gⱼ)/(σᵢ² − σⱼ²), in forms that do not cancel.
template <class E>
class ShrinkTangent : public Spectral<E> {
 public:
  static constexpr int kArrays = 2;
  using Z = Number<E>;
  using V = typename Z::V;

  ShrinkTangent(Index rows, Index columns)
      : Spectral<E>(rows, columns),
        direction_(rows, columns),
        first_(columns, columns),
        second_(columns, columns),
        gains_(columns) {}

  /// Where D is to be put.
  Matrix<Z> direction() const { return direction_; }

  void operator()(V t) {
    if (!this->prepare(t)) return;
    const Matrix<Z> a = this->a_;
    this->svd_.compute(a, this->scale_, V{});
    this->choose(true);
    this->rescale_input();
    const Matrix<Z> vh = this->vh();

    for (Index i = 0; i < a.rows; i += kDepth) {
      multiply<Conj::left>(first_, a.from(i, 0).top(kDepth).transposed(), direction_.from(i, 0),
                           i > 0);
    }
    multiply(second_, vh, first_);
    multiply<Conj::right>(first_, second_, vh.transposed());
    symmetrize_and_weigh(first_);
    multiply(second_, first_, vh);
    multiply<Conj::left>(first_, vh.transposed(), second_);
    this->gain_matrix(second_);
    this->for_panels([&](const Matrix<Z> out, Index first) {
      multiply(out, a.from(first, 0), first_);
      multiply(out, direction_.from(first, 0), second_, true);
    });
  }

 private:
  static constexpr Index kDepth = 16;  // rows of A and D that stay in the cache together

  /// Replaces S by Γ ∘ (S + Sᴴ).
  void symmetrize_and_weigh(const Matrix<Z> s) const {
    for (Index i = 0; i < s.rows; ++i) {
      const V si = this->svd_.value(i), gi = gains_[i] = this->gain(i);
      for (Index j = 0; j <= i; ++j) {
        const V sj = this->svd_.value(j), gj = gains_[j];
        const auto both = (gi > 0) & (gj > 0), neither = (gi == 0) & (gj == 0);
        const V quotient = (both ? this->t_ : gi - gj) / ((both ? si * sj : si - sj) * (si + sj));
        s(i, j) = (s(i, j) + s(j, i).conj()) * (neither ? V{} : quotient);
        s(j, i) = s(i, j).conj();
      }
    }
  }

  Buffer<Z> direction_, first_, second_;
  Scratch<V> gains_;
};

}  // namespace bartorch::lowrank
