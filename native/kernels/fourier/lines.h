// The discrete Fourier transform of as many lines as a vector has lanes, one in each lane.
#pragma once

#include <cmath>
#include <numbers>
#include <vector>

#include "runtime/call.h"
#include "runtime/simd.h"

namespace bartorch::fourier {

/// A prime factor p costs p operations per sample, and past this other methods are faster.
inline constexpr Index kLargestPrime = 257;

template <class V>
struct Complex {
  V re, im;

  Complex operator+(const Complex& other) const { return {re + other.re, im + other.im}; }
  Complex operator-(const Complex& other) const { return {re - other.re, im - other.im}; }
  Complex times_i() const { return {-im, re}; }
  template <class T>
  Complex operator*(const Complex<T>& w) const {
    return {re * w.re - im * w.im, re * w.im + im * w.re};
  }
  template <class T>
  Complex scaled(T factor) const {
    return {re * factor, im * factor};
  }
};

/// Mixed-radix decimation in frequency, in place, so that a block of lines stays in the cache.
template <class T>
class LineTransform {
 public:
  using Sample = Complex<simd::Vec<T>>;

  explicit LineTransform(Index length) : length_(length), roots_(length), places_(length) {
    for (Index rest = length, radix; rest > 1; rest /= radix) {
      radix = rest % 4 == 0 ? 4 : 2;
      while (rest % radix != 0) {
        require(++radix <= kLargestPrime, "a length has too large a prime factor");
      }
      radices_.push_back(radix);
    }
    for (Index k = 0; k < length; ++k) {
      const double angle = -2 * std::numbers::pi * k / length;
      roots_[k] = {static_cast<T>(std::cos(angle)), static_cast<T>(std::sin(angle))};
    }
    // Each pass appends a digit to the frequency, which is the place's next lower one.
    Index known = 1, span = length;
    for (const Index radix : radices_) {
      span /= radix;
      for (Index k = known; k < known * radix; ++k) places_[k] = places_[k - known] + span;
      known *= radix;
    }
  }

  /// Where `operator()` leaves a frequency.
  Index place(Index frequency) const { return places_[frequency]; }

  /// Transforms x[0], x[stride], …, with a negative exponent and no scale.
  void operator()(Sample* x, Index stride) const {
    Index span = length_;
    for (const Index radix : radices_) {
      switch (radix) {
        case 2:
          pass<2>(x, stride, span, 2);
          break;
        case 3:
          pass<3>(x, stride, span, 3);
          break;
        case 4:
          pass<4>(x, stride, span, 4);
          break;
        case 5:
          pass<5>(x, stride, span, 5);
          break;
        default:
          pass<0>(x, stride, span, radix);
      }
      span /= radix;
    }
  }

 private:
  /// Splits each transform of `span` samples into `radix` shorter ones. `Radix` is it, or 0.
  template <int Radix>
  [[gnu::flatten]] void pass(Sample* x, Index stride, Index span, Index radix) const {
    const Index part = span / radix, step = part * stride, spans = length_ / span;
    const Index turn = length_ / radix;
    for (Index start = 0; start < length_; start += span) {
      for (Index i = 0; i < part; ++i) {
        Sample* const a = x + (start + i) * stride;
        const auto put = [&](Index k, const Sample& value) {
          a[k * step] = i == 0 || k == 0 ? value : value * roots_[i * k * spans];
        };
        if constexpr (Radix == 2) {
          const Sample first = a[0], second = a[step];
          put(0, first + second);
          put(1, first - second);
        } else if constexpr (Radix == 4) {
          const Sample even_sum = a[0] + a[2 * step], even_change = a[0] - a[2 * step];
          const Sample odd_sum = a[step] + a[3 * step];
          const Sample odd_change = (a[step] - a[3 * step]).times_i();
          put(0, even_sum + odd_sum);
          put(1, even_change - odd_change);
          put(2, even_sum - odd_sum);
          put(3, even_change + odd_change);
        } else {
          odd_butterfly<Radix>(a, step, Radix ? Radix : radix, turn, put);
        }
      }
    }
  }

  /// Pairs sample j with sample radix − j, and so frequency k with radix − k, which leaves only
  /// products with reals. The radix-th root of unity is roots_[turn].
  template <int Radix>
  void odd_butterfly(const Sample* a, Index step, Index radix, Index turn, const auto& put) const {
    constexpr Index kPairs = (Radix ? Radix : kLargestPrime) / 2;
    constexpr int kAtOnce = Radix == 3 ? 1 : 2;  // frequencies that share the loads of the pairs
    const Sample first = a[0];
    Sample sums[kPairs], changes[kPairs], total = first;
    for (Index j = 0; j < radix / 2; ++j) {
      const Sample &ahead = a[(j + 1) * step], &behind = a[(radix - 1 - j) * step];
      sums[j] = ahead + behind;
      changes[j] = ahead - behind;
      total = total + sums[j];
    }
    put(0, total);
    for (Index k = 1; k <= radix / 2; k += kAtOnce) {
      Sample even[kAtOnce]{}, odd[kAtOnce]{};
      Index power[kAtOnce]{};
      for (Index j = 0; j < radix / 2; ++j) {
        for (int m = 0; m < kAtOnce; ++m) {
          power[m] += k + m;
          power[m] -= power[m] >= radix ? radix : 0;
          const Complex<T> root = roots_[power[m] * turn];
          even[m] = even[m] + sums[j].scaled(root.re);
          odd[m] = odd[m] + changes[j].scaled(root.im);
        }
      }
      for (int m = 0; m < kAtOnce; ++m) {
        if (k + m > radix / 2) break;
        put(k + m, first + even[m] + odd[m].times_i());
        put(radix - k - m, first + even[m] - odd[m].times_i());
      }
    }
  }

  Index length_;
  std::vector<Index> radices_;
  std::vector<Complex<T>> roots_;
  std::vector<Index> places_;
};

}  // namespace bartorch::fourier
