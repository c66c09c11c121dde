// The whole transform of one batch item: its levels in turn, each on several threads.
#pragma once

#include <algorithm>
#include <vector>

#include "kernels/wavelet/analysis.h"
#include "kernels/wavelet/synthesis.h"
#include "runtime/pool.h"

namespace bartorch::wavelet {

inline constexpr int kMaxAxes = 32;
using Shifts = std::array<Index, kMaxAxes>;

struct FilterBank {
  std::vector<double> low, high;
  bool mirrored;  // whether samples beyond the ends mirror those within, rather than being zero
};

/// Room for the all-low bands. A level reads one and writes the next, so two places take turns.
template <class T>
class LowBands {
 public:
  /// `spare`, if not empty, is memory that nothing needs while the second low band is in use.
  explicit LowBands(const std::vector<Level>& levels, std::span<T> spare = {})
      : LowBands(size(levels, 0), size(levels, 1), spare) {}

  T* operator[](std::size_t level) const { return level % 2 == 0 ? scratch_.data() : second_; }

 private:
  LowBands(Index first, Index second, std::span<T> spare)
      : scratch_(first + (second <= std::ssize(spare) ? 0 : second)),
        second_(second <= std::ssize(spare) ? spare.data() : scratch_.data() + first) {}

  /// The last level's low band lies among the coefficients.
  static Index size(const std::vector<Level>& levels, std::size_t level) {
    return level + 1 < levels.size() ? levels[level].low_size() : 0;
  }

  Scratch<T> scratch_;
  T* second_;
};

template <class T, int Taps>
class Transform {
 public:
  explicit Transform(std::vector<Level> levels) : levels_(std::move(levels)) {}

  const std::vector<Level>& levels() const { return levels_; }

  /// A rough cost of one direction.
  double nanoseconds() const {
    double total = 0;
    for (const Level& level : levels_) total += level.planes.size() * plane_nanoseconds(level);
    return total;
  }

  void analyse(const FilterBank& bank, const T* signal, const Shifts& shifts, T* coefficients,
               const LowBands<T>& lows, const Shrinkage<T>* shrinkage = nullptr) const {
    const auto filter = Analysis<T, Taps>::make_filter(bank.low, bank.high);
    for (std::size_t index = 0; index < levels_.size(); ++index) {
      const Level& level = levels_[index];
      const T* const from = index == 0 ? signal : lows[index - 1];
      const typename Analysis<T, Taps>::Task task{level,         filter,
                                                  bank.mirrored, shifts_of(index, shifts),
                                                  shrinkage,     index + 1 == levels_.size()};
      spread<Analysis<T, Taps>>(task, level.axes[0].band_length,
                                [&](auto& worker, Index plane, Index begin, Index end) {
                                  const auto bands = bands_of<T>(index, plane, coefficients, lows);
                                  worker.run(from + level.planes[plane][0], bands, begin, end);
                                });
    }
  }

  void synthesize(const FilterBank& bank, const T* coefficients, const Shifts& shifts, T* signal,
                  const LowBands<T>& lows) const {
    const auto filter = Synthesis<T, Taps>::make_filter(bank.low, bank.high);
    for (std::size_t index = levels_.size(); index-- > 0;) {
      const Level& level = levels_[index];
      T* const to = index == 0 ? signal : lows[index - 1];
      const typename Synthesis<T, Taps>::Task task{level, filter, bank.mirrored,
                                                   shifts_of(index, shifts)};
      const auto bands = [&](Index plane) {
        return bands_of<const T>(index, plane, coefficients, lows);
      };
      const Index length = level.axes[0].length;
      spread<Synthesis<T, Taps>>(task, (length + 1) / 2,
                                 [&](auto& worker, Index plane, Index begin, Index end) {
                                   worker.run(bands(plane), to + level.planes[plane][0], 2 * begin,
                                              std::min(2 * end, length));
                                 });
      if (!bank.mirrored) continue;
      spread<Synthesis<T, Taps>>(
          task, 1,
          [&](auto& worker, Index plane, Index, Index) {
            worker.fold(bands(plane), to + level.planes[plane][0]);
          },
          static_cast<double>(Taps) / length);
    }
  }

 private:
  static double plane_nanoseconds(const Level& level) {
    const double vectors =
        static_cast<double>(level.band_size << level.axes.size()) / simd::kLanes<T>;
    return 50 + vectors * level.axes.size() * (0.5 + 0.2 * Taps);
  }

  /// Only the first level sees the roll.
  static const Index* shifts_of(std::size_t index, const Shifts& shifts) {
    static constexpr Shifts kNone{};
    return index == 0 ? shifts.data() : kNone.data();
  }

  template <class Value>
  Bands<Value> bands_of(std::size_t index, Index plane, Value* coefficients,
                        const LowBands<T>& lows) const {
    const Level& level = levels_[index];
    Value* const start = coefficients + level.planes[plane][1];
    Value* const low = index + 1 == levels_.size() ? start : lows[index] + plane * level.band_size;
    return {low, start + level.coarse_size, level.band_size};
  }

  /// Shares out the `steps` of each plane, which are `fraction` of the level's work.
  template <class Worker>
  static void spread(const typename Worker::Task& task, Index steps, const auto& visit,
                     double fraction = 1) {
    const double cost = fraction * plane_nanoseconds(task.level) / steps;
    parallel_for(task.level.planes.size() * steps, cost, [&](Index first, Index last) {
      Worker worker(task);
      for (Index plane = first / steps; plane * steps < last; ++plane) {
        visit(worker, plane, std::max<Index>(first - plane * steps, 0),
              std::min(last - plane * steps, steps));
      }
    });
  }

  std::vector<Level> levels_;
};

}  // namespace bartorch::wavelet
