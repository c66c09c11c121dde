"""Terms, functions and solvers beside BART and the other peers."""

from benchmarks.catalogue import HEADLINE, SWEEP
from benchmarks.libraries import LIBRARIES, require_agreement
from benchmarks.peers import peers_of
from benchmarks.report import Row


def headline(bart, chosen):
    for work in filter(chosen, HEADLINE):
        ours, result = _measure(work)
        for peer, library, function in peers_of(work):
            x = work.input(LIBRARIES[library].asarray)
            require_agreement(work.label, result, LIBRARIES[library].result(function, x))
            yield Row(work.label, peer, LIBRARIES[library].time(function, x), ours)
        yield _beside_bart(bart, work, ours, result)


def sweep(bart, chosen):
    for work in filter(chosen, SWEEP):
        yield _beside_bart(bart, work, *_measure(work))


def _measure(work):
    """Our time through each library, with shifts, and the result that they all give without."""
    times, results = {}, []
    for name, library in LIBRARIES.items():
        x = work.input(library.asarray)
        times[name] = library.time(work.make(library.asarray, True), x)
        results.append(library.result(work.make(library.asarray, False), x))
        require_agreement(f"{work.label} through {name}", results[-1], results[0])
    return times, results[0]


def _beside_bart(bart, work, ours, result):
    seconds, expected = bart.measure(work)
    if work.compared is not None:
        require_agreement(work.label, result[work.compared], expected[work.compared])
    return Row(work.label, "BART", seconds, ours)
