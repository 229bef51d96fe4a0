"""Recall against queries a second."""

import math
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure


class Point(NamedTuple):
    recall: float
    rate: float


def frontier(points: Iterable[Point]) -> list[Point]:
    """The points that no other beats on both counts, in order of recall."""
    best: list[Point] = []
    for point in sorted(points, reverse=True):
        if not best or point.rate > best[-1].rate:
            best.append(point)
    return best[::-1]


def rate_at(recall: float, points: Iterable[Point]) -> float:
    """Interpolates the logarithm of the rate. 0 if no point reaches the recall."""
    best = frontier(points)
    if best[0].recall >= recall:
        return best[0].rate
    for low, high in pairwise(best):
        if high.recall >= recall:
            share = (recall - low.recall) / (high.recall - low.recall)
            return low.rate * math.pow(high.rate / low.rate, share)
    return 0


def plot(panels: dict[str, dict[str, list[Point]]], path: Path) -> None:
    """A panel for each table, in two rows, and a line in each for each program."""
    columns = (len(panels) + 1) // 2
    figure = Figure(figsize=(4 * columns, 6.6), layout="constrained")
    grid = figure.subplots(2, columns, squeeze=False)
    for axes, (title, lines) in zip(grid.T.flat, panels.items(), strict=False):
        for name, points in lines.items():
            ours = name == "kgserve"
            shown = frontier(points)
            recalls, rates = [p.recall for p in shown], [p.rate for p in shown]
            axes.plot(recalls, rates, ".-", label=name, linewidth=2.5 if ours else 1.2)
        axes.axvline(0.95, color="grey", linewidth=0.6)
        axes.set(title=title, xlim=(0.8, 1), yscale="log", xlabel="recall@10")
        axes.grid(alpha=0.25, which="both", axis="y")
    for axes in grid[:, 0]:
        axes.set_ylabel("queries a second")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    figure.savefig(path, dpi=90)
