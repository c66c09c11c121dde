// Where each level of a wavelet transform finds its signal and puts its bands.
//
// A level splits some axes, and treats each position along the others as a plane of its own. The
// coefficients of a plane are those of its all-low band, and then its other bands in binary order.
// All offsets and sizes count reals.
#pragma once

#include <span>
#include <vector>

#include "runtime/call.h"
#include "runtime/walk.h"

namespace bartorch::wavelet {

/// An axis that a level splits.
struct Axis {
  Index length;
  Index stride;       // in the signal
  Index slab;         // the reals of a plane at one position of this and all earlier split axes
  Index band_length;  // and the same in a band, which has no gaps
  Index band_slab;

  /// The sample that stands at any position once the ends are mirrored.
  Index mirror(Index position) const {
    while (position < 0 || position >= length) {
      position = (position < 0 ? 0 : 2 * length) - 1 - position;
    }
    return position;
  }

  /// Where a sample was before the signal was rolled by `shift`, which is below `length`.
  Index unroll(Index sample, Index shift) const {
    return sample < shift ? sample - shift + length : sample - shift;
  }
};

struct Level {
  std::vector<Axis> axes;
  Walk<2> planes;     // through the signal and the coefficients
  Walk<1> runs;       // through the pieces that a slab of the first axis has in the signal
  Index run_length;   // of each piece
  Index band_size;    // of one band of one plane
  Index coarse_size;  // of what stands for the all-low band among a plane's coefficients

  /// The all-low bands of all planes, end to end, are the next level's signal.
  Index low_size() const { return planes.size() * band_size; }
};

/// The levels of a transform of a C-order array over `axes`, which are ascending.
std::vector<Level> plan_levels(Shape shape, std::span<const int> axes, int parts, int taps);

/// The shape of the coefficients: the last of `axes` holds them all, and the others have length 1.
std::vector<Index> transformed_shape(Shape shape, std::span<const int> axes, int taps);

/// The bands of a plane, or of a part of it.
template <class T>
struct Bands {
  T* low;
  T* details;
  Index spacing;

  T* operator[](Index band) const { return band == 0 ? low : details + (band - 1) * spacing; }
};

}  // namespace bartorch::wavelet
