"""Terms, functions and solvers beside BART and the other peers."""

import numpy as np

from benchmarks.catalogue import HEADLINE, SWEEP
from benchmarks.libraries import LIBRARIES, require_agreement
from benchmarks.peers import peers_of
from benchmarks.report import Row
from benchmarks.timing import race


def headline(bart, chosen):
    for work in filter(chosen, HEADLINE):
        yield from _compare(work, bart, peers_of(work))


def sweep(bart, chosen):
    for work in filter(chosen, SWEEP):
        yield from _compare(work, bart, [])


def our_timers(work, libraries):
    """NumPy's result, which each library must give without shifts, and their timers with shifts."""
    expected, timers = work.make(np.asarray, False)(work.input(np.asarray)), {}
    for name, library in libraries.items():
        x = work.input(library.asarray)
        result = library.result(work.make(library.asarray, False), x)
        require_agreement(f"{work.label} through {name}", result, expected)
        timers[name] = library.timer(work.make(library.asarray, True), x)
    return expected, timers


def _compare(work, bart, peers):
    """A row for each peer."""
    expected, timers = our_timers(work, LIBRARIES)
    for peer, name, function in peers:
        x = work.input(LIBRARIES[name].asarray)
        require_agreement(f"{work.label} in {peer}", expected, LIBRARIES[name].result(function, x))
        timers[peer] = LIBRARIES[name].timer(function, x)
    if work.compared is not None:
        require_agreement(work.label, expected[work.compared], bart.result(work)[work.compared])

    times = race({**timers, "BART": bart.timer(work)})
    ours = {name: times.pop(name) for name in LIBRARIES}
    return [Row(work.label, peer, seconds, ours) for peer, seconds in times.items()]
