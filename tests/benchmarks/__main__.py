import argparse
import contextlib

import bartorch
from benchmarks import operators, reconstructions, scaling
from benchmarks.bart import Bart
from benchmarks.report import draw_chart, print_table

PARTS = {
    "headline": ("Terms", operators.headline),
    "pics": ("Whole reconstructions", reconstructions.reconstructions),
    "sweep": ("Other shapes", operators.sweep),
    "gradients": ("Forward and backward pass", scaling.gradients),
    "threads": ("Threads", scaling.threads),
    "size": ("Size and memory", scaling.size),
}


def main():
    parser = argparse.ArgumentParser("benchmarks", description="Times bartorch beside its peers.")
    parser.add_argument("peer", help="the Python of the venv that holds peer-requirements.txt")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--only", default="", help="time only the work whose label holds this text")
    parser.add_argument("--chart", help="where to save a chart of the headline and pics parts")
    options = parser.parse_args()

    bartorch.show_config()
    rows = {}
    with contextlib.closing(Bart(options.peer)) as bart:
        for part in options.parts:
            title, measure = PARTS[part]
            rows[part] = print_table(title, measure(bart, lambda work: options.only in work.label))
    if options.chart:
        draw_chart(rows.get("headline", []) + rows.get("pics", []), options.chart)


if __name__ == "__main__":
    main()
