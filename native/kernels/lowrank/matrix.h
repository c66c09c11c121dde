// Small dense matrices, one in each SIMD lane. Nothing here mixes lanes.
//
// In this folder the larger steps are `noinline`: a copy in each caller only slows the build.
#pragma once

#include "runtime/scratch.h"
#include "runtime/simd.h"

namespace bartorch::lowrank {

/// A real or complex number in each lane, the parts in separate vectors.
template <class E>
struct Number {
  using V = simd::Vec<typename E::Real>;
  static constexpr bool kComplex = E::parts == 2;
  V part[E::parts];

  Number conj() const {
    Number result = *this;
    if constexpr (kComplex) result.part[1] = -part[1];
    return result;
  }

  V squared_modulus() const {
    V sum = part[0] * part[0];
    if constexpr (kComplex) sum += part[1] * part[1];
    return sum;
  }

  [[gnu::always_inline]] void add_multiple(const Number& a, V factor) {
    for (int i = 0; i < E::parts; ++i) part[i] = simd::multiply_add(a.part[i], factor, part[i]);
  }

  [[gnu::always_inline]] void add_product(const Number& a, const Number& b) {
    add_multiple(b, a.part[0]);
    if constexpr (kComplex) add_multiple({{-b.part[1], b.part[0]}}, a.part[1]);
  }

  friend Number operator+(Number a, const Number& b) {
    for (int i = 0; i < E::parts; ++i) a.part[i] += b.part[i];
    return a;
  }

  friend Number operator*(Number a, V factor) {
    for (int i = 0; i < E::parts; ++i) a.part[i] *= factor;
    return a;
  }

  friend Number operator*(const Number& a, const Number& b) {
    Number product{};
    product.add_product(a, b);
    return product;
  }
};

/// A view of rows × columns entries.
template <class Entry>
struct Matrix {
  Entry* data;
  Index rows, columns, row_step, column_step;

  Entry& operator()(Index row, Index column) const {
    return data[row * row_step + column * column_step];
  }

  Matrix transposed() const { return {data, columns, rows, column_step, row_step}; }

  /// All from this row and column on.
  Matrix from(Index row, Index column) const {
    return {data + row * row_step + column * column_step, rows - row, columns - column, row_step,
            column_step};
  }

  /// The first `count` rows, or all if there are fewer.
  Matrix top(Index count) const {
    return {data, count < rows ? count : rows, columns, row_step, column_step};
  }

  Matrix left(Index count) const { return transposed().top(count).transposed(); }

  /// Sets each entry to `value(row, column)`.
  void fill(const auto& value) const {
    const Matrix view = *this;  // a copy that the stores cannot alias
    for (Index i = 0; i < view.rows; ++i) {
      for (Index j = 0; j < view.columns; ++j) view(i, j) = value(i, j);
    }
  }

  void clear() const {
    fill([](Index, Index) { return Entry{}; });
  }
};

/// The distance between rows: odd, which spreads a column over the sets of the cache.
constexpr Index row_step_for(Index columns) { return columns | 1; }

/// A matrix in scratch memory.
template <class Entry>
class Buffer : Scratch<Entry>, public Matrix<Entry> {
 public:
  Buffer(Index height, Index width)
      : Scratch<Entry>(height * row_step_for(width)),
        Matrix<Entry>{Scratch<Entry>::data(), height, width, row_step_for(width), 1} {}
};

/// How many columns an inner loop takes at once, for their sums to stay in registers.
inline constexpr int kStrip = simd::kBytes == 64 ? 4 : 2;

/// Covers [first, count) by calls of `body<Width>(start)`, and of halved widths for what is left.
template <int Width, bool Repeat = true, class Body>
[[gnu::always_inline]] inline void for_strips(Index count, const Body& body, Index first = 0) {
  while (first + Width <= count) {
    body.template operator()<Width>(first);
    first += Width;
    if constexpr (!Repeat) break;
  }
  if constexpr (Width > 1) for_strips<Width / 2, false>(count, body, first);
}

/// Which factor of a product is conjugated.
enum class Conj { neither, left, right };

/// Sets `out` to a·b, or adds that to it. Each sum runs in order, so zero terms change nothing.
template <Conj Which = Conj::neither, class E>
[[gnu::noinline]] void multiply(const Matrix<Number<E>> out, const Matrix<Number<E>> a,
                                const Matrix<Number<E>> b, bool add = false) {
  using Z = Number<E>;
  if (!Z::kComplex && Which != Conj::neither) return multiply(out, a, b, add);
  for_strips<kStrip>(out.columns, [&]<int Width>(Index column) {
    for_strips<4 / E::parts>(out.rows, [&]<int Height>(Index row) {
      Z sums[Height][Width];
      const auto each = [](const auto& body) __attribute__((always_inline)) {
#pragma GCC unroll 4
        for (int i = 0; i < Height; ++i) {
#pragma GCC unroll 4
          for (int j = 0; j < Width; ++j) body(i, j);
        }
      };
      each([&](int i, int j) { sums[i][j] = add ? out(row + i, column + j) : Z{}; });
      for (Index k = 0; k < a.columns; ++k) {
        each([&](int i, int j) {
          const Z left = a(row + i, k), right = b(k, column + j);
          sums[i][j].add_product(Which == Conj::left ? left.conj() : left,
                                 Which == Conj::right ? right.conj() : right);
        });
      }
      each([&](int i, int j) { out(row + i, column + j) = sums[i][j]; });
    });
  });
}

}  // namespace bartorch::lowrank
