"""The frame of every HTML report: one file that needs no network."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from funnelfold import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DOTS_PER_INCH, SHOWN_PER_INCH = 130, 96
# Matplotlib's defaults, whatever the user's matplotlibrc says. A $ in a name is no formula.
STYLE: list[Any] = [
    "default",
    {"font.size": 9, "axes.titlesize": 10, "text.parse_math": False, "legend.frameon": False},
    {"axes.spines.top": False, "axes.spines.right": False, "axes.axisbelow": True},
    {"figure.dpi": DOTS_PER_INCH, "figure.constrained_layout.use": True, "grid.color": "0.92"},
]


@dataclass(frozen=True)
class Picture:
    png: str  # in base 64
    width: int  # CSS pixels
    caption: str  # its first sentence names the picture for those who cannot see it

    @classmethod
    def of(cls, draw: Callable[[], Figure], caption: str) -> Picture:
        from matplotlib import style

        image = io.BytesIO()
        with style.context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables show such names in full
            figure = draw()
            figure.savefig(image, format="png", pil_kwargs={"compress_level": 3})
        width = round(figure.get_figwidth() * SHOWN_PER_INCH)
        return cls(base64.b64encode(image.getvalue()).decode(), width, caption)


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[tuple[str, bool]]  # each one's name, and whether it holds numbers
    rows: Sequence[Sequence[str]]
    rest: str = ""  # where to find what is not shown
    is_open: bool = False
    selects: Sequence[str] = ()  # for each row, the residue indices that a click selects, as `0-55,80-99`


@dataclass(frozen=True)
class Plots:
    """Side by side, and drawn by the page's script."""

    captions: dict[str, str]  # by the plot's name in the page's data


Block = str | Picture | Table | Plots  # text is a paragraph


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@cache
def environment() -> Environment:
    return Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )


def render(
    title: str, lead: str, sections: Iterable[Section], credit: str = "", frame: str = "page", **more: Any
) -> str:
    """All text is escaped. A section without blocks is left out. Another `frame` may need `more`."""
    shown = [section for section in sections if section.blocks]
    template = environment().get_template(f"{frame}.html")
    return template.render(title=title, lead=lead, sections=shown, credit=credit, version=__version__, **more)
