// The wavelet kernels.
//
// A transform's settings are its axes (ascending), their lengths in the signal, the low- and
// high-pass filters, and whether the ends are mirrored. The last operand is the int32 shift, with
// one entry per axis after any batch axes.

#include "kernels/shrink.h"
#include "kernels/wavelet/transform.h"

namespace bartorch::wavelet {
namespace {

struct Spec {
  std::vector<int> axes;
  std::vector<Index> lengths;
  FilterBank bank;

  Spec(Settings& settings, const Array& signal)
      : axes(settings.axes(signal.rank())),
        lengths(settings.integers()),
        bank{settings.numbers(), settings.numbers(), settings.integer() != 0} {
    require(!axes.empty() && axes.size() <= kMaxAxes && std::ranges::is_sorted(axes),
            "the axes must be ascending, and number 1 to 32");
    require(lengths.size() == axes.size(), "each axis needs a length");
    for (std::size_t i = 0; i < axes.size(); ++i) {
      require(lengths[i] > 1 && lengths[i] == signal.shape[axes[i]], "a length is wrong");
    }
    require(bank.low.size() == bank.high.size(), "the filters differ in length");
    require(taps() == 2 || taps() == 4 || taps() == 10, "a filter must have 2, 4 or 10 taps");
  }

  int taps() const { return static_cast<int>(bank.low.size()); }

  void require_coefficients(const Array& coefficients, const Array& signal) const {
    const auto shape = transformed_shape(signal.shape, axes, taps());
    require(coefficients.matches({nullptr, signal.dtype, shape}), "the arrays do not match");
  }
};

/// The signal as a batch of items, which start at `first_axis` and each have their own shift.
class Batch {
 public:
  Batch(const Spec& spec, const Array& signal, const Array& shifts, int first_axis)
      : spec_(spec),
        dtype_(signal.dtype),
        shape_(signal.shape.subspan(first_axis)),
        count_(product(signal.shape.first(first_axis))),
        shifts_(shifts.as<std::int32_t>()) {
    require(shifts.dtype == DType::int32 && shifts.rank() > 0 &&
                shifts.shape.back() == std::ssize(spec.axes),
            "the shift must be int32, with one entry per axis");
    const Shape batch_shape = signal.shape.first(first_axis);
    const auto strides = broadcast_strides(shifts.shape.first(shifts.rank() - 1), batch_shape);
    for (int axis = 0; axis < first_axis; ++axis) walk_.add(batch_shape[axis], {strides[axis]});
    for (const int axis : spec.axes) axes_.push_back(axis - first_axis);
  }

  std::vector<Index> coefficient_shape() const {
    return transformed_shape(shape_, axes_, spec_.taps());
  }

  /// Calls `body(element, transform, item, shifts)` for each item, which takes `passes` transforms.
  void each(int passes, const auto& body) const {
    with_element(dtype_, [&]<class E>(E element) {
      if (spec_.taps() == 2) each_with<2>(element, passes, body);
      if (spec_.taps() == 4) each_with<4>(element, passes, body);
      if (spec_.taps() == 10) each_with<10>(element, passes, body);
    });
  }

 private:
  template <int Taps, class E>
  void each_with(E element, int passes, const auto& body) const {
    const Transform<typename E::Real, Taps> transform(plan_levels(shape_, axes_, E::parts, Taps));
    const auto run = [&](Index first, Index last) {
      for (Index item = first; item < last; ++item) body(element, transform, item, shifts(item));
    };
    // Whole items keep to one core's cache. Those that would leave threads idle are shared instead.
    const Index shared = count_ < 4 * thread_count() ? count_ % thread_count() : 0;
    parallel_for(count_ - shared, passes * transform.nanoseconds(), run);
    run(count_ - shared, count_);
  }

  Shifts shifts(Index item) const {
    const std::int32_t* const given = shifts_ + walk_[item][0] * std::ssize(axes_);
    Shifts reduced;
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      const Index rest = given[i] % spec_.lengths[i];
      reduced[i] = rest < 0 ? rest + spec_.lengths[i] : rest;
    }
    return reduced;
  }

  const Spec& spec_;
  DType dtype_;
  Shape shape_;
  Index count_;
  const std::int32_t* shifts_;
  Walk<1> walk_;
  std::vector<int> axes_;
};

/// (signal, shift) ↦ coefficients.
void analysis(Call& call) {
  const Array &signal = call.input(0), &coefficients = call.output;
  const Spec spec(call.settings, signal);
  spec.require_coefficients(coefficients, signal);
  const int first = spec.axes[0];
  const Index from = product(signal.shape.subspan(first));
  const Index to = product(coefficients.shape.subspan(first));

  Batch(spec, signal, call.input(1), first)
      .each(1, [&]<class E>(E, const auto& transform, Index item, const Shifts& shifts) {
        using T = typename E::Real;
        transform.analyse(spec.bank, signal.as<T>() + item * from * E::parts, shifts,
                          coefficients.as<T>() + item * to * E::parts,
                          LowBands<T>(transform.levels()));
      });
}

/// (coefficients, shift) ↦ signal.
void synthesis(Call& call) {
  const Array &coefficients = call.input(0), &signal = call.output;
  const Spec spec(call.settings, signal);
  spec.require_coefficients(coefficients, signal);
  const int first = spec.axes[0];
  const Index from = product(coefficients.shape.subspan(first));
  const Index to = product(signal.shape.subspan(first));

  Batch(spec, signal, call.input(1), first)
      .each(1, [&]<class E>(E, const auto& transform, Index item, const Shifts& shifts) {
        using T = typename E::Real;
        transform.synthesize(spec.bank, coefficients.as<T>() + item * from * E::parts, shifts,
                             signal.as<T>() + item * to * E::parts,
                             LowBands<T>(transform.levels()));
      });
}

/// (signal, threshold, shift) ↦ signal. The settings are the analysis's, the joint axes and the
/// synthesis's. The threshold lines up with the signal on the left.
void fused_shrink(Call& call) {
  const Array &in = call.input(0), &thresholds = call.input(1), &out = call.output;
  require(in.matches(out), "the arrays do not match");
  require(thresholds.dtype == out.real_dtype(), "the threshold has the wrong dtype");
  const Spec spec(call.settings, in);
  auto joint_axes = call.settings.axes(in.rank());
  const Spec inverse(call.settings, in);
  require(inverse.axes == spec.axes && inverse.taps() == spec.taps(), "the transforms differ");

  std::erase_if(joint_axes, [&](int axis) { return in.shape[axis] == 1; });
  int first = spec.axes[0];
  for (const int axis : joint_axes) first = std::min(first, axis);
  for (int& axis : joint_axes) axis -= first;

  const auto strides = broadcast_strides(thresholds.shape, in.shape);
  Walk<1> threshold_walk;
  for (int axis = 0; axis < first; ++axis) threshold_walk.add(in.shape[axis], {strides[axis]});
  const Shape threshold_shape = thresholds.shape.subspan(std::min(first, thresholds.rank()));
  const bool is_pointwise = joint_axes.empty() && product(threshold_shape) == 1;

  const Batch batch(spec, in, call.input(2), first);
  const auto coefficient_shape = batch.coefficient_shape();
  const Index size = product(in.shape.subspan(first)), count = product(coefficient_shape);
  batch.each(2, [&]<class E>(E, const auto& transform, Index item, const Shifts& shifts) {
    using T = typename E::Real;
    const T* const signal = in.as<T>() + item * size * E::parts;
    const std::span<T> result(out.as<T>() + item * size * E::parts, size * E::parts);
    T* const threshold = thresholds.as<T>() + threshold_walk[item][0];
    const Scratch<T> coefficients(count * E::parts);
    const LowBands<T> lows(transform.levels(), result);

    const Shrinkage<T> shrinkage{Threshold(simd::splat(*threshold)), E::parts};
    transform.analyse(spec.bank, signal, shifts, coefficients.data(), lows,
                      is_pointwise ? &shrinkage : nullptr);
    if (!is_pointwise) {
      shrink_in_place({coefficients.data(), in.dtype, coefficient_shape},
                      {threshold, thresholds.dtype, threshold_shape}, joint_axes);
    }
    transform.synthesize(inverse.bank, coefficients.data(), shifts, result.data(), lows);
  });
}

const Register analysis_kernel("wavelet_analysis", analysis);
const Register synthesis_kernel("wavelet_synthesis", synthesis);
const Register shrink_kernel("wavelet_shrink", fused_shrink);

}  // namespace
}  // namespace bartorch::wavelet
