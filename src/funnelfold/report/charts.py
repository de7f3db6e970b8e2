"""Kinds of chart, from plain tables. Draw them inside `page.Picture.of`, which sets their style."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from pandas import DataFrame, Series

from funnelfold.formats.tables import printable
from funnelfold.report.contact_map import HIT, MISS

BETTER, WORSE, NEUTRAL, INK = HIT, MISS, "#a4a9ae", "#1d232a"
WIDTH, ROW = 10.4, 0.2  # inches
LONGEST_LABEL = 24
BINS, FEWEST_BINS = 36, 12
TAILS = 0.02, 0.995  # quantiles; what lies beyond is gathered into the end bins. Rare gains matter most
REACHES = 2, 4, 8, 16  # half-widths of a panel of margins: the least that shows every gain
MOST_NUMBERED = 16  # rows of a heat map whose cells show their values
MOST_SLANTED = 24  # columns of one whose names have room at a slant
_DIVERGING = LinearSegmentedColormap.from_list("", [WORSE, "#f7f7f7", BETTER]).with_extremes(bad="0.85")
_MARKS = ("o", BETTER, 34), ("D", WORSE, 16), ("s", NEUTRAL, 40), ("|", INK, 70), ("x", "#00896b", 22)


def label(name: object, longest: int | None = LONGEST_LABEL) -> str:
    """A long name loses its middle, since names tend to differ at their ends."""
    text = printable(str(name))
    if longest is None or len(text) <= longest:
        return text
    return f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"


def row_panels(
    names: Iterable[object], titles: Sequence[str], row: float = ROW, longest: int | None = LONGEST_LABEL
) -> tuple[Figure, list[Axes]]:
    """Panels side by side with a row for each name, the first at the top."""
    labels = [label(name, longest) for name in names]
    figure = Figure((WIDTH, 1.25 + row * len(labels)))
    panels = list(figure.subplots(1, len(titles), squeeze=False)[0])
    for axes, title in zip(panels, titles, strict=True):
        axes.set(title=title, ylim=(len(labels) - 0.4, -0.7), yticks=[])
        axes.spines.left.set_visible(False)
    panels[0].set_yticks(range(len(labels)), labels)
    panels[0].tick_params(axis="y", length=0)
    return figure, panels


def guides(axes: Axes, count: int) -> None:
    axes.hlines(range(count), 0, 1, "0.92", lw=0.6, transform=axes.get_yaxis_transform(), zorder=0)


def keys(figure: Figure, handles: Sequence[Line2D] | None = None) -> None:
    found = handles or figure.axes[0].get_legend_handles_labels()[0]
    figure.legend(handles=found, loc="outside upper center", ncols=len(found))


def _key(text: str, colour: str, marker: str = "o") -> Line2D:
    return Line2D([], [], color=colour, marker=marker, linestyle="", label=text)


def _bins(values: int) -> int:
    return int(np.clip(2.5 * values**0.5, FEWEST_BINS, BINS))


def distributions(rows: Mapping[str, DataFrame], titles: Mapping[str, str], axis: str, row: float) -> Figure:
    """A histogram of changes for each row and each column in `titles`, with the percentages down and up."""
    figure, panels = row_panels(rows, list(titles.values()), row)
    for axes, column in zip(panels, titles, strict=True):
        samples = [each[column].dropna().to_numpy() for each in rows.values()]
        low, high = np.quantile(np.concatenate([[0], *samples]), TAILS)
        step = (max(high, 0) - min(low, 0) or 1) / _bins(max(map(len, samples)))
        edges = step * np.arange(min(np.floor(low / step), -1), max(np.ceil(high / step), 1) + 1)
        margin, bars, colours = 0.34 * (edges[-1] - edges[0]), [], []
        for place, values in enumerate(samples):
            if not len(values):
                continue
            counts = np.histogram(values[values != 0].clip(edges[0], edges[-1]), edges)[0]
            base = place + 0.4
            for k in np.flatnonzero(counts):
                top = base - 0.85 * counts[k] / counts.max()
                bars.append([(edges[k], base), (edges[k], top), (edges[k + 1], top), (edges[k + 1], base)])
                colours.append(BETTER if edges[k + 1] > 0 else WORSE)
            for x, side, colour, share in (
                (edges[0] - margin / 10, "right", WORSE, np.mean(values < 0)),
                (edges[-1] + margin / 10, "left", BETTER, np.mean(values > 0)),
            ):
                axes.text(
                    x, place, f"{share:.0%}", color=colour, ha=side, va="center", size=8, in_layout=False
                )
        axes.add_collection(PolyCollection(bars, facecolors=colours, linewidths=0))
        axes.hlines(np.arange(len(samples)) + 0.4, edges[0], edges[-1], "0.8", lw=0.5)
        axes.axvline(0, color=INK, lw=0.6)
        ticks = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(edges[0], edges[-1])
        ticks = [x for x in ticks if edges[0] <= x <= edges[-1]]
        axes.set_xticks(ticks, [f"{x + 0:g}".replace("-", "−") for x in np.round(ticks, 9)])
        axes.set_xlim(edges[0] - margin, edges[-1] + margin)
    panels[0].tick_params(axis="y", pad=10)
    figure.set_layout_engine("constrained", wspace=0.08)
    figure.supxlabel(axis, size=9)
    return figure


def verdicts(values: DataFrame, found: DataFrame, sizes: Series, axis: str) -> Figure:
    """A panel for each column of margins, coloured by the verdicts `found`. Areas follow `sizes`."""
    figure, panels = row_panels(values.index, list(values))
    areas, places = 60 * sizes.to_numpy() / sizes.max(), np.arange(len(values))
    for axes, column in zip(panels, values, strict=True):
        x, words = values[column].to_numpy(), found[column].to_numpy()
        reach = next((each for each in REACHES if not (x > each).any()), REACHES[-1])
        colours = np.select([words == "better", words == "worse"], [BETTER, WORSE], NEUTRAL)
        for kept, marker in ((abs(x) <= reach, "o"), (x < -reach, "<"), (x > reach, ">")):
            at = x[kept].clip(-reach, reach)
            size = areas[kept].clip(8) if marker == "o" else 40
            axes.scatter(at, places[kept], size, colours[kept].tolist(), marker=marker, linewidths=0)
        guides(axes, len(values))
        axes.axvline(0, color=INK, lw=0.6, zorder=0)
        axes.set(xlim=(-1.12 * reach, 1.12 * reach), xticks=np.linspace(-reach, reach, 5))
    shown = [_key("Significantly better", BETTER), _key("Significantly worse", WORSE)]
    keys(figure, [*shown, _key("Indistinguishable", NEUTRAL), _key("Off the scale", INK, "<")])
    figure.supxlabel(axis, size=9)
    return figure


def marks(panels: Mapping[str, DataFrame], axis: str, zero: bool = False) -> Figure:
    """A panel for each table, all with the same rows, and a kind of mark for each of up to five columns."""
    first = next(iter(panels.values()))
    figure, drawn = row_panels(first.index, list(panels))
    for axes, table in zip(drawn, panels.values(), strict=True):
        for order, (column, (marker, colour, size)) in enumerate(zip(table, _MARKS, strict=False)):
            values = table[column].reindex(first.index).astype(float)
            axes.scatter(
                values,
                range(len(first)),
                size,
                colour,
                marker=marker,
                label=column,
                zorder=1 if colour == NEUTRAL else 2 + order,
            )
        guides(axes, len(first))
        axes.set_xlabel(axis)
        if zero:
            axes.axvline(0, color=INK, lw=0.6, zorder=0)
    if len(first.columns) > 1:
        keys(figure)
    return figure


def rank_ranges(panels: Mapping[str, DataFrame], spread: str, longest: int | None = LONGEST_LABEL) -> Figure:
    """From `rank`, `rank_low` and `rank_high` by name. Each panel has its own order."""
    panels = {title: table for title, table in panels.items() if len(table)}
    tallest = max(panels.values(), key=len)
    figure, drawn = row_panels(tallest.index, list(panels))
    for axes, table in zip(drawn, panels.values(), strict=True):
        places = range(len(table))
        axes.set_yticks(places, [label(name, longest) for name in table.index])
        axes.tick_params(axis="y", length=0)
        axes.hlines(places, table.rank_low - 0.2, table.rank_high + 0.2, "#a9c8e4", lw=6, label=spread)
        axes.scatter(table["rank"], places, 20, BETTER, zorder=3, label="Rank")
        last = max(table.rank_high.max(), table["rank"].max())
        axes.set(xlabel="Rank", xlim=(0.5 - last / 100, 0.5 + 1.01 * last))
        ticks = MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1).tick_values(1, last + 0.5)
        axes.set_xticks([1, *(tick for tick in ticks if 1 < tick <= last)])
        axes.grid(axis="x")
        guides(axes, len(table))
    keys(figure)
    return figure


def cells(axes: Axes, values: DataFrame, limits: tuple[float, float], longest: int | None) -> AxesImage:
    """Blue is high and vermilion low; grey has no value."""
    image = axes.imshow(
        values.to_numpy(float), _DIVERGING, vmin=limits[0], vmax=limits[1], interpolation="nearest"
    )
    rows, columns = ([label(name, longest) for name in names] for names in values.axes)
    is_dense = len(columns) > MOST_SLANTED
    axes.set_yticks(range(len(rows)), rows)
    axes.set_xticks(
        range(len(columns)),
        columns,
        rotation=90 if is_dense else 45,
        ha="right",
        va="center" if is_dense else "top",
        rotation_mode="anchor",
    )
    axes.tick_params(length=0, labelsize=7.5 if is_dense else None)
    axes.spines[:].set_visible(False)
    return image


def heat_map(
    values: DataFrame,
    limits: tuple[float, float],
    meaning: str,
    across: str = "",
    longest: int | None = LONGEST_LABEL,
) -> Figure:
    side = float(np.clip(2.4 + 0.42 * len(values), 4, 8.2 if len(values) <= MOST_SLANTED else 9.4))
    figure = Figure((side + 1.3, side))
    axes, (low, high) = figure.add_subplot(xlabel=across), limits
    image = cells(axes, values, limits, longest)
    figure.colorbar(image, label=meaning, shrink=0.7)
    for (i, j), value in np.ndenumerate(values.to_numpy(float)):
        if len(values) <= MOST_NUMBERED and not np.isnan(value):
            colour = "white" if abs(2 * value - low - high) > 0.7 * (high - low) else INK
            text = f"{value:z.2f}".replace("-", "−")
            axes.text(j, i, text, ha="center", va="center", size=8, color=colour, in_layout=False)
    return figure


def plane(across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure((7.6, 4.8))
    return figure, figure.add_subplot(xlabel=across, ylabel=up)


def cloud(axes: Axes, x: Series, y: Series, colour: str = BETTER, name: str | None = None) -> None:
    """The more points, the smaller and fainter."""
    faintness = float(np.clip(60 / max(len(x), 1), 0.05, 1)) ** 0.4
    axes.scatter(x, y, 6 + 22 * faintness**2, colour, alpha=0.9 * faintness, linewidths=0, label=name)


def name_points(figure: Figure, axes: Axes, x: Series, y: Series) -> None:
    """By their index, where there is room, the earlier ones first. Call it last."""
    axes.margins(0.08)
    axes.autoscale_view()
    points = axes.transLimits.transform(np.column_stack([x, y])) * figure.get_size_inches() * 72 * (0.9, 0.8)
    taken = [(px - 3, py - 3, px + 3, py + 3) for px, py in points]  # in points, roughly
    for name, at, (px, py) in zip(map(label, x.index), zip(x, y, strict=True), points, strict=True):
        width, height = 5.0 * len(name), 8
        for dx, dy in ((4, -4), (-4 - width, -4), (-width / 2, 4), (-width / 2, -12), (3, 3), (3, -11)):
            box = px + dx, py + dy, px + dx + width, py + dy + height
            if not any(box[0] < c and a < box[2] and box[1] < d and b < box[3] for a, b, c, d in taken):
                axes.annotate(
                    name,
                    at,
                    (dx + width / 2, dy),
                    textcoords="offset points",
                    ha="center",
                    va="bottom",
                    size=7.5,
                )
                taken.append(box)
                break


def joint(x: Series, y: Series, across: str, up: str) -> Figure:
    """A cloud with the histogram of either axis, and the cumulative share of the first."""
    figure = Figure((8, 5.8))
    grid = figure.add_gridspec(2, 2, width_ratios=(5, 1), height_ratios=(1, 4))
    axes = figure.add_subplot(grid[1, 0], xlabel=across, ylabel=up)
    top, side = figure.add_subplot(grid[0, 0], sharex=axes), figure.add_subplot(grid[1, 1], sharey=axes)
    cloud(axes, x, y)
    counts, edges = np.histogram(x, _bins(len(x)))
    top.stairs(100 * counts / counts.max(), edges, fill=True, color=NEUTRAL)
    top.step(np.sort(x), 100 * np.arange(1, len(x) + 1) / len(x), color=INK, lw=1, where="post")
    top.set(ylabel="Cumulative %", yticks=[0, 50, 100])
    side.stairs(*np.histogram(y, _bins(len(y))), fill=True, color=NEUTRAL, orientation="horizontal")
    side.set_xticks([])
    side.spines.bottom.set_visible(False)
    for each in (axes, side):
        each.axhline(0, color=INK, lw=0.6)
    top.tick_params(labelbottom=False)
    side.tick_params(labelleft=False)
    return figure
