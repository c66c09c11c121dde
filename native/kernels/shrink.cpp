// Soft and hard thresholds over groups, and the derivatives of the soft one.
//
// Each takes arrays shaped like the output and then a real threshold t, aligned with them on the
// left. The first setting is the joint axes. Below, r is the 2-norm of a group of x, and u = x/r.

#include "kernels/shrink.h"

#include "kernels/groups.h"
#include "kernels/threshold.h"

namespace bartorch {
namespace {

/// x·max(1 − t/r, 0).
template <class T>
struct Shrink {
  static constexpr int kArrays = 1;
  T* out;
  const T* x;
  Threshold<simd::Vec<T>> t;

  template <class Group>
  void operator()(const Group& group) const {
    if constexpr (Group::kScalar) {
      group.each([&](auto at) { at.store(out, t.shrink_reals(at.load(x))); });
    } else {
      const auto factor = t.factor(group.sum([&](auto at) { return t.square(at.load(x)); }));
      group.each([&](auto at) { at.store(out, at.load(x) * factor); });
    }
  }
};

/// x where r > t, else 0.
template <class T>
struct HardThreshold {
  static constexpr int kArrays = 1;
  T* out;
  const T* x;
  Threshold<simd::Vec<T>> t;

  void operator()(const auto& group) const {
    const auto squares = group.sum([&](auto at) { return t.square(at.load(x)); });
    const auto one = t.value == t.value ? simd::splat(T{1}) : t.value;
    const auto factor = squares <= t.scaled_square ? simd::Vec<T>{} : one;
    group.each([&](auto at) { at.store(out, at.load(x) * factor); });
  }
};

/// The derivative in x, applied to v: v − (t/r)·(v − u·Re⟨u, v⟩) where r > t or t = 0, else 0.
/// A second setting asks for the derivative at the conjugate of x.
template <class T>
struct ShrinkTangent {
  static constexpr int kArrays = 2;
  T* out;
  const T* v;
  const T* x;
  Threshold<simd::Vec<T>> t;
  simd::Vec<T> signs;  // of the lanes of x

  void operator()(const auto& group) const {
    using V = simd::Vec<T>;
    const V squares = group.sum([&](auto at) { return t.square(at.load(x)); });
    const auto inside = squares <= t.scaled_square;
    const V inverse_norm = inside ? V{} : t.inverse_norm(squares);
    const V ratio = t.scaled * inverse_norm;
    const V factor = (inside & (t.value > 0)) ? V{} : 1 - ratio;
    // Where the squares overflow, t/r is negligible and the scaled x may be infinite.
    const V scale = squares > std::numeric_limits<T>::max() ? V{} : t.scale * signs;
    const auto unit = [&](auto at) { return at.load(x) * scale * inverse_norm; };
    const V radial = ratio * group.sum([&](auto at) { return unit(at) * at.load(v); });
    group.each([&](auto at) { at.store(out, factor * at.load(v) + radial * unit(at)); });
  }
};

/// The derivative in t: −u where r > t, else 0.
template <class T>
struct ShrinkSlope {
  static constexpr int kArrays = 1;
  T* out;
  const T* x;
  Threshold<simd::Vec<T>> t;

  void operator()(const auto& group) const {
    using V = simd::Vec<T>;
    // u matters however far r is above t, so the scale comes from the group itself.
    const V scale = simd::unit_scale(group.sum([&](auto at) { return simd::abs(at.load(x)); }));
    const auto scaled = [&](auto at) { return at.load(x) * scale; };
    const V squares = group.sum([&](auto at) { return scaled(at) * scaled(at); });
    const V bound = t.value * scale;
    const V factor = squares <= bound * bound ? V{} : -simd::inverse_sqrt(squares);
    group.each([&](auto at) { at.store(out, scaled(at) * factor); });
  }
};

/// Runs a rule on its `first` and `last` array, which are the same if it takes one.
template <template <class> class Rule>
void apply_rule(const Array& out, const Array& first, const Array& last, const Array& thresholds,
                const std::vector<int>& joint_axes, bool conjugate = false) {
  with_element(out.dtype, [&]<class E>(E) {
    using T = typename E::Real;
    const auto signs = simd::alternate<T>(1, conjugate && E::parts == 2 ? -1 : 1);
    std::array<const T*, Rule<T>::kArrays> inputs{first.as<T>()};
    inputs.back() = last.as<T>();
    Grouping<E>(out.shape, joint_axes, thresholds).map(out.as<T>(), inputs, [=](T* to, auto from) {
      return [=](simd::Vec<T> t) {
        if constexpr (Rule<T>::kArrays == 1) {
          return Rule<T>{to, from[0], Threshold(t)};
        } else {
          return Rule<T>{to, from[0], from[1], Threshold(t), signs};
        }
      };
    });
  });
}

template <template <class> class Rule>
void over_groups(Call& call) {
  constexpr int arrays = Rule<float>::kArrays;
  const Array& out = call.output;
  const Array& thresholds = call.input(arrays);
  for (int i = 0; i < arrays; ++i) require(call.input(i).matches(out), "the arrays do not match");
  require(thresholds.dtype == out.real_dtype(), "the threshold has the wrong dtype");
  const auto joint_axes = call.settings.axes(out.rank());
  const bool conjugate = arrays == 2 && call.settings.integer() != 0;
  apply_rule<Rule>(out, call.input(0), call.input(arrays - 1), thresholds, joint_axes, conjugate);
}

const Register shrink("shrink", over_groups<Shrink>);
const Register hard_threshold("hard_threshold", over_groups<HardThreshold>);
const Register shrink_tangent("shrink_tangent", over_groups<ShrinkTangent>);
const Register shrink_slope("shrink_slope", over_groups<ShrinkSlope>);

}  // namespace

void shrink_in_place(const Array& values, const Array& thresholds,
                     const std::vector<int>& joint_axes) {
  apply_rule<Shrink>(values, values, values, thresholds, joint_axes);
}

}  // namespace bartorch
