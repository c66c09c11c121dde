#include <algorithm>
#include <array>
#include <span>
#include <type_traits>
#include <vector>

#include "runtime/call.h"
#include "runtime/pool.h"
#include "runtime/simd.h"
#include "runtime/walk.h"

namespace bartorch {
namespace {

// The elements of a row that one work item takes: few enough that an operand which many rows share
// stays in cache.
constexpr Index kTile = 4096;

enum Role { kOut, kLeft, kRight };

/// Reads `count` elements of `Parts` values each, which lie `stride` elements apart.
template <int Parts, class T>
[[gnu::always_inline]] inline simd::Vec<T> gather(const T* from, Index stride, Index count) {
  if (stride == 1) {
    return count * Parts == simd::kLanes<T> ? simd::load(from) : simd::load(from, count * Parts);
  }
  if (stride == 0) return simd::alternate(from[0], from[Parts - 1]);
  T values[simd::kLanes<T>] = {};
  for (Index i = 0; i < count * Parts; ++i)
    values[i] = from[i / Parts * stride * Parts + i % Parts];
  return simd::load(values);
}

/// Σ left·right, where the elements of `right` have `RightParts` values.
template <class E, int RightParts>
void multiply_and_sum(const Call& call, Walk<3> rows, const Walk<3>& summed, bool conjugate) {
  using T = typename E::Real;
  using V = simd::Vec<T>;
  constexpr int kParts = E::parts;
  const auto row = rows.pop();
  const Index row_count = rows.size(), tiles = (row.length + kTile - 1) / kTile;
  std::vector<Walk<3>::Offsets> terms(summed.size());
  for (Index term = 0; term < std::ssize(terms); ++term) terms[term] = summed[term];
  const V signs = conjugate ? simd::alternate<T>(1, -1) : simd::alternate<T>(-1, 1);

  // The strides are passed apart so that, where they are constants, `gather` is a plain load.
  const auto run_item = [&](Index item, auto left_stride, auto right_stride, auto offsets) {
    const auto start = rows[item % row_count];
    const Index first = item / row_count * kTile, length = std::min(kTile, row.length - first);
    const T* const left = call.input(0).as<T>() + (start[kLeft] + first * left_stride) * kParts;
    const T* const right =
        call.input(1).as<T>() + (start[kRight] + first * right_stride) * RightParts;
    T* const out = call.output.as<T>() + (start[kOut] + first) * kParts;

    simd::for_vectors<T>(0, length * kParts, [=](auto at) {
      const Index index = at.offset >> (kParts - 1), count = at.count >> (kParts - 1);
      V direct{}, crossed{};
      for (const auto& term : offsets) {
        const V a =
            gather<kParts>(left + (term[kLeft] + index * left_stride) * kParts, left_stride, count);
        const V b = gather<RightParts>(right + (term[kRight] + index * right_stride) * RightParts,
                                       right_stride, count);
        direct += a * simd::shuffle(b, b, [](int lane) { return lane / E::parts * RightParts; });
        if constexpr (RightParts == 2) {
          crossed += a * simd::shuffle(b, b, [](int lane) { return lane | 1; });
        }
      }
      at.store(out, RightParts == 2 ? direct + signs * simd::swap_lanes(crossed) : direct);
    });
  };
  const double products = static_cast<double>(std::min(kTile, row.length) * std::ssize(terms));
  const auto run_all = [&](auto... layout) {
    parallel_for(tiles * row_count, 10 + 0.03 * sizeof(T) * kParts * products,
                 [&](Index begin, Index end) {
                   for (Index item = begin; item < end; ++item) run_item(item, layout...);
                 });
  };
  constexpr std::integral_constant<Index, 1> kDense;
  if (row.strides[kLeft] != 1 || row.strides[kRight] != 1) {
    run_all(row.strides[kLeft], row.strides[kRight], std::span(terms));
  } else if (terms.size() == 1) {
    run_all(kDense, kDense, std::array<Walk<3>::Offsets, 1>{});
  } else {
    run_all(kDense, kDense, std::span(terms));
  }
}

/// The product of two arrays of one rank, broadcast, and summed over the axes that the output has
/// once. The second may be real though the first is complex, and is conjugated on request.
void contract(Call& call) {
  const Array &left = call.input(0), &right = call.input(1), &out = call.output;
  const std::vector<int> summed_axes = call.settings.axes(out.rank());
  const bool conjugate = call.settings.integer() != 0;
  require(left.dtype == out.dtype && (right.dtype == out.dtype || right.dtype == out.real_dtype()),
          "the dtypes do not match");
  require(left.rank() == out.rank() && right.rank() == out.rank(), "the ranks do not match");

  std::vector<Index> whole(out.shape.begin(), out.shape.end());
  for (const int axis : summed_axes) {
    require(out.shape[axis] == 1, "the output has a summed axis more than once");
    whole[axis] = left.shape[axis] == 1 ? right.shape[axis] : left.shape[axis];
  }
  const auto out_strides = broadcast_strides(out.shape, whole),
             left_strides = broadcast_strides(left.shape, whole),
             right_strides = broadcast_strides(right.shape, whole);
  Walk<3> rows, summed;
  for (int axis = 0; axis < out.rank(); ++axis) {
    (std::ranges::count(summed_axes, axis) ? summed : rows)
        .add(whole[axis], {out_strides[axis], left_strides[axis], right_strides[axis]});
  }
  with_element(out.dtype, [&]<class E>(E) {
    if (right.dtype == out.dtype)
      return multiply_and_sum<E, E::parts>(call, rows, summed, conjugate);
    multiply_and_sum<E, 1>(call, rows, summed, conjugate);
  });
}

const Register registration("contract", contract);

}  // namespace
}  // namespace bartorch
