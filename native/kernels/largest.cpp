// Keeps the largest groups of each item, in time proportional to the size.
//
// The output first holds every element's group norm. Each item then finds the norm at which to cut,
// and a last pass replaces norms by values or by zeros.

#include <algorithm>
#include <array>
#include <bit>
#include <functional>

#include "kernels/groups.h"
#include "runtime/scratch.h"

namespace bartorch {
namespace {

/// The bits of a norm, which sort as it does.
template <class T>
using Key = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

/// NaN ranks with infinity.
template <class T>
Key<T> key_of(T norm) {
  return std::min(std::bit_cast<Key<T>>(norm),
                  std::bit_cast<Key<T>>(std::numeric_limits<T>::infinity()));
}

/// The smallest key that is kept, and how many of the keys equal to it there are, and may stay.
template <class K>
struct Cut {
  K key;
  Index ties;
  Index room;
};

/// The cut that keeps `room` of `count` keys, where 0 < room ≤ count. Overwrites the keys.
template <class K>
Cut<K> find_cut(K* keys, Index count, Index room) {
  // Narrow the keys down digit by digit, while counting is cheaper than comparing.
  constexpr int kDigitBits = 11;
  constexpr K kDigits = 1 << kDigitBits;
  for (int shift = 8 * sizeof(K) - 1; count > 256 && shift > 0;) {
    shift = std::max(shift - kDigitBits, 0);
    std::array<Index, kDigits> counts{};
    for (Index i = 0; i < count; ++i) ++counts[(keys[i] >> shift) % kDigits];
    K digit = kDigits - 1;
    for (; counts[digit] < room; --digit) room -= counts[digit];
    Index left = 0;
    for (Index i = 0; i < count; ++i) {
      const K key = keys[left] = keys[i];
      left += (key >> shift) % kDigits == digit;
    }
    count = left;
  }
  std::nth_element(keys, keys + room - 1, keys + count, std::greater{});
  const K key = keys[room - 1];
  return {key, std::count(keys, keys + count, key), std::count(keys, keys + room, key)};
}

/// The norm below which an item's groups go. Those that lose a tie get a negative norm.
template <class T>
T cut_item(T* norms, const Members& groups, const Members& members, Index keep) {
  Cut<Key<T>> cut{key_of(std::numeric_limits<T>::infinity()), groups.size(), 0};
  if (keep > 0) {
    const Scratch<Key<T>> keys(groups.size());
    Key<T>* next = keys.data();
    groups.each([&](Index group) { *next++ = key_of(norms[group]); });
    cut = find_cut(keys.data(), groups.size(), keep);
  }
  if (cut.ties > cut.room) {
    groups.each([&](Index group) {
      if (key_of(norms[group]) != cut.key || cut.room-- > 0 || std::isnan(norms[group])) return;
      members.each([&](Index member) { norms[group + member] = -1; });
    });
  }
  return std::bit_cast<T>(cut.key);
}

/// Gives every real of `norms` the norm of its group of `x`.
template <class E, class T = typename E::Real>
void write_norms(const T* x, T* norms, Shape shape, const std::vector<int>& joint_axes) {
  T unused{};
  Grouping<E>(shape, joint_axes, Array{&unused, {}, {}}).apply([=](simd::Vec<T>) {
    return [=](const auto& group) {
      const auto scale =
          simd::unit_scale(group.sum([&](auto at) { return simd::abs(at.load(x)); }));
      const auto scaled = [&](auto at) { return at.load(x) * scale; };
      const auto norm =
          simd::sqrt(group.sum([&](auto at) { return scaled(at) * scaled(at); })) / scale;
      group.each([&](auto at) { at.store(norms, norm); });
    };
  });
}

/// (v, x) ↦ v on the largest groups of x and where their norm is NaN, and 0 elsewhere.
///
/// The settings are the axes of an item, the joint axes, and how many groups an item keeps. Of
/// equal groups, the first in C order stay.
void keep_largest(Call& call) {
  const Array& out = call.output;
  require(call.input(0).matches(out) && call.input(1).matches(out), "the arrays do not match");
  const auto axes = call.settings.axes(out.rank()), joint_axes = call.settings.axes(out.rank());
  const Index keep = call.settings.integer();

  with_element(out.dtype, [&]<class E>(E) {
    using T = typename E::Real;
    const auto strides = strides_of(out.shape);
    Walk<1> items, ranked, joint;
    std::vector<Index> cuts_shape;
    for (int axis = 0; axis < out.rank(); ++axis) {
      const bool is_ranked = std::ranges::count(axes, axis);
      const bool is_joint = std::ranges::count(joint_axes, axis);
      require(!is_ranked || !is_joint, "an axis is both ranked and joint");
      Walk<1>& walk = is_ranked ? ranked : is_joint ? joint : items;
      walk.add(out.shape[axis], {strides[axis] * E::parts});
      cuts_shape.push_back(&walk == &items ? out.shape[axis] : 1);
    }
    joint.add(E::parts, {1});
    const Members groups(ranked), members(joint);
    require(0 <= keep && keep <= groups.size(), "the count is out of range");

    T* const result = out.as<T>();
    write_norms<E>(call.input(1).as<T>(), result, out.shape, joint_axes);

    const Scratch<T> cuts(items.size());
    parallel_for(items.size(), 50 + 2.0 * groups.size(), [&](Index first, Index last) {
      for (Index item = first; item < last; ++item) {
        cuts[item] = cut_item(result + items[item][0], groups, members, keep);
      }
    });

    const T* const v = call.input(0).as<T>();
    Grouping<E>(out.shape, {}, Array{cuts.data(), out.real_dtype(), cuts_shape})
        .apply([=](simd::Vec<T> cut) {
          return [=](const auto& group) {
            group.each([&](auto at) {
              at.store(result, at.load(result) < cut ? simd::Vec<T>{} : at.load(v));
            });
          };
        });
  });
}

const Register registration("keep_largest", keep_largest);

}  // namespace
}  // namespace bartorch
