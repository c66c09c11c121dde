// Index arithmetic over several axes and arrays.
#pragma once

#include <array>
#include <vector>

#include "runtime/call.h"

namespace bartorch {

/// The element strides of a C-order array.
inline std::vector<Index> strides_of(Shape shape) {
  std::vector<Index> strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

/// Strides along the axes of `whole` for an operand that is aligned with it on the left, and is
/// repeated along the axes that it lacks or has once.
inline std::vector<Index> broadcast_strides(Shape operand, Shape whole) {
  require(operand.size() <= whole.size(), "an operand has too many axes");
  std::vector<Index> strides = strides_of(operand);
  for (std::size_t axis = 0; axis < operand.size(); ++axis) {
    require(operand[axis] == 1 || operand[axis] == whole[axis], "an operand does not broadcast");
    if (operand[axis] == 1) strides[axis] = 0;
  }
  strides.resize(whole.size(), 0);
  return strides;
}

/// A nest of loops, outermost first, that steps through `N` arrays at once.
template <std::size_t N>
class Walk {
 public:
  using Offsets = std::array<Index, N>;
  struct Loop {
    Index length = 1;
    Offsets strides{};
  };

  /// Adds an innermost loop, merged with the previous one where a single stride serves both.
  void add(Index length, Offsets strides) {
    if (length == 1) return;
    bool merges = !loops_.empty();
    for (std::size_t i = 0; merges && i < N; ++i) {
      merges = loops_.back().strides[i] == length * strides[i];
    }
    const Index outer = merges ? pop().length : 1;
    loops_.push_back({outer * length, strides});
  }

  /// Removes and returns the innermost loop; one of length 1 if there is none.
  Loop pop() {
    if (loops_.empty()) return {};
    const Loop innermost = loops_.back();
    loops_.pop_back();
    return innermost;
  }

  Index size() const {
    Index total = 1;
    for (const Loop& loop : loops_) total *= loop.length;
    return total;
  }

  /// Where each array is at the given step, counted in C order.
  Offsets operator[](Index step) const {
    Offsets offsets{};
    for (std::size_t depth = loops_.size(); depth-- > 0;) {
      const Loop& loop = loops_[depth];
      const Index outer = depth == 0 ? 0 : step / loop.length;
      for (std::size_t i = 0; i < N; ++i)
        offsets[i] += (step - outer * loop.length) * loop.strides[i];
      step = outer;
    }
    return offsets;
  }

 private:
  std::vector<Loop> loops_;
};

}  // namespace bartorch
