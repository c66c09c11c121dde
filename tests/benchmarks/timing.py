"""The one way that everything here is timed."""

import time


def burst(call, seconds=0.06):
    """The shortest of as many calls as fit in `seconds`, and of one at least."""
    times, deadline = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def race(timers, rounds=7):
    """Each timer's best burst. They take turns, so that a busy spell of the host hits all alike."""
    laps = [{name: timer() for name, timer in timers.items()} for _ in range(rounds)]
    return {name: min(lap[name] for lap in laps) for name in timers}
