// Sums of periodic differences: gradients, divergences and their normal operators in one pass.

#include <algorithm>
#include <vector>

#include "kernels/regions.h"
#include "runtime/pool.h"
#include "runtime/simd.h"

namespace bartorch {
namespace {

/// factor·(x[neighbour] − x[centre]), with offsets in reals from the element being written.
template <class T>
struct Difference {
  Index centre;
  Index neighbour;
  Index wrapped;  // the neighbour at `edge`
  Edges edge;
  T factor;

  Index neighbour_at(Edges edges) const { return edges & edge ? wrapped : neighbour; }
};

/// Writes the sum of `differences` of `x` to out[begin, end).
template <class T>
[[gnu::always_inline]] inline void write_sum(std::span<const Difference<T>> differences, const T* x,
                                             T* out, Edges edges, Index begin, Index end) {
  // Several vectors at a time share the work of looking up each difference.
  constexpr int kUnroll = 4, kLanes = simd::kLanes<T>;
  for (; begin + kUnroll * kLanes <= end; begin += kUnroll * kLanes) {
    simd::Vec<T> sums[kUnroll]{};
    for (const auto& d : differences) {
      const T* const centre = x + begin + d.centre;
      const T* const neighbour = x + begin + d.neighbour_at(edges);
      for (int i = 0; i < kUnroll; ++i) {
        sums[i] +=
            d.factor * (simd::load(neighbour + i * kLanes) - simd::load(centre + i * kLanes));
      }
    }
    for (int i = 0; i < kUnroll; ++i) simd::store(out + begin + i * kLanes, sums[i]);
  }
  simd::for_vectors<T>(begin, end, [&](auto at) {
    simd::Vec<T> sum{};
    for (const auto& d : differences) {
      auto neighbour = at, centre = at;
      neighbour.offset += d.neighbour_at(edges);
      centre.offset += d.centre;
      sum += d.factor * (neighbour.load(x) - centre.load(x));
    }
    at.store(out, sum);
  });
}

/// Reads the differences, as the list that each target sums.
template <class T>
auto read_differences(Settings& settings, const Regions& regions, Index axes, Index sources,
                      Index targets) {
  std::vector<std::vector<Difference<T>>> sums(targets);
  for (Index left = settings.integer(); left > 0; --left) {
    const Index target = settings.integer(), source = settings.integer();
    const Index along = settings.integer(), step = settings.integer();
    require(0 <= target && target < targets && 0 <= source && source < sources,
            "a component is out of range");
    require(0 <= along && along < axes && (step == 1 || step == -1), "a step is out of range");
    const Regions::Axis& axis = regions.axis(along);
    const Index centre = source * regions.size(), neighbour = centre + step * axis.stride;
    sums[target].push_back({centre, neighbour, neighbour - step * axis.period,
                            step > 0 ? axis.last() : axis.first,
                            static_cast<T>(settings.number())});
  }
  return sums;
}

/// Maps (items, sources, *image) to (items, targets, *image).
///
/// The settings are the image's rank, the numbers of sources and targets, the axes, the number of
/// differences, and for each its target, source, position in the axes, step (±1) and factor.
void difference_sum(Call& call) {
  const Array &in = call.input(0), &out = call.output;
  const Index rank = call.settings.integer();
  const Index sources = call.settings.integer(), targets = call.settings.integer();
  require(0 < rank && rank <= std::min(in.rank(), out.rank()), "the image's rank is out of range");
  const Shape image = out.shape.last(rank);
  require(in.dtype == out.dtype && std::ranges::equal(image, in.shape.last(rank)),
          "the arrays do not match");
  const Index planes_in = in.size() / product(image), planes_out = out.size() / product(image);
  require(sources > 0 && targets > 0 && planes_in % sources == 0 && planes_out % targets == 0 &&
              planes_in / sources == planes_out / targets,
          "the components do not match the arrays");
  const auto axes = call.settings.axes(static_cast<int>(rank));

  with_element(out.dtype, [&]<class E>(E) {
    using T = typename E::Real;
    const Regions regions(image, E::parts, axes);
    const auto sums = read_differences<T>(call.settings, regions, axes.size(), sources, targets);
    const Index tiles = regions.tiles();
    const double cost = 20 + 0.015 * sizeof(T) * regions.tile_size() * (sources + targets);
    parallel_for(planes_out / targets * tiles, cost, [&](Index first, Index last) {
      for (Index task = first; task < last; ++task) {
        const Index item = task / tiles;
        const T* const x = in.as<T>() + item * sources * regions.size();
        for (Index target = 0; target < targets; ++target) {
          const std::span differences = sums[target];
          T* const result = out.as<T>() + (item * targets + target) * regions.size();
          Edges wraps = 0;
          for (const auto& difference : differences) wraps |= difference.edge;
          regions.cover(task % tiles, wraps, [=](Edges edges, Index begin, Index end) {
            write_sum(differences, x, result, edges, begin, end);
          });
        }
      }
    });
  });
}

const Register registration("difference_sum", difference_sum);

}  // namespace
}  // namespace bartorch
