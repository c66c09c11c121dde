// The soft threshold over groups, for kernels that apply it between their own steps.
#pragma once

#include <vector>

#include "runtime/call.h"

namespace bartorch {

/// `thresholds` is real, of the precision of `values`, and lines up with it on the left.
void shrink_in_place(const Array& values, const Array& thresholds,
                     const std::vector<int>& joint_axes);

}  // namespace bartorch
