#include "kernels/regions.h"
#include "runtime/pool.h"
#include "runtime/simd.h"

namespace bartorch {
namespace {

/// f(offset − stride) + 2·f(offset) + f(offset + stride), without what lies past an edge.
[[gnu::always_inline]] inline auto smooth(Regions::Axis axis, Edges edges, Index offset, auto&& f) {
  using V = decltype(f(offset));
  const V before = edges & axis.first ? V{} : f(offset - axis.stride);
  const V after = edges & axis.last() ? V{} : f(offset + axis.stride);
  return (before + after) + 2 * f(offset);
}

/// 16·x minus x smoothed by (1, 2, 1) along each of two axes, the one setting, with zeros outside.
void laplace(Call& call) {
  const Array& out = call.output;
  require(call.input(0).matches(out), "the arrays do not match");
  const auto axes = call.settings.axes(out.rank());
  require(axes.size() == 2, "the stencil needs two axes");

  with_element(out.dtype, [&]<class E>(E) {
    using T = typename E::Real;
    const T* const x = call.input(0).as<T>();
    T* const result = out.as<T>();
    const Regions regions(out.shape, E::parts, axes);
    const Regions::Axis down = regions.axis(0), across = regions.axis(1);
    const auto write = [=](Edges edges, Index begin, Index end) __attribute__((flatten)) {
      simd::for_vectors<T>(begin, end, [=](auto at) {
        const auto value = [=](Index offset) {
          auto moved = at;
          moved.offset += offset;
          return moved.load(x);
        };
        const auto row = [=](Index offset) { return smooth(across, edges, offset, value); };
        at.store(result, 16 * value(0) - smooth(down, edges, 0, row));
      });
    };
    const double cost = 0.05 * sizeof(T) * regions.tile_size();
    parallel_for(regions.tiles(), cost, [&](Index first, Index last) {
      for (Index tile = first; tile < last; ++tile) regions.cover(tile, ~Edges{}, write);
    });
  });
}

const Register registration("laplace", laplace);

}  // namespace
}  // namespace bartorch
