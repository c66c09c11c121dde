#include "runtime/pool.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

namespace bartorch {
namespace {

// A thread is worth enlisting for this much work, and a chunk worth claiming for this much.
constexpr double kThreadNanoseconds = 6'000;
constexpr double kChunkNanoseconds = 3'000;
constexpr Index kChunksPerThread = 8;
// Long enough to bridge the Python between two kernels, short enough not to starve an FFT.
constexpr std::chrono::microseconds kSpinTime{50};

/// Polls `ready` for kSpinTime at most, and returns its last answer.
template <class Ready>
bool spin_until(const Ready& ready) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!ready()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

struct Job {
  detail::RangeBody body;
  const void* closure;
  Index count;
  Index chunk;
  int threads;
  std::fenv_t float_mode;  // the caller's, so that a result does not depend on who computed it
};

class Pool {
 public:
  /// Runs `job` on the caller and the workers. Returns false, having done nothing, if busy.
  bool try_run(const Job& job) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    hire(job.threads - 1);
    job_ = job;
    for (int seat = 0; seat < job.threads; ++seat) {
      shares_[seat].next.store(share_start(seat), std::memory_order_relaxed);
    }
    open_ = true;
    ++generation_;
    if (sleepers_ > 0) wake(work_posted_);

    drain(0);

    // A worker that wakes from here on finds the job closed, so nobody waits for a late one.
    open_ = false;
    const auto finished = [&] { return inside_ == 0; };
    if (!spin_until(finished)) sleep_until(work_done_, waiters_, finished);
    const std::exception_ptr failure = std::exchange(failure_, nullptr);
    busy_.store(false, std::memory_order_release);
    if (failure) std::rethrow_exception(failure);
    return true;
  }

 private:
  struct alignas(64) Share {
    std::atomic<Index> next;
  };

  Index share_start(int seat) const {
    return job_.count / job_.threads * seat + std::min<Index>(seat, job_.count % job_.threads);
  }

  void hire(int wanted) {
    try {
      for (; workers_ < wanted; ++workers_) std::thread(&Pool::serve, this, workers_ + 1).detach();
    } catch (const std::exception&) {
      // The system has no threads or memory left; those present take over the unclaimed shares.
    }
  }

  /// Works through a seat's own share, which tends to be in its cache, and then the others'.
  void drain(int seat) {
    try {
      for (int step = 0; step < job_.threads; ++step) {
        const int owner = (seat + step) % job_.threads;
        const Index end = share_start(owner + 1);
        for (Index begin; (begin = shares_[owner].next.fetch_add(job_.chunk)) < end;) {
          job_.body(job_.closure, begin, std::min(begin + job_.chunk, end));
        }
      }
    } catch (...) {
      // The others stop after their current chunk, so that Ctrl-C need not wait for the rest.
      for (int owner = 0; owner < job_.threads; ++owner) shares_[owner].next = job_.count;
      const std::lock_guard lock(mutex_);
      failure_ = std::current_exception();
    }
  }

  [[noreturn]] void serve(int seat) {
    bool needed = true;
    for (std::uint64_t seen = 0;;) {
      const auto posted = [&] { return generation_ != seen; };
      if (!needed || !spin_until(posted)) sleep_until(work_posted_, sleepers_, posted);
      seen = generation_;
      ++inside_;
      if (open_ && (needed = seat < job_.threads)) {
        std::fesetenv(&job_.float_mode);
        drain(seat);
      }
      if (--inside_ == 0 && waiters_ > 0) wake(work_done_);
    }
  }

  template <class Ready>
  void sleep_until(std::condition_variable& signal, std::atomic<int>& asleep, const Ready& ready) {
    std::unique_lock lock(mutex_);
    ++asleep;
    signal.wait(lock, ready);
    --asleep;
  }

  void wake(std::condition_variable& signal) {
    // Passing through the mutex orders this after a sleeper's last look at its condition.
    mutex_.lock();
    mutex_.unlock();
    signal.notify_all();
  }

  Job job_{};
  std::array<Share, kMaxThreads> shares_{};
  std::exception_ptr failure_;
  int workers_ = 0;
  std::atomic<bool> busy_{false}, open_{false};
  std::atomic<std::uint64_t> generation_{0};
  std::atomic<int> inside_{0}, sleepers_{0}, waiters_{0};
  std::mutex mutex_;
  std::condition_variable work_posted_, work_done_;
};

std::atomic<int> allowed_threads{1};

// Never destroyed, so detached workers outlive exit handlers. A forked child has none of the
// workers, and perhaps a held mutex, so it abandons the pool for a new one.
Pool* pool = [] {
  pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
  return new Pool;
}();

}  // namespace

void set_thread_count(int count) { allowed_threads = std::clamp(count, 1, kMaxThreads); }

int thread_count() { return allowed_threads; }

void detail::parallel_for(Index count, double item_nanoseconds, RangeBody body,
                          const void* closure) {
  if (count <= 0) return;
  const double items = static_cast<double>(count);
  const double worthwhile = std::min(items, items * item_nanoseconds / kThreadNanoseconds);
  const int threads = static_cast<int>(std::min<double>(thread_count(), worthwhile));
  if (threads > 1) {
    const Index chunk = std::max(count / (threads * kChunksPerThread),
                                 static_cast<Index>(kChunkNanoseconds / item_nanoseconds) + 1);
    Job job{body, closure, count, chunk, threads, {}};
    std::fegetenv(&job.float_mode);
    if (pool->try_run(job)) return;
  }
  body(closure, 0, count);
}

}  // namespace bartorch
