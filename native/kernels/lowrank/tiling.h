// Where the blocks of an array are, and where their elements go in a matrix.
#pragma once

#include <algorithm>
#include <vector>

#include "kernels/lowrank/matrix.h"
#include "runtime/walk.h"

namespace bartorch::lowrank {

/// An axis that blocks tile, once it is extended periodically to a multiple of their edge.
struct TiledAxis {
  Index length = 1, edge = 1, extended = 1;
  Index stride = 0;  // in reals
};

/// The blocks along one axis: `count` of them, `step` apart from `first` on.
struct Run {
  Index first, step, count;
};

/// A block is read as lines, each contiguous in memory unless it wraps: the joint axes at the end
/// of the array and, if the axis before them is tiled, the block's edge along it.
struct Tiling {
  /// Takes the tiled axes, their edges, the joint axes and whether blocks overlap from `settings`.
  Tiling(const Array& array, Settings& settings, const Array& thresholds, const Array& shifts) {
    const std::vector<int> tiled = settings.axes(array.rank());
    const std::vector<Index> edges = settings.integers();
    const std::vector<int> joint = settings.axes(array.rank());
    overlapping = settings.integer() != 0;
    require(!tiled.empty() && std::ranges::is_sorted(tiled), "the tiled axes must ascend");
    require(edges.size() == tiled.size(), "each tiled axis needs an edge");
    require(thresholds.dtype == array.real_dtype(), "the threshold has the wrong dtype");
    require(shifts.dtype == DType::int32 && shifts.rank() > 0 &&
                shifts.shape.back() == std::ssize(tiled),
            "each tiled axis needs an int32 shift");

    const Index parts = array.dtype == array.real_dtype() ? 1 : 2;
    const auto strides = strides_of(array.shape);
    const auto threshold_strides = broadcast_strides(thresholds.shape, array.shape);
    const auto shift_strides =
        broadcast_strides(shifts.shape.first(shifts.rank() - 1), array.shape);
    Walk<1> frames;
    for (int axis = 0; axis < array.rank(); ++axis) {
      const Index length = array.shape[axis], stride = strides[axis] * parts;
      const bool is_tiled = std::ranges::count(tiled, axis);
      const bool is_joint = std::ranges::count(joint, axis);
      require(!(is_tiled && is_joint), "an axis is both tiled and joint");
      require(!(is_tiled || is_joint) || threshold_strides[axis] + shift_strides[axis] == 0,
              "the threshold and the shift must be constant within a batch item");
      if (is_tiled) {
        const Index edge = edges[axes.size()];
        require(1 <= edge && edge <= length, "an edge must be from 1 to the length of its axis");
        axes.push_back({length, edge, (length + edge - 1) / edge * edge, stride});
      } else if (is_joint) {
        frames.add(length, {stride});
      } else {
        items.add(length,
                  {stride, threshold_strides[axis], shift_strides[axis] * std::ssize(tiled)});
      }
    }
    lay_out_lines(frames, parts);
  }

  std::vector<TiledAxis> axes;
  bool overlapping;
  /// The batch items in the array, the thresholds and the shifts.
  Walk<3> items;
  /// The shape of a block's matrix, which is transposed if that makes it tall.
  Index rows, columns;

  /// The index of the tiled axis that lines run along; past the last, if there is none.
  std::size_t line_axis;
  /// The number of voxels in a block at which a line starts.
  Index line_voxels;

  struct Line {
    Index voxel;  // which of those
    Index frame;  // the offset along the joint axes
    Index slot;   // the offset in the matrix, in vectors
  };
  std::vector<Line> lines;
  /// The offset in the matrix of each real of a line, from that of the first.
  std::vector<Index> slots;

 private:
  void lay_out_lines(Walk<1> frames, Index parts) {
    Index voxels = 1;
    for (const TiledAxis& axis : axes) voxels *= axis.edge;
    const Index frame_count = frames.size();
    rows = std::max(voxels, frame_count);
    columns = std::min(voxels, frame_count);
    const Index down = row_step_for(columns) * parts;
    const Index per_voxel = voxels >= frame_count ? down : parts;
    const Index per_frame = voxels >= frame_count ? parts : down;

    const auto last = frames.pop();
    const Index width = last.strides[0] == parts ? last.length : 1;
    if (width == 1) frames.add(last.length, last.strides);
    const Index voxel_reals = width * parts;
    line_axis = std::ranges::find_if(axes,
                                     [&](const TiledAxis& axis) {
                                       return axis.length > 1 && axis.stride == voxel_reals;
                                     }) -
                axes.begin();
    const Index edge = line_axis < axes.size() ? axes[line_axis].edge : 1;

    line_voxels = voxels / edge;
    for (Index k = 0; k < frames.size(); ++k) {
      for (Index i = 0, frame = frames[k][0]; i < line_voxels; ++i) {
        lines.push_back({i, frame, k * width * per_frame + i * edge * per_voxel});
      }
    }
    for (Index k = 0; k < edge * voxel_reals; ++k) {
      slots.push_back(k / voxel_reals * per_voxel + k % voxel_reals / parts * per_frame +
                      k % parts);
    }
  }
};

}  // namespace bartorch::lowrank
