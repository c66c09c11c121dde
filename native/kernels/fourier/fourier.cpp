// The FFT over several axes of an array that has many lines along each, as images do.

#include <algorithm>
#include <functional>

#include "kernels/fourier/lines.h"
#include "runtime/pool.h"
#include "runtime/scratch.h"

namespace bartorch::fourier {
namespace {

/// Alternates the lanes of the first (`Half` = 0) or second halves of two vectors.
template <int Half, class V>
V zip(V a, V b) {
  return simd::shuffle(a, b, [](int lane) {
    constexpr int lanes = simd::kLanes<simd::Scalar<V>>;
    return lane % 2 * lanes + Half * lanes / 2 + lane / 2;
  });
}

template <class V, int N>
[[gnu::always_inline]] inline void transpose(V (&rows)[N]) {
#pragma GCC unroll 4
  for (int round = 1; round < N; round *= 2) {
    V zipped[N];
#pragma GCC unroll 8
    for (int i = 0; i < N / 2; ++i) {
      zipped[2 * i] = zip<0>(rows[i], rows[i + N / 2]);
      zipped[2 * i + 1] = zip<1>(rows[i], rows[i + N / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < N; ++i) rows[i] = zipped[i];
  }
}

/// Transforms the middle axis of complex arrays of shape (outer, length, inner), which may be one.
template <class T>
class AxisTransform {
  using V = simd::Vec<T>;
  using Sample = Complex<V>;
  static constexpr Index kLanes = simd::kLanes<T>;

 public:
  AxisTransform(Shape shape, int axis, bool inverse, T factor)
      : outer_(product(shape.first(axis))),
        length_(shape[axis]),
        inner_(product(shape.subspan(axis + 1))),
        inverse_(inverse),
        factor_(factor),
        lines_(length_) {}

  void operator()(const T* in, T* out) const {
    const bool by_rows = inner_ < std::min(outer_, kLanes);
    const Index blocks = ((by_rows ? outer_ : inner_) + kLanes - 1) / kLanes;
    const Index samples = by_rows ? length_ * inner_ : length_;
    parallel_for(by_rows ? blocks : outer_ * blocks, 10.0 * samples, [&](Index first, Index last) {
      const Scratch<Sample> block(samples + kLanes);
      for (Index task = first; task < last; ++task) {
        const Index line = task % blocks * kLanes;
        const Index start =
            2 * (by_rows ? line * samples : task / blocks * length_ * inner_ + line);
        if (by_rows) {
          rows(in + start, out + start, std::min(kLanes, outer_ - line), block.data());
        } else {
          columns(in + start, out + start, std::min(kLanes, inner_ - line), block.data());
        }
      }
    });
  }

 private:
  /// The inverse transform is the forward one, read backwards.
  Sample result(const Sample* block, Index frequency, Index stride) const {
    if (inverse_ && frequency > 0) frequency = length_ - frequency;
    return block[lines_.place(frequency) * stride].scaled(factor_);
  }

  static V load(const T* from, Index count) {
    return count >= kLanes ? simd::load(from) : simd::load(from, std::max<Index>(count, 0));
  }

  static void store(T* to, V values, Index count) {
    count >= kLanes ? simd::store(to, values) : simd::store(to, values, std::max<Index>(count, 0));
  }

  /// Lanes take `count` neighbours along the inner axis.
  void columns(const T* in, T* out, Index count, Sample* block) const {
    for (Index i = 0; i < length_; ++i, in += 2 * inner_) {
      const V low = load(in, 2 * count), high = load(in + kLanes, 2 * count - kLanes);
      block[i] = {simd::shuffle(low, high, [](int lane) { return 2 * lane; }),
                  simd::shuffle(low, high, [](int lane) { return 2 * lane + 1; })};
    }
    lines_(block, 1);
    for (Index k = 0; k < length_; ++k, out += 2 * inner_) {
      const Sample value = result(block, k, 1);
      store(out, zip<0>(value.re, value.im), 2 * count);
      store(out + kLanes, zip<1>(value.re, value.im), 2 * count - kLanes);
    }
  }

  /// Lanes take `count` neighbours along the outer axis, through square transposes.
  void rows(const T* in, T* out, Index count, Sample* block) const {
    const Index reals = 2 * length_ * inner_;
    V square[kLanes];
    for (Index done = 0; done < reals; done += kLanes) {
#pragma GCC unroll 16
      for (Index row = 0; row < kLanes; ++row) {
        square[row] = row < count ? load(in + row * reals + done, reals - done) : V{};
      }
      transpose(square);
#pragma GCC unroll 8
      for (Index i = 0; i < kLanes; i += 2) block[(done + i) / 2] = {square[i], square[i + 1]};
    }
    for (Index line = 0; line < inner_; ++line) lines_(block + line, inner_);
    for (Index done = 0, k = 0, line = 0; done < reals; done += kLanes) {
#pragma GCC unroll 8
      for (Index i = 0; i < kLanes; i += 2) {
        const Sample value = k < length_ ? result(block + line, k, inner_) : Sample{};
        square[i] = value.re;
        square[i + 1] = value.im;
        if (++line == inner_) line = 0, ++k;
      }
      transpose(square);
#pragma GCC unroll 16
      for (Index row = 0; row < kLanes; ++row) {
        if (row < count) store(out + row * reals + done, square[row], reals - done);
      }
    }
  }

  Index outer_, length_, inner_;
  bool inverse_;
  T factor_;
  LineTransform<T> lines_;
};

template <class T>
void transform(const Array& in, const Array& out, const std::vector<int>& axes, bool inverse,
               double gain) {
  for (const int axis : axes) gain /= std::sqrt(out.shape[axis]);
  std::vector<AxisTransform<T>> passes;
  for (const int axis : axes) passes.emplace_back(out.shape, axis, inverse, std::exchange(gain, 1));
  const T* source = in.as<T>();
  for (const auto& pass : passes) pass(std::exchange(source, out.as<T>()), out.as<T>());
}

/// A gain times the unitary, uncentred FFT. The settings are the axes, whether it is the inverse,
/// and the gain.
void fft(Call& call) {
  const Array &in = call.input(0), &out = call.output;
  require(in.matches(out) && out.dtype != out.real_dtype(), "the arrays must match and be complex");
  auto axes = call.settings.axes(out.rank());
  require(!axes.empty(), "there is no axis");
  std::ranges::sort(axes, std::greater{});  // the pass that reads the input does so in order
  const bool inverse = call.settings.integer() != 0;
  const auto run = out.dtype == DType::complex64 ? transform<float> : transform<double>;
  run(in, out, axes, inverse, call.settings.number());
}

const Register registration("fft", fft);

}  // namespace
}  // namespace bartorch::fourier
