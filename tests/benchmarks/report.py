"""Prints results as Markdown tables, and draws the chart."""

from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np


class Row(NamedTuple):
    work: str
    peer: str
    peer_seconds: float
    seconds: dict  # ours, through each library

    def cells(self):
        ours = {
            name: f"{milliseconds(seconds)} ({self.peer_seconds / seconds:.1f}×)"
            for name, seconds in self.seconds.items()
        }
        return {"Work": self.work, "Peer": self.peer, "ms": milliseconds(self.peer_seconds), **ours}


def milliseconds(seconds):
    return np.format_float_positional(seconds * 1e3, 3, fractional=False, trim="-")


def print_table(title, rows):
    """Prints each row, a `Row` or a dict of cells, as soon as it is measured. Returns them all."""
    printed = []
    for row in rows:
        cells = row.cells() if isinstance(row, Row) else row
        if not printed:
            print(f"\n## {title}\n\n| {' | '.join(cells)} |\n|{'---|' * len(cells)}")
        print(f"| {' | '.join(cells.values())} |", flush=True)
        printed.append(row)
    return printed


def draw_chart(rows, path):
    """Our speed over that of the fastest peer of each piece of work."""
    fastest = {}
    for row in rows:
        fastest[row.work] = min(row, fastest.get(row.work, row), key=lambda r: r.peer_seconds)
    figure, axes = plt.subplots(figsize=(8, 0.42 * len(fastest) + 1), layout="constrained")
    places = np.arange(len(fastest))
    for index, name in enumerate(rows[0].seconds):
        ratios = [row.peer_seconds / row.seconds[name] for row in fastest.values()]
        axes.plot(ratios, places + 0.2 * (index - 1), "os^"[index], label=f"from {name}")
    axes.set_yticks(places, [f"{row.work}\nagainst {row.peer}" for row in fastest.values()], size=8)
    axes.set(xscale="log", xlabel="times the speed of the fastest peer", ylim=(len(places), -1))
    axes.set_xticks([0.5, 1, 2, 5, 10, 20, 50], ["0.5", "1", "2", "5", "10", "20", "50"])
    axes.axvline(1, color="black", linewidth=1)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
