// Visits the groups of an array, a vector at a time, so that a rule over groups is written once.
//
// A group is the elements that differ only along the joint axes. A rule receives an object with
//   each(f)  calls f(place) for every vector of the group; a place can load and store;
//   sum(f)   gives each lane the total of f(place) over the group that the lane belongs to.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "runtime/call.h"
#include "runtime/pool.h"
#include "runtime/scratch.h"
#include "runtime/simd.h"
#include "runtime/walk.h"

namespace bartorch {

/// Adds vectors with the rounding error carried along, since a group may have millions of members.
template <class V>
struct CompensatedSum {
  V total{}, lost{};

  void add(V term) {
    const V corrected = term - lost;
    const V next = total + corrected;
    // An infinite total has no rounding error, and must not turn into NaN.
    lost = next - next == 0 ? (next - total) - corrected : V{};
    total = next;
  }
};

/// A vector of elements that are each a group.
template <class E, class Place>
struct Singles {
  static constexpr bool kScalar = E::parts == 1;
  Place place;

  void each(auto&& visit) const { visit(place); }
  auto sum(auto&& term) const { return simd::sum_lanes<E::parts>(term(place)); }
};

/// The offsets, in reals, at which a group repeats: `count` steps of `stride` at each of `outer`.
struct Members {
  Walk<1> outer;
  Index outer_count;
  Index count;
  Index stride;

  explicit Members(Walk<1> joint) {
    const auto innermost = joint.pop();
    count = innermost.length;
    stride = innermost.strides[0];
    outer_count = joint.size();
    outer = std::move(joint);
  }

  Index size() const { return outer_count * count; }

  [[gnu::always_inline]] void each(auto&& visit) const {
    for (Index step = 0; step < outer_count; ++step) {
      const Index start = step == 0 ? 0 : outer[step][0];
      for (Index member = 0; member < count; ++member) visit(start + member * stride);
    }
  }
};

/// The lane-wise total of `term` over the `vectors` places of `group`.
template <class V>
[[gnu::always_inline]] inline V sum_places(const auto& group, Index vectors, auto&& term) {
  if (vectors <= 64) {
    V total{};
    group.each([&](auto place) { total += term(place); });
    return total;
  }
  CompensatedSum<V> sum;
  group.each([&](auto place) { sum.add(term(place)); });
  return sum.total;
}

/// Neighbouring groups, one per element of a vector: the last axis is not joint.
template <class E, class Place>
struct Columns {
  static constexpr bool kScalar = false;
  Place first;
  const Members& members;

  void each(auto&& visit) const {
    members.each([&](Index offset) {
      Place place = first;
      place.offset += offset;
      visit(place);
    });
  }
  auto sum(auto&& term) const {
    using V = simd::Vec<typename E::Real>;
    return simd::sum_lanes<E::parts>(sum_places<V>(*this, members.size(), term));
  }
};

/// One group, made of contiguous runs of `length` reals: the last axis is joint.
template <class T>
struct Runs {
  static constexpr bool kScalar = false;
  Index start;
  Index length;
  const Members& members;

  void each(auto&& visit) const {
    members.each([&](Index offset) {
      simd::for_vectors<T>(start + offset, start + offset + length, visit);
    });
  }
  auto sum(auto&& term) const {
    const Index vectors = members.size() * (1 + length / simd::kLanes<T>);
    return simd::sum_lanes(sum_places<simd::Vec<T>>(*this, vectors, term));
  }
};

/// How an array divides into groups, each with its own entry of a real array of parameters.
template <class E>
class Grouping {
  using T = typename E::Real;

 public:
  Grouping(Shape shape, const std::vector<int>& joint_axes, const Array& parameters)
      : parameters_(parameters.as<T>()) {
    const auto strides = strides_of(shape);
    const auto parameter_strides = broadcast_strides(parameters.shape, shape);
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (std::ranges::count(joint_axes, axis) == 0) {
        free_.add(shape[axis], {strides[axis] * E::parts, parameter_strides[axis]});
        continue;
      }
      require(parameter_strides[axis] == 0, "the threshold varies within a group");
      joint_.add(shape[axis], {strides[axis] * E::parts});
    }
    line_ = free_.pop();
    const bool last_is_joint = joint_.size() > 1 && line_.strides[0] != E::parts;
    run_length_ = last_is_joint ? joint_.pop().length * E::parts : 0;
  }

  /// Calls `make_rule(parameter)(group)` for all groups, on several threads.
  template <class MakeRule>
  void apply(const MakeRule& make_rule) const {
    const Members members(joint_);
    for_pieces(members, [&](Index start, const T* parameter, Index groups) {
      apply_to_line(make_rule, members, start, parameter, groups);
    });
  }

  /// `apply(bind(out, inputs))`, for a rule that writes each place of `out` after its last read.
  ///
  /// Where the cache cannot hold a line of each member, the rule works on a compact copy.
  template <std::size_t N, class Bind>
  void map(T* out, const std::array<const T*, N>& inputs, const Bind& bind) const {
    const Members members(joint_);
    if (!crowds_cache(members)) return apply(bind(out, inputs));
    const Index pitch = piece_length(members) * E::parts + kCacheLine / sizeof(T);
    Walk<1> rows;
    rows.add(members.size(), {pitch});
    const Members compact(rows);
    for_pieces(members, [&](Index start, const T* parameter, Index groups) {
      const Scratch<T> stage(N * members.size() * pitch);
      std::array<const T*, N> staged;
      T* row = stage.data();
      const auto copy = [&](T* to, const T* from) {
        simd::for_vectors<T>(0, groups * E::parts, [=](auto at) { at.store(to, at.load(from)); });
        row += pitch;
      };
      for (std::size_t i = 0; i < N; ++i) {
        staged[i] = row;
        members.each([&](Index offset) { copy(row, inputs[i] + start + offset); });
      }
      apply_to_line(bind(row = stage.data(), staged), compact, 0, parameter, groups);
      members.each([&](Index offset) { copy(out + start + offset, row); });
    });
  }

 private:
  static constexpr Index kPieceReals = 4096;
  static constexpr Index kCacheLine = 64;

  /// Whether the members are too many to prefetch, or so spaced that they share a set of the cache.
  bool crowds_cache(const Members& members) const {
    const bool share_a_set = members.stride * sizeof(T) % 4096 == 0;
    const bool many = members.size() > (share_a_set ? 6 : 32);
    return many && members.size() <= 1024 && run_length_ == 0 && line_.length >= 64;
  }

  Index group_reals(const Members& members) const {
    return members.size() * std::max<Index>(run_length_, E::parts);
  }

  /// How many neighbouring groups are one item of work.
  Index piece_length(const Members& members) const {
    const Index fitting = kPieceReals / group_reals(members);
    return run_length_ ? std::max<Index>(1, fitting) : std::max<Index>(1, fitting / 64) * 64;
  }

  /// Calls `body(offset, parameter, number of groups)` for each piece, on several threads.
  void for_pieces(const Members& members, const auto& body) const {
    const Index piece = piece_length(members), pieces = (line_.length + piece - 1) / piece;
    const Index reals = std::min(piece, line_.length) * group_reals(members);
    parallel_for(free_.size() * pieces, 20 + 0.025 * sizeof(T) * reals,
                 [&](Index first, Index last) {
                   for (Index item = first; item < last; ++item) {
                     const auto [start, parameter] = free_[item / pieces];
                     const Index begin = item % pieces * piece;
                     body(start + begin * line_.strides[0],
                          parameters_ + parameter + begin * line_.strides[1],
                          std::min(piece, line_.length - begin));
                   }
                 });
  }

  template <class MakeRule>
  [[gnu::flatten]] void apply_to_line(const MakeRule& make_rule, const Members& members,
                                      Index start, const T* parameter, Index groups) const {
    const auto [stride, parameter_stride] = line_.strides;
    const Index end = start + groups * E::parts;
    const auto shared_rule = make_rule(simd::splat(*parameter));
    if (run_length_) {
      for (Index i = 0; i < groups; ++i) {
        const auto rule = parameter_stride ? make_rule(simd::splat(parameter[i * parameter_stride]))
                                           : shared_rule;
        rule(Runs<T>{start + i * stride, run_length_, members});
      }
    } else if (parameter_stride == 0 && members.size() == 1) {
      simd::for_vectors<T>(
          start, end, [&]<class Place>(Place place) { shared_rule(Singles<E, Place>{place}); });
    } else {
      simd::for_vectors<T>(start, end, [&]<class Place>(Place place) {
        const auto rule = parameter_stride
                              ? make_rule(per_element(parameter + (place.offset - start) / E::parts,
                                                      place.count / E::parts))
                              : shared_rule;
        rule(Columns<E, Place>{place, members});
      });
    }
  }

  /// Loads `count` reals, each into all the lanes of one element.
  static simd::Vec<T> per_element(const T* values, Index count) {
    const auto loaded = simd::load(values, count);
    return simd::shuffle(loaded, loaded, [](int lane) { return lane / E::parts; });
  }

  const T* parameters_;
  Walk<2> free_;  // over the array and the parameters, without the innermost loop
  Walk<2>::Loop line_;
  Walk<1> joint_;
  Index run_length_;
};

}  // namespace bartorch
