// The soft threshold of each block's singular values, and its derivatives.
//
// Each takes arrays shaped like the output, then a real threshold and an int32 shift with one entry
// per tiled axis, both aligned with the arrays on the left. The settings are those of `Tiling`.
// Overlapping blocks are not shifted, and a voxel gets the mean over those that hold it.

#include "kernels/lowrank/lanes.h"
#include "kernels/lowrank/schedule.h"
#include "kernels/lowrank/spectral.h"

namespace bartorch::lowrank {
namespace {

template <template <class> class Rule, class E>
void apply(const Call& call, const Tiling& tiling) {
  using T = typename E::Real;
  constexpr int arrays = Rule<E>::kArrays;
  constexpr Index width = simd::kLanes<T>;
  T* const out = call.output.as<T>();
  const auto vectors = [](Matrix<Number<E>> matrix) {
    return reinterpret_cast<simd::Vec<T>*>(matrix.data);
  };

  Schedule<T>(tiling, [&](std::span<const Run> runs, Index begin, Index end) {
    Rule<E> rule(tiling.rows, tiling.columns);
    Lanes<T> lanes(tiling, runs, call.input(arrays).template as<T>(),
                   call.input(arrays + 1).template as<std::int32_t>());
    for (Index first = begin; first < end; first += width) {
      const auto t = lanes.place(first, std::min(width, end - first));
      lanes.gather(call.input(arrays - 1).template as<T>(), vectors(rule.input()));
      if constexpr (arrays == 2) lanes.gather(call.input(0).as<T>(), vectors(rule.direction()));
      rule(t);
      if (tiling.overlapping) {
        lanes.template scatter<true>(vectors(rule.output()), out);
      } else {
        lanes.template scatter<false>(vectors(rule.output()), out);
      }
    }
  }).run(out, call.output.size() * E::parts);
}

template <template <class> class Rule>
void over_blocks(Call& call) {
  constexpr int arrays = Rule<Element<float, 1>>::kArrays;
  const Array& out = call.output;
  for (int i = 0; i < arrays; ++i) require(call.input(i).matches(out), "the arrays do not match");
  const Tiling tiling(out, call.settings, call.input(arrays), call.input(arrays + 1));
  with_element(out.dtype, [&]<class E>(E) { apply<Rule, E>(call, tiling); });
}

const Register shrink("block_shrink", over_blocks<Shrink>);
const Register tangent("block_shrink_tangent", over_blocks<ShrinkTangent>);
const Register slope("block_shrink_slope", over_blocks<ShrinkSlope>);

}  // namespace
}  // namespace bartorch::lowrank
