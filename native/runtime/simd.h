// Vectors as wide as the instruction set being compiled for, on the compiler's vector extensions.
// Arithmetic, comparisons and `mask ? a : b` are built in; this adds what they lack.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#ifdef __x86_64__
// GCC 12 warns about the deliberately undefined values in its own AVX-512 header.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

#include "runtime/call.h"

namespace bartorch::simd {

#if defined(__AVX512F__)
inline constexpr int kBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kBytes = 32;
#else
inline constexpr int kBytes = 16;
#endif

template <class T>
struct VectorOf {
  typedef T type __attribute__((vector_size(kBytes)));
  typedef T unaligned __attribute__((vector_size(kBytes), aligned(alignof(T))));
};

template <class T>
using Vec = typename VectorOf<T>::type;
template <class T>
inline constexpr int kLanes = kBytes / sizeof(T);

template <class V>
using Scalar = std::remove_cvref_t<decltype(std::declval<V>()[0])>;
/// The integer vector that comparing two `V` gives.
template <class V>
using Mask = decltype(V{} < V{});

template <class T>
Vec<T> splat(T value) {
  return value - Vec<T>{};
}

template <class T>
Vec<T> load(const T* from) {
  return *reinterpret_cast<const typename VectorOf<T>::unaligned*>(from);
}

template <class T>
void store(T* to, Vec<T> values) {
  *reinterpret_cast<typename VectorOf<T>::unaligned*>(to) = values;
}

/// The mask of lanes below `count`.
template <class T>
Mask<Vec<T>> first_lanes(Index count) {
  using Integers = Mask<Vec<T>>;
  Integers lane{};
  for (int i = 0; i < kLanes<T>; ++i) lane[i] = i;
  return lane < static_cast<Scalar<Integers>>(count);
}

/// Reads `count` values, at most a vector's, and zeroes the other lanes.
///
/// Tails that go through the same vector code make a result independent of how work was split.
template <class T>
Vec<T> load(const T* from, Index count) {
#if defined(__AVX512F__)
  return Vec<T>(_mm512_maskz_loadu_epi32((1u << (count * sizeof(T) / 4)) - 1, from));
#elif defined(__AVX2__)
  return Vec<T>(
      _mm256_maskload_ps(reinterpret_cast<const float*>(from), __m256i(first_lanes<T>(count))));
#else
  Vec<T> values{};
  for (int i = 0; i < kLanes<T>; ++i) {
    if (i < count) values[i] = from[i];
  }
  return values;
#endif
}

/// Writes the first `count` lanes.
template <class T>
void store(T* to, Vec<T> values, Index count) {
#if defined(__AVX512F__)
  _mm512_mask_storeu_epi32(to, (1u << (count * sizeof(T) / 4)) - 1, __m512i(values));
#else
  for (int i = 0; i < kLanes<T>; ++i) {
    if (i < count) to[i] = values[i];
  }
#endif
}

/// A whole vector at `offset` in any array of `T`.
template <class T>
struct Whole {
  Index offset;
  static constexpr Index count = kLanes<T>;
  Vec<T> load(const T* base) const { return simd::load(base + offset); }
  void store(T* base, Vec<T> values) const { simd::store(base + offset, values); }
};

/// The first `count` lanes of a vector at `offset`.
template <class T>
struct Part {
  Index offset;
  Index count;
  Vec<T> load(const T* base) const { return simd::load(base + offset, count); }
  void store(T* base, Vec<T> values) const { simd::store(base + offset, values, count); }
};

/// Covers [begin, end) by calling `body` with each `Whole`, and then with a `Part` for any rest.
template <class T, class Body>
[[gnu::always_inline]] inline void for_vectors(Index begin, Index end, Body&& body) {
  for (; begin + kLanes<T> <= end; begin += kLanes<T>) body(Whole<T>{begin});
  if (begin < end) body(Part<T>{begin, end - begin});
}

/// Lane i of the result is lane `source(i)` of `a` followed by `b`; `source` captures nothing.
template <class V, class Source>
V shuffle(V a, V b, Source) {
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, Source{}(Lane)...);
#else
    return __builtin_shuffle(a, b, Mask<V>{Source{}(Lane)...});
#endif
  }(std::make_integer_sequence<int, kLanes<Scalar<V>>>{});
}

/// `even` and `odd` by turns: one for the real parts, and one for the imaginary ones.
template <class T>
Vec<T> alternate(T even, T odd) {
  return shuffle(splat(even), splat(odd), [](int lane) { return lane % 2 * kLanes<T>; });
}

/// Exchanges each lane with the one `Distance` away: for 1, real with imaginary parts.
template <int Distance = 1, class V>
V swap_lanes(V v) {
  return shuffle(v, v, [](int lane) { return lane ^ Distance; });
}

/// Gives each lane the sum of its run of `Width` lanes, by default of all.
template <int Width = 0, class V>
V sum_lanes(V v) {
  if constexpr (Width == 0) {
    return sum_lanes<kLanes<Scalar<V>>>(v);
  } else if constexpr (Width == 1) {
    return v;
  } else {
    return sum_lanes<Width / 2>(v + swap_lanes<Width / 2>(v));
  }
}

/// Whether any lane of a comparison holds.
template <class M>
bool any(M mask) {
#if defined(__AVX512F__)
  return _mm512_test_epi32_mask(__m512i(mask), __m512i(mask)) != 0;
#elif defined(__AVX2__)
  return _mm256_movemask_epi8(__m256i(mask)) != 0;
#else
  const auto halves = Vec<std::int64_t>(mask);
  return (halves[0] | halves[1]) != 0;
#endif
}

/// The smaller of the two, or `a` if either is NaN.
template <class V>
V min(V a, V b) {
  return b < a ? b : a;
}

/// The larger of the two, or `a` if either is NaN.
template <class V>
V max(V a, V b) {
  return b > a ? b : a;
}

template <class V>
V abs(V v) {
  return V(Mask<V>(v) & ~Mask<V>(-V{}));
}

template <class V>
V sqrt(V v) {
  [[maybe_unused]] constexpr bool single = sizeof(Scalar<V>) == 4;
#if defined(__AVX512F__)
  return single ? V(_mm512_sqrt_ps(__m512(v))) : V(_mm512_sqrt_pd(__m512d(v)));
#elif defined(__AVX2__)
  return single ? V(_mm256_sqrt_ps(__m256(v))) : V(_mm256_sqrt_pd(__m256d(v)));
#elif defined(__x86_64__)
  return single ? V(_mm_sqrt_ps(__m128(v))) : V(_mm_sqrt_pd(__m128d(v)));
#else
  for (int i = 0; i < kLanes<Scalar<V>>; ++i) v[i] = std::sqrt(v[i]);
  return v;
#endif
}

/// a·b + c, fused wherever the instruction set can, whatever the compiler thinks of the loop.
template <class V>
[[gnu::always_inline]] inline V multiply_add(V a, V b, V c) {
  [[maybe_unused]] constexpr bool single = sizeof(Scalar<V>) == 4;
#if defined(__AVX512F__)
  return single ? V(_mm512_fmadd_ps(__m512(a), __m512(b), __m512(c)))
                : V(_mm512_fmadd_pd(__m512d(a), __m512d(b), __m512d(c)));
#elif defined(__AVX2__)
  return single ? V(_mm256_fmadd_ps(__m256(a), __m256(b), __m256(c)))
                : V(_mm256_fmadd_pd(__m256d(a), __m256d(b), __m256d(c)));
#else
  return a * b + c;
#endif
}

/// 1/√v to about an ulp, for positive finite `v`.
template <class V>
V inverse_sqrt(V v) {
#ifdef __AVX512F__
  if constexpr (sizeof(Scalar<V>) == 4) {
    const V guess = _mm512_rsqrt14_ps(v);
    return guess + 0.5f * guess * (1.0f - v * guess * guess);
  }
#endif
  return 1 / sqrt(v);
}

/// A normal power of two that takes |v| to [1, 2), or as near as one can. Multiplying by it is
/// exact, and keeps squares from leaving the floating-point range.
template <class V>
V unit_scale(V v) {
  using Limits = std::numeric_limits<Scalar<V>>;
  const auto exponent = Mask<V>(v) & Mask<V>(splat(Limits::infinity()));
  const auto largest = Mask<V>(splat(Limits::max())) & Mask<V>(splat(Limits::infinity()));
  return V(max(largest - exponent, Mask<V>(splat(Limits::min()))));
}

}  // namespace bartorch::simd
