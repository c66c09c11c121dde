// A small fork-safe thread pool.
#pragma once

#include "runtime/call.h"

namespace bartorch {

inline constexpr int kMaxThreads = 256;

void set_thread_count(int count);
int thread_count();

namespace detail {
using RangeBody = void (*)(const void* closure, Index begin, Index end);
void parallel_for(Index count, double item_nanoseconds, RangeBody body, const void* closure);
}  // namespace detail

/// Calls `body(begin, end)` on disjoint ranges that cover [0, count), and rethrows its exceptions.
///
/// `item_nanoseconds` is a rough cost of one item. Small jobs run on the calling thread, as do
/// those that find the pool busy, so calls may nest and may come from any number of threads.
template <class Body>
void parallel_for(Index count, double item_nanoseconds, const Body& body) {
  detail::parallel_for(
      count, item_nanoseconds,
      [](const void* closure, Index begin, Index end) {
        (*static_cast<const Body*>(closure))(begin, end);
      },
      &body);
}

}  // namespace bartorch
