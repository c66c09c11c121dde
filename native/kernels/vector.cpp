// The vector arithmetic of solvers. Leading axes of the arrays may be batch axes, with one
// coefficient or one sum for each item.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "runtime/call.h"
#include "runtime/pool.h"
#include "runtime/scratch.h"
#include "runtime/simd.h"
#include "runtime/walk.h"

namespace bartorch {
namespace {

constexpr int kMostTerms = 4;
// Sums are taken over runs of this many reals, whichever thread takes them, and then in order.
constexpr Index kRun = 2048;

/// A batch of vectors of `length` reals, each cut into runs.
struct Batch {
  Shape shape;
  Index length;

  /// The vectors of `array` that span its last `axes` axes.
  static Batch of(const Array& array, Index axes) {
    require(0 <= axes && axes <= array.rank(), "the number of axes is out of range");
    const Index parts = array.dtype == array.real_dtype() ? 1 : 2;
    return {array.shape.first(array.rank() - axes), product(array.shape.last(axes)) * parts};
  }

  Index runs() const { return (length + kRun - 1) / kRun; }

  /// Calls `body(item, run, begin, end)` in parallel; `run` counts through the whole batch.
  template <class Body>
  void for_runs(double real_nanoseconds, const Body& body) const {
    const Index each = runs();
    const double cost = real_nanoseconds * static_cast<double>(std::min(length, kRun));
    parallel_for(product(shape) * each, cost, [&](Index first, Index last) {
      for (Index run = first; run < last; ++run) {
        const Index item = run / each, start = run % each * kRun;
        body(item, run, item * length + start, item * length + std::min(start + kRun, length));
      }
    });
  }
};

/// A real number for each item of a batch, from an operand that may be shared along its axes.
template <class T>
class Coefficient {
 public:
  Coefficient() = default;
  Coefficient(const Array& operand, const Call& call, Shape batch) : values_(operand.as<T>()) {
    require(operand.dtype == call.output.real_dtype(), "a coefficient has the wrong dtype");
    const std::vector<Index> strides = broadcast_strides(operand.shape, batch);
    for (std::size_t axis = 0; axis < batch.size(); ++axis) walk_.add(batch[axis], {strides[axis]});
  }

  T operator[](Index item) const { return values_[walk_[item][0]]; }

 private:
  const T* values_ = nullptr;
  Walk<1> walk_;
};

template <class T, int Count>
void combine_terms(const Call& call, const Batch& batch) {
  std::array<const T*, Count> vectors;
  std::array<Coefficient<T>, Count> factors;
  for (int i = 0; i < Count; ++i) {
    require(call.input(i).matches(call.output), "the arrays do not match");
    vectors[i] = call.input(i).as<T>();
    factors[i] = Coefficient<T>(call.input(Count + i), call, batch.shape);
  }
  batch.for_runs(0.01 * sizeof(T) * (Count + 1), [&](Index item, Index, Index begin, Index end) {
    std::array<T, Count> a;
    for (int i = 0; i < Count; ++i) a[i] = factors[i][item];
    simd::for_vectors<T>(begin, end, [a, x = vectors, out = call.output.as<T>()](auto at) {
      simd::Vec<T> sum = a[0] * at.load(x[0]);
      for (int i = 1; i < Count; ++i) sum += a[i] * at.load(x[i]);
      at.store(out, sum);
    });
  });
}

/// (x₁, …, xₙ, a₁, …, aₙ) ↦ Σ aᵢ·xᵢ for real aᵢ. The setting is n, which is at most kMostTerms.
void combine(Call& call) {
  const Index count = call.settings.integer();
  require(1 <= count && count <= kMostTerms, "the number of terms is out of range");
  int batch_axes = 0;
  for (Index i = 0; i < count; ++i) batch_axes = std::max(batch_axes, call.input(count + i).rank());
  const Batch batch = Batch::of(call.output, call.output.rank() - batch_axes);
  with_element(call.output.dtype, [&]<class E>(E) {
    [&]<int... I>(std::integer_sequence<int, I...>) {
      ((count == I + 1 ? combine_terms<typename E::Real, I + 1>(call, batch) : void()), ...);
    }(std::make_integer_sequence<int, kMostTerms>{});
  });
}

/// Σ (scale·aᵢ)(scale·bᵢ) over [begin, end).
template <class T>
T scaled_dot(const T* a, const T* b, T scale, Index begin, Index end) {
  constexpr int kChains = 4;  // independent sums, to hide the latency of an addition
  constexpr Index kLanes = simd::kLanes<T>;
  const auto term = [=](auto at) { return (scale * at.load(a)) * (scale * at.load(b)); };
  simd::Vec<T> sums[kChains] = {};
  for (; begin + kChains * kLanes <= end; begin += kChains * kLanes) {
    for (int i = 0; i < kChains; ++i) sums[i] += term(simd::Whole<T>{begin + i * kLanes});
  }
  simd::for_vectors<T>(begin, end, [&](auto at) { sums[0] += term(at); });
  return simd::sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]))[0];
}

/// The 2-norm of [begin, end), rescaled if its squares leave the range of `T`.
template <class T>
double run_norm(const T* x, Index begin, Index end) {
  using Limits = std::numeric_limits<T>;
  const T squares = scaled_dot(x, x, T{1}, begin, end);
  if (Limits::min() * kRun / Limits::epsilon() < squares && squares < Limits::infinity()) {
    return std::sqrt(double{squares});
  }
  simd::Vec<T> peaks{};
  simd::for_vectors<T>(begin, end,
                       [&](auto at) { peaks = simd::max(peaks, simd::abs(at.load(x))); });
  T peak = 0;
  for (int lane = 0; lane < simd::kLanes<T>; ++lane) peak = std::max<T>(peak, peaks[lane]);
  if (peak == 0) return squares;
  const T scale = simd::unit_scale(simd::splat(peak))[0];
  return std::sqrt(double{scaled_dot(x, x, scale, begin, end)}) / scale;
}

/// The batch that a sum over the last axes of the first operand leaves. The setting is their count.
Batch summed_batch(Call& call) {
  const Batch batch = Batch::of(call.input(0), call.settings.integer());
  require(call.output.matches({nullptr, call.input(0).dtype, batch.shape}),
          "the output does not match the batch");
  return batch;
}

/// Writes `total` of each item's values of `of_run`, as a real or as a complex number.
template <class E, class OfRun, class Total>
void reduce(const Call& call, const Batch& batch, const OfRun& of_run, const Total& total) {
  using T = typename E::Real;
  const Index items = product(batch.shape), runs = batch.runs();
  const Scratch<double> values(items * runs + 1);
  batch.for_runs(0.015 * sizeof(T), [&](Index item, Index run, Index begin, Index end) {
    values[run] = of_run(item, begin, end);
  });
  T* const out = call.output.as<T>();
  std::fill_n(out, items * E::parts, T{0});
  for (Index item = 0; item < items; ++item) {
    out[item * E::parts] = static_cast<T>(total(values.data() + item * runs, runs));
  }
}

/// (a, b, s) ↦ Re⟨s·a, s·b⟩.
void inner(Call& call) {
  const Batch batch = summed_batch(call);
  require(call.input(1).matches(call.input(0)), "the arrays do not match");
  with_element(call.output.dtype, [&]<class E>(E) {
    using T = typename E::Real;
    const T *const a = call.input(0).as<T>(), *const b = call.input(1).as<T>();
    const Coefficient<T> scale(call.input(2), call, batch.shape);
    reduce<E>(
        call, batch,
        [&](Index item, Index begin, Index end) {
          return scaled_dot(a, b, scale[item], begin, end);
        },
        [](const double* sums, Index count) { return std::accumulate(sums, sums + count, 0.0); });
  });
}

/// x ↦ ‖x‖₂, for any modulus.
void norm(Call& call) {
  const Batch batch = summed_batch(call);
  with_element(call.output.dtype, [&]<class E>(E) {
    const auto* const x = call.input(0).as<const typename E::Real>();
    reduce<E>(
        call, batch, [=](Index, Index begin, Index end) { return run_norm(x, begin, end); },
        [](const double* norms, Index count) { return run_norm(norms, 0, count); });
  });
}

const Register registrations[] = {{"combine", combine}, {"inner", inner}, {"norm", norm}};

}  // namespace
}  // namespace bartorch
