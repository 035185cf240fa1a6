"""What the benchmarks share: taking turns, and giving results as text, JSON and a plot.

Results are panels, each a title and some labelled figures: `{"steps a second": {"Hawkins": 1820, ...}}`.
"""

import argparse
import json
import statistics
import sys
import time
from typing import NamedTuple


class Target(NamedTuple):
    claim: str
    figure: float
    is_met: bool


def at_least(name, figure, least):
    return Target(f"{name} (at least {least:,.3g})", figure, figure >= least)


def at_most(name, figure, most):
    return Target(f"{name} (at most {most:,.4g})", figure, figure <= most)


def parser(description):
    made = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    made.add_argument("--json", action="store_true")
    made.add_argument("--plot", metavar="FILE")
    return made


def milliseconds(function, *arguments, **options):
    began = time.perf_counter()
    function(*arguments, **options)
    return (time.perf_counter() - began) * 1000


def in_turns(measure, contenders, rounds):
    """Each one's median. The order alternates, so that a drifting machine favours none. One turn warms up."""
    figures = {name: [] for name in contenders}
    for turn in range(rounds + 1):
        for name in list(contenders)[:: -1 if turn % 2 else 1]:
            figures[name].append(measure(contenders[name]))
    return {name: statistics.median(each[1:]) for name, each in figures.items()}


def finish(options, panels, targets):
    """Report, and exit with 1 if a target was missed."""
    targets = list(targets)
    if options.json:
        print(json.dumps({"results": panels, "targets": targets}, indent=2))
    else:
        for title, figures in panels.items():
            print(title, *(f"  {name:<32}{_short(each):>10}" for name, each in figures.items()), sep="\n")
        for claim, figure, is_met in targets:
            print(f"{'met   ' if is_met else 'MISSED'} {claim}: {_short(figure)}")
    if options.plot:
        _plot(panels, options.plot)
    sys.exit(not all(target.is_met for target in targets))


def _short(figure):
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"


def _plot(panels, path):
    from matplotlib.figure import Figure

    shown = list(panels.items())
    heights = [max(len(figures) for _, figures in shown[at : at + 2]) + 1 for at in range(0, len(shown), 2)]
    figure = Figure(figsize=(9, 0.27 * sum(heights) + 0.2 * len(heights)), layout="constrained")
    grid = figure.add_gridspec(len(heights), 2, height_ratios=heights)
    for place, (title, figures) in enumerate(shown):
        axes = figure.add_subplot(grid[divmod(place, 2)])
        is_contest = any("Hawkins" in name for name in figures)
        colours = ["#a6a6a6" if is_contest and "Hawkins" not in name else "#b5372f" for name in figures]
        bars = axes.barh(list(figures), list(figures.values()), color=colours)
        axes.bar_label(bars, list(map(_short, figures.values())), padding=3, fontsize=9)
        axes.set_title(title, loc="left", fontsize=9.5)
        axes.set(xticks=[], xlim=(0, 1.2 * max(figures.values()) or 1))
        axes.tick_params(length=0, labelsize=9)
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=100)
