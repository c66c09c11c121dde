// The order in which the blocks of an array are worked through, and by which threads.
#pragma once

#include <functional>

#include "kernels/lowrank/tiling.h"
#include "runtime/pool.h"

namespace bartorch::lowrank {

/// Which blocks share a vector, and the order of all sums, follow from the shape alone.
template <class T>
class Schedule {
 public:
  /// Takes the blocks numbered from `begin` to `end` to the output, adding them if they overlap.
  using Process = std::function<void(std::span<const Run> runs, Index begin, Index end)>;

  Schedule(const Tiling& tiling, Process process) : tiling_(tiling), process_(std::move(process)) {}

  /// Fills `out`, which has `size` reals.
  [[gnu::noinline]] void run(T* out, Index size) const {
    std::vector<Run> runs;
    for (const TiledAxis& axis : tiling_.axes) {
      runs.push_back({0, axis.edge, axis.extended / axis.edge});
    }
    if (!tiling_.overlapping) return in_parallel(runs);

    std::fill_n(out, size, T{});
    if (block_count(runs) >= 4 * kLanes) {
      add_grids(runs, 0);
    } else {
      // One grid would leave lanes idle. Blocks that share voxels must be added in one order.
      for (std::size_t k = 0; k < runs.size(); ++k) {
        runs[k] = {0, 1, tiling_.axes[k].extended - tiling_.axes[k].edge + 1};
      }
      process_(runs, 0, block_count(runs));
    }
    divide_by_coverage(out, size, 0, 1);
  }

 private:
  static constexpr Index kLanes = simd::kLanes<T>;

  Index block_count(const std::vector<Run>& runs) const {
    std::vector<Index> counts{tiling_.items.size()};
    for (const Run& run : runs) counts.push_back(run.count);
    return product(counts);
  }

  /// Adds the blocks of each position of the grid, over the tiled axes from the k-th on.
  [[gnu::noinline]] void add_grids(std::vector<Run>& runs, std::size_t k) const {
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
      process_(runs, begin * kLanes, std::min(end * kLanes, blocks));
    });
  }

  /// For `size` reals that `count` blocks hold along the tiled axes before the k-th.
  [[gnu::noinline]] void divide_by_coverage(T* data, Index size, std::size_t k, Index count) const {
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

  const Tiling& tiling_;
  Process process_;
};

}  // namespace bartorch::lowrank
