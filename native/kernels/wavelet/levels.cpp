#include "kernels/wavelet/levels.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace bartorch::wavelet {
namespace {

/// After the first level, an axis is split again only while it has this many samples.
constexpr Index kShortestSplit = 16;

Index band_length(Index length, int taps) { return (length + taps - 1) / 2; }

/// The number of coefficients of a whole transform over axes of these lengths.
Index coefficient_count(const std::vector<Index>& lengths, int taps) {
  if (lengths.empty()) return 1;
  std::vector<Index> going_on;
  Index resting = 1, band_size = 1, bands = 1;
  for (const Index length : lengths) {
    const Index band = band_length(length, taps);
    if (band >= kShortestSplit) going_on.push_back(band);
    if (band < kShortestSplit) resting *= band;
    require(static_cast<double>(bands) * band_size * band < 0x1p50,
            "the wavelet transform would have over 2^50 coefficients; transform fewer axes");
    band_size *= band;
    bands *= 2;
  }
  return resting * coefficient_count(going_on, taps) + (bands - 1) * band_size;
}

/// An axis of a level's signal.
struct Dimension {
  Index length;
  bool is_split;
  std::optional<Index> coefficient_stride;  // fixed by the first level that leaves it whole
};

std::vector<Index> split_lengths(const std::vector<Dimension>& dimensions) {
  std::vector<Index> lengths;
  for (const Dimension& dimension : dimensions) {
    if (dimension.is_split) lengths.push_back(dimension.length);
  }
  return lengths;
}

/// One level, for elements of `width` reals. The last of `dimensions` is split.
Level plan_level(std::vector<Dimension>& dimensions, Index width, int taps) {
  const Index plane_size = product({{coefficient_count(split_lengths(dimensions), taps), width}});
  std::vector<Index> strides(dimensions.size());
  Level level;
  Index stride = width, slab = width, band_slab = width, coefficient_stride = plane_size;
  for (std::size_t place = dimensions.size(); place-- > 0;) {
    Dimension& dimension = dimensions[place];
    strides[place] = stride;
    if (dimension.is_split) {
      const Index band = band_length(dimension.length, taps);
      level.axes.insert(level.axes.begin(), {dimension.length, stride, slab, band, band_slab});
      slab *= dimension.length;
      band_slab *= band;
    } else if (!dimension.coefficient_stride) {
      dimension.coefficient_stride = coefficient_stride;
      coefficient_stride = product({{coefficient_stride, dimension.length}});
    }
    stride *= dimension.length;
  }
  level.band_size = band_slab;
  level.coarse_size = plane_size - ((Index{1} << level.axes.size()) - 1) * band_slab;

  for (std::size_t place = 0; place < dimensions.size(); ++place) {
    const auto& [length, is_split, planes_apart] = dimensions[place];
    if (!is_split) level.planes.add(length, {strides[place], *planes_apart});
  }
  for (const Axis& axis : std::span(level.axes).subspan(1)) {
    level.runs.add(axis.length, {axis.stride});
  }
  level.runs.add(width, {1});
  level.run_length = level.runs.pop().length;
  return level;
}

}  // namespace

std::vector<Level> plan_levels(Shape shape, std::span<const int> axes, int parts, int taps) {
  std::vector<Dimension> dimensions;
  for (const Index length : shape) dimensions.push_back({length, false, {}});
  for (const int axis : axes) dimensions[axis].is_split = true;

  std::vector<Level> levels;
  for (Index width = parts; std::ranges::any_of(dimensions, &Dimension::is_split);) {
    for (; !dimensions.back().is_split; dimensions.pop_back()) width *= dimensions.back().length;
    levels.push_back(plan_level(dimensions, width, taps));

    std::ranges::stable_partition(dimensions, [](const Dimension& d) { return !d.is_split; });
    for (Dimension& dimension : dimensions) {
      if (!dimension.is_split) continue;
      dimension.length = band_length(dimension.length, taps);
      dimension.is_split = dimension.length >= kShortestSplit;
    }
  }
  return levels;
}

std::vector<Index> transformed_shape(Shape shape, std::span<const int> axes, int taps) {
  std::vector<Index> transformed(shape.begin(), shape.end()), lengths;
  for (const int axis : axes) lengths.push_back(std::exchange(transformed[axis], 1));
  transformed[axes.back()] = coefficient_count(lengths, taps);
  return transformed;
}

}  // namespace bartorch::wavelet
