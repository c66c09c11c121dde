"""The one way that everything here is timed."""

import time


def best_time(call, *, budget=0.3, least=3):
    """The shortest of as many calls as fit in `budget` seconds, after one to warm up."""
    call()
    times, deadline = [], time.perf_counter() + budget
    while len(times) < least or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
