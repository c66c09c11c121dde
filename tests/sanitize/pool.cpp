// Drives the thread pool through each of its hand-overs, for TSan to watch.

#include "runtime/pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <stdexcept>
#include <thread>
#include <vector>

#include "runtime/scratch.h"

namespace bartorch {
namespace {

constexpr double kCostly = 1e5;  // nanoseconds, so that even two items are shared out

void each_item_is_visited_once(Index count) {
  // Not atomic: only the pool orders these writes with the reads below.
  std::vector<int> visits(count);
  parallel_for(count, kCostly, [&](Index begin, Index end) {
    std::this_thread::yield();
    for (Index item = begin; item < end; ++item) ++visits[item];
  });
  require(std::ranges::count(visits, 1) == count, "an item was not visited once");
}

void jobs_follow_each_other_with_any_thread_count() {
  for (int job = 0; job < 2000; ++job) {
    set_thread_count(1 + job % 7);
    each_item_is_visited_once(job % 97);
  }
}

void sleeping_threads_wake() {
  set_thread_count(4);
  for (int job = 0; job < 50; ++job) {
    std::atomic<int> arrived = 0;
    parallel_for(4, kCostly, [&](Index, Index) {
      // No thread can take a second item, and the last to finish keeps the others waiting.
      const int place = ++arrived;
      while (arrived < 4) std::this_thread::yield();
      if (place == 4) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void jobs_nest_and_borrow_scratch() {
  parallel_for(200, kCostly, [](Index begin, Index) {
    const Scratch<Index> values(100);
    parallel_for(100, kCostly, [&](Index first, Index last) {
      std::iota(&values[first], &values[last], begin + first);
    });
    require(values[0] == begin && values[99] == begin + 99, "scratch was overwritten");
  });
}

void an_exception_reaches_its_own_caller() {
  for (Index culprit = 0; culprit < 200; ++culprit) {
    Index caught = -1;
    try {
      parallel_for(200, kCostly, [=](Index begin, Index end) {
        std::this_thread::yield();
        if (begin <= culprit && culprit < end) throw culprit;
      });
    } catch (const Index thrown) {
      caught = thrown;
    }
    require(caught == culprit, "an exception was lost");
    each_item_is_visited_once(50);
  }
}

void callers_compete() {
  std::vector<std::jthread> callers;
  for (int i = 0; i < 2; ++i) {
    callers.emplace_back(jobs_follow_each_other_with_any_thread_count);
    callers.emplace_back(jobs_nest_and_borrow_scratch);
    callers.emplace_back(an_exception_reaches_its_own_caller);
  }
}

}  // namespace
}  // namespace bartorch

int main() {
  using namespace bartorch;
  jobs_follow_each_other_with_any_thread_count();
  sleeping_threads_wake();
  jobs_nest_and_borrow_scratch();
  an_exception_reaches_its_own_caller();
  callers_compete();
  std::puts("The thread pool passed.");
}
