"""The frame of every HTML report: one file that needs no network and runs no script."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import style
from matplotlib.figure import Figure

from funnelfold import __version__

DOTS_PER_INCH, SHOWN_PER_INCH = 130, 96
# Matplotlib's defaults, whatever the user's matplotlibrc says. A $ in a name is no formula.
STYLE = [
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


Block = str | Picture | Table  # text is a paragraph


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def render(title: str, lead: str, sections: Iterable[Section], credit: str = "") -> str:
    """All text is escaped. A section without blocks is left out."""
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    shown = [section for section in sections if section.blocks]
    return environment.get_template("page.html").render(
        title=title, lead=lead, sections=shown, credit=credit, version=__version__
    )
