"""The picture of a contact map: the prediction above the diagonal, and the truth, if known, below it."""

import io
import math
from dataclasses import dataclass

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from funnelfold.formats.tables import printable
from funnelfold.protein.restraints import CONTACT_UPPER
from funnelfold.report.pooling import pooled

INCHES, DOTS_PER_INCH = (8.6, 8.0), 150
MAP_POINTS = 470  # about the side of the map
MOST_CELLS = 350  # along a side; beyond it a cell shows the strongest of several pairs, so that none vanishes
SMALLEST_MARK, LARGEST_MARK = 2.2, 11.0  # points
GAMMA = 0.7  # darkens low probabilities, which are all that a hard target has
LONGEST_TITLE = 60
# Blue and vermilion stay apart for colour-blind readers.
HIT, MISS, TRUE, UNKNOWN = "#0060b0", "#e04b00", "#b4b4b4", "#f7f1e1"


@dataclass(frozen=True, eq=False)
class Truth:
    distances: NDArray[np.floating]  # (L, L) in the reference, NaN where it has no residue
    top: NDArray[np.integer]  # (K, 2) with i < j: the predicted pairs to mark as right or wrong


def contact_map_png(
    name: str, scores: NDArray[np.floating], first_residue: int = 1, truth: Truth | None = None
) -> bytes:
    """`scores` is a symmetric (L, L) map of probabilities, or of anything that rises with them, or NaN."""
    picture = io.BytesIO()
    with style.context("default"):  # whatever the user's matplotlibrc says
        contact_map(name, scores, first_residue, truth).savefig(picture, format="png")
    return picture.getvalue()


def contact_map(name: str, scores: NDArray[np.floating], first_residue: int, truth: Truth | None) -> Figure:
    figure = Figure(
        INCHES, DOTS_PER_INCH, layout=ConstrainedLayoutEngine(h_pad=0.1, w_pad=0.1, compress=True)
    )
    axes, length = figure.add_subplot(), len(scores)
    step = math.ceil(length / MOST_CELLS)
    cells = pooled(scores, step)
    start = first_residue - 0.5
    edge, end = start + step * len(cells), start + length
    below = np.tri(len(cells), k=-1, dtype=bool)
    low, high = float(np.fmin.reduce(cells, None, initial=0)), float(np.fmax.reduce(cells, None, initial=0))
    is_probability = low >= 0 and high <= 1
    image = axes.imshow(
        np.where(below, np.nan, cells) if truth else cells,
        "Greys",
        PowerNorm(GAMMA, 0, 1) if is_probability else PowerNorm(1, low, high),
        extent=(start, edge, edge, start),
        interpolation="nearest",
    )
    label = "Predicted probability of contact" if is_probability else "Predicted score"
    figure.colorbar(image, label=label + (" (above the diagonal)" if truth else ""), shrink=0.6, aspect=30)
    if truth:
        unknown = pooled(truth.distances, step)
        shades = np.where(
            pooled(truth.distances < CONTACT_UPPER, step), 1, np.where(np.isnan(unknown), 0, np.nan)
        )
        axes.imshow(
            np.where(below, shades, np.nan),
            ListedColormap([UNKNOWN, TRUE]),
            vmin=0,
            vmax=1,
            extent=(start, edge, edge, start),
            interpolation="nearest",
        )
        _mark(figure, axes, truth, first_residue)
    axes.plot([start, end], [start, end], color="0.4", linewidth=0.6)
    axes.set(xlim=(start, end), ylim=(end, start), xlabel="Residue", ylabel="Residue")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(10, steps=[1, 2, 5, 10], integer=True))
        axis.set_major_formatter("{x:.0f}")
    axes.grid(color="0.5", alpha=0.15, linewidth=0.5)
    axes.set_title(printable(name)[:LONGEST_TITLE], parse_math=False)
    return figure


def _mark(figure: Figure, axes: Axes, truth: Truth, first_residue: int) -> None:
    """The top pairs, and the legend of the lower triangle."""
    size = np.clip(0.8 * MAP_POINTS / len(truth.distances), SMALLEST_MARK, LARGEST_MARK)
    is_right = truth.distances[truth.top[:, 0], truth.top[:, 1]] < CONTACT_UPPER
    keys: list[Patch | Line2D] = [Patch(color=TRUE, label="Contact in the reference")]
    for pairs, shape, colour, word, stroke in (
        (truth.top[is_right], "o", HIT, "right", 0),
        (truth.top[~is_right], "x", MISS, "wrong", size / 4),
    ):
        label = f"{len(pairs)} {word}"
        axes.plot(*(pairs + first_residue).T, shape, color=colour, ms=size, mew=stroke, label=label)
        keys.append(Line2D([], [], color=colour, marker=shape, linestyle="", mew=1.5, label=label))
    if np.isnan(truth.distances.diagonal()).any():
        keys.append(Patch(facecolor=UNKNOWN, edgecolor="0.7", label="Not in the reference"))
    title = f"Below the diagonal: the top {len(truth.top)} medium- and long-range pairs against the reference"
    figure.legend(handles=keys, title=title, loc="outside lower center", ncols=len(keys), frameon=False)
