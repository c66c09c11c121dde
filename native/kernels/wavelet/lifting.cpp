// The CDF 9/7 transform by lifting. The settings are the axes, and whether to invert.

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/pool.h"
#include "runtime/scratch.h"
#include "runtime/simd.h"
#include "runtime/walk.h"

namespace bartorch::wavelet {
namespace {

/// The weights of the neighbours, for odd, even, odd and even samples in turn.
constexpr std::array kSteps{-1.586134342, -0.05298011854, 0.8829110762, 0.4435068522};
constexpr double kGain = 1.149604398;
/// Another level follows while every axis is longer than this.
constexpr Index kLastLevel = 32;
constexpr Index kWidestStrip = 64;

/// Neighbouring lines of `length` samples, as rows of `width` reals with the even ones apart.
template <class T>
class Strip {
 public:
  Strip(T* room, Index length, Index width)
      : length_(length),
        width_(width),
        counts_{(length + 1) / 2, length / 2},
        halves_{room + width, room + (counts_[0] + 3) * width} {}

  static Index room(Index length, Index width) { return (length + 4) * width; }

  void transform(T* lines, Index stride, bool inverse) const {
    // The signal has its halves in turn, and the coefficients one after the other.
    const auto each_half = [&](bool interleaved, auto&& move) {
      for (const int parity : {0, 1}) {
        move(parity, lines + parity * (interleaved ? 1 : counts_[0]) * stride,
             interleaved ? 2 * stride : stride);
      }
    };
    const auto gain = [](int parity) { return static_cast<T>(parity ? 1 / kGain : kGain); };

    each_half(!inverse, [&](int parity, const T* from, Index step) {
      copy(halves_[parity], width_, from, step, counts_[parity], inverse ? gain(!parity) : 1);
    });
    for (int i = 0; i < 4; ++i) {
      const int step = inverse ? 3 - i : i;
      add_neighbours(1 - step % 2, static_cast<T>(inverse ? -kSteps[step] : kSteps[step]));
    }
    each_half(inverse, [&](int parity, T* to, Index step) {
      copy(to, step, halves_[parity], width_, counts_[parity], inverse ? 1 : gain(parity));
    });
  }

 private:
  void copy(T* to, Index to_step, const T* from, Index from_step, Index rows, T factor) const {
    const bool is_one_run = to_step == width_ && from_step == width_;
    const Index run = is_one_run ? rows * width_ : width_;
    for (Index row = 0; row < (is_one_run ? 1 : rows); ++row, to += to_step, from += from_step) {
      if (run <= 2) {
        to[0] = factor * from[0];
        to[run - 1] = factor * from[run - 1];
      } else {
        simd::for_vectors<T>(0, run, [=](auto at) { at.store(to, factor * at.load(from)); });
      }
    }
  }

  /// One lifting step. An even length wraps around, and an odd one mirrors.
  void add_neighbours(int parity, T weight) const {
    T *const own = halves_[parity], *const first = halves_[!parity];
    T* const last = first + (counts_[!parity] - 1) * width_;
    const bool wraps = length_ % 2 == 0;
    std::copy_n(wraps ? last : first, width_, first - width_);
    std::copy_n(wraps ? first : last, width_, last + width_);
    const T *const before = parity ? first : first - width_, *const after = before + width_;
    simd::for_vectors<T>(0, counts_[parity] * width_, [=](auto at) {
      at.store(own, at.load(own) + weight * (at.load(before) + at.load(after)));
    });
  }

  Index length_, width_;
  std::array<Index, 2> counts_;
  std::array<T*, 2> halves_;  // each with a spare row at both ends
};

/// One level along one axis, on the leading `corner` of an array whose last axis is the parts.
template <class T>
void lift_axis(T* data, Shape strides, Shape corner, int axis, bool inverse) {
  Walk<1> outer, inner;
  for (int other = 0; other < std::ssize(corner); ++other) {
    if (other != axis) (other < axis ? outer : inner).add(corner[other], {strides[other]});
  }
  const Index run = inner.pop().length, length = corner[axis];
  const Index widest = std::min(run, kWidestStrip), strips = (run + widest - 1) / widest;
  const Index runs = inner.size();
  parallel_for(outer.size() * runs * strips, length * (2 + 0.3 * widest),
               [&](Index first, Index last) {
                 const Scratch<T> room(Strip<T>::room(length, widest));
                 for (Index item = first; item < last; ++item) {
                   const Index start = item % strips * widest, line = item / strips;
                   const Strip<T> strip(room.data(), length, std::min(widest, run - start));
                   strip.transform(data + outer[line / runs][0] + inner[line % runs][0] + start,
                                   strides[axis], inverse);
                 }
               });
}

template <class T>
void lift(T* data, Shape strides, Shape corner, const std::vector<int>& axes, bool inverse) {
  std::vector<Index> next(corner.begin(), corner.end());
  for (const int axis : axes) next[axis] = (corner[axis] + 1) / 2;
  const bool deeper = std::ranges::all_of(axes, [&](int a) { return corner[a] > kLastLevel; });
  if (deeper && inverse) lift(data, strides, next, axes, inverse);
  for (const int axis : axes) lift_axis(data, strides, corner, axis, inverse);
  if (deeper && !inverse) lift(data, strides, next, axes, inverse);
}

void lifting(Call& call) {
  const Array &in = call.input(0), &out = call.output;
  require(in.matches(out), "the arrays do not match");
  const auto axes = call.settings.axes(in.rank());
  const bool inverse = call.settings.integer() != 0;
  require(!axes.empty(), "there is no axis");
  for (const int axis : axes) require(in.shape[axis] > 1, "an axis is too short");

  std::memcpy(out.data, in.data, in.size() * in.item_bytes());
  with_element(in.dtype, [&]<class E>(E) {
    std::vector<Index> shape(in.shape.begin(), in.shape.end());
    shape.push_back(E::parts);
    lift(out.as<typename E::Real>(), strides_of(shape), shape, axes, inverse);
  });
}

const Register lifting_kernel("wavelet_lifting", lifting);

}  // namespace
}  // namespace bartorch::wavelet
