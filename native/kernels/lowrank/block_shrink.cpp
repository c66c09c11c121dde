// The soft threshold of each block's singular values, and its derivatives.
//
// Each takes arrays shaped like the output, then a real threshold and an int32 shift with one entry
// per tiled axis, both aligned with the arrays on the left. The settings are those of `Tiling`.
// Overlapping blocks are not shifted, and a voxel gets the mean over those that hold it.

#include "kernels/lowrank/lanes.h"
#include "kernels/lowrank/spectral.h"
#include "runtime/pool.h"

namespace bartorch::lowrank {
namespace {

template <template <class> class Rule, class E>
class Job {
 public:
  using T = typename E::Real;

  Job(const Call& call, const Tiling& tiling) : call_(call), tiling_(tiling) {}

  void run() const {
    std::vector<Run> runs;
    for (const TiledAxis& axis : tiling_.axes) {
      runs.push_back({0, axis.edge, axis.extended / axis.edge});
    }
    if (!tiling_.overlapping) return in_parallel(runs);

    std::fill_n(call_.output.as<T>(), call_.output.size() * E::parts, T{});
    if (block_count(runs) >= 4 * kLanes) {
      add_grids(runs, 0);
    } else {
      // One grid would leave lanes idle. Blocks that share voxels must be added in one order.
      for (std::size_t k = 0; k < runs.size(); ++k) {
        runs[k] = {0, 1, tiling_.axes[k].extended - tiling_.axes[k].edge + 1};
      }
      process(runs, 0, block_count(runs));
    }
    divide_by_coverage(call_.output.as<T>(), call_.output.size() * E::parts, 0, 1);
  }

 private:
  static constexpr int kArrays = Rule<E>::kArrays;
  static constexpr Index kLanes = simd::kLanes<T>;

  Index block_count(const std::vector<Run>& runs) const {
    std::vector<Index> counts{tiling_.items.size()};
    for (const Run& run : runs) counts.push_back(run.count);
    return product(counts);
  }

  /// Adds the blocks of each position of the grid, over the tiled axes from the k-th on.
  void add_grids(std::vector<Run>& runs, std::size_t k) const {
    if (k == runs.size()) return in_parallel(runs);
    const TiledAxis& axis = tiling_.axes[k];
    for (Index first = 0; first < axis.edge && first + axis.edge <= axis.extended; ++first) {
      runs[k] = {first, axis.edge, (axis.extended - first) / axis.edge};
      add_grids(runs, k + 1);
    }
  }

  void in_parallel(const std::vector<Run>& runs) const {
    const Index blocks = block_count(runs);
    const double columns = static_cast<double>(tiling_.columns);
    const double nanoseconds = static_cast<double>(tiling_.rows) * columns * (4 + columns);
    parallel_for((blocks + kLanes - 1) / kLanes, nanoseconds, [&](Index begin, Index end) {
      process(runs, begin * kLanes, std::min(end * kLanes, blocks));
    });
  }

  void process(const std::vector<Run>& runs, Index begin, Index end) const {
    Rule<E> rule(tiling_.rows, tiling_.columns);
    Lanes<T> lanes(tiling_, runs, call_.input(kArrays).template as<T>(),
                   call_.input(kArrays + 1).template as<std::int32_t>());
    const auto vectors = [](Matrix<Number<E>> matrix) {
      return reinterpret_cast<simd::Vec<T>*>(matrix.data);
    };
    for (Index first = begin; first < end; first += kLanes) {
      const auto t = lanes.place(first, std::min(kLanes, end - first));
      lanes.gather(call_.input(kArrays - 1).template as<T>(), vectors(rule.input()));
      if constexpr (kArrays == 2) lanes.gather(call_.input(0).as<T>(), vectors(rule.direction()));
      rule(t);
      if (tiling_.overlapping) {
        lanes.template scatter<true>(vectors(rule.output()), call_.output.as<T>());
      } else {
        lanes.template scatter<false>(vectors(rule.output()), call_.output.as<T>());
      }
    }
  }

  /// For `size` reals that `count` blocks hold along the tiled axes before the k-th.
  void divide_by_coverage(T* data, Index size, std::size_t k, Index count) const {
    const TiledAxis& axis = tiling_.axes[k];
    for (T* const end = data + size; data < end;) {
      for (Index place = 0; place < axis.length; ++place, data += axis.stride) {
        const Index earliest = std::max<Index>(place - axis.edge + 1, 0);
        const Index holders = count * (std::min(place, axis.extended - axis.edge) - earliest + 1);
        if (k + 1 < tiling_.axes.size()) {
          divide_by_coverage(data, axis.stride, k + 1, holders);
        } else {
          for (Index i = 0; i < axis.stride; ++i) data[i] /= static_cast<T>(holders);
        }
      }
    }
  }

  const Call& call_;
  const Tiling& tiling_;
};

template <template <class> class Rule>
void over_blocks(Call& call) {
  constexpr int arrays = Rule<Element<float, 1>>::kArrays;
  const Array& out = call.output;
  for (int i = 0; i < arrays; ++i) require(call.input(i).matches(out), "the arrays do not match");
  const Tiling tiling(out, call.settings, call.input(arrays), call.input(arrays + 1));
  with_element(out.dtype, [&]<class E>(E) { Job<Rule, E>(call, tiling).run(); });
}

const Register shrink("block_shrink", over_blocks<Shrink>);
const Register tangent("block_shrink_tangent", over_blocks<ShrinkTangent>);
const Register slope("block_shrink_slope", over_blocks<ShrinkSlope>);

}  // namespace
}  // namespace bartorch::lowrank
