"""What the reports of `predict` and `refine` share: a verdict, Mol*, and plots that are linked to it.

Python gives the numbers, and the scripts in `templates/` draw them at the reader's width.
"""

import base64
import gzip
import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from funnelfold.protein.bounds import Bounds, Kind
from funnelfold.protein.domains import runs
from funnelfold.protein.secondary_structure import assign_dssp
from funnelfold.protein.structure import Structure
from funnelfold.report.page import Section, Table, render

SCRIPTS = "drawing.js", "plots.js", "viewer.js", "run.js"
MOST_ROWS = 300
# Where each third party's module starts in the pinned bundle of Mol*. Two of them are a quarter of its size,
# and serve only its own panels: a video encoder, and React's renderer.
MODULE_START = re.compile(rb"(var [\w$]+=eu\()")
UNUSED_MODULES = b".H264MP4Encoder;", b"reactjs.org/docs/error-decoder"
# AlphaFold's bands, which users know from every viewer: the lowest pLDDT, the colour and the name.
BANDS = (
    (90, "#0053d6", "Over 90"),
    (70, "#65cbf3", "70 to 90"),
    (50, "#ffdb13", "50 to 70"),
    (0, "#ff7d45", "Under 50"),
)
PALETTE = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c6bb1"  # for the colour-blind
INK, GREY = "#1d232a", "#b4bac1"
MEANINGS = {
    "_pae.json": "Predicted aligned error",
    "_confidence.tsv": "Each residue's confidence",
    "_templates.tsv": "Templates and alignments",
    "_satisfied.tsv": "Your restraints",
    "_found.a3m": "The alignment",
    "_decoys.pdb": "The decoys",
    "_decoys.tsv": "The decoys' table",
    "_start.pdb": "The start",
    "_start.cif": "The start",
    ".rr": "Contacts, for CASP",
    ".ts": "All models, for CASP",
    ".cxc": "ChimeraX script",
    ".pml": "PyMOL script",
    "summary.json": "Options and versions",
}

Data = dict[str, Any]


@dataclass(frozen=True)
class Verdict:
    word: str
    tone: Literal["good", "fair", "poor", "plain"]
    meaning: str
    figures: dict[str, str]


def _packed(content: bytes, level: int) -> str:
    return base64.b64encode(gzip.compress(content, level, mtime=0)).decode()


def _lightened(bundle: bytes) -> bytes:
    *parts, own = MODULE_START.split(bundle)
    return b"".join(b"()=>{});" if any(x in part for x in UNUSED_MODULES) else part for part in parts) + own


@cache
def _scripts() -> dict[str, str]:
    """Packed once for a whole batch. The page's policy admits our script by its digest."""
    own = "".join((files(__package__) / "templates" / name).read_text("utf-8") for name in SCRIPTS)
    molstar = files("molstar_cli") / "static" / "molstar"
    return {
        "script": own,
        "digest": base64.b64encode(hashlib.sha256(own.encode()).digest()).decode(),
        "molstar": _packed(_lightened((molstar / "molstar.js").read_bytes()), 5),
        "licence": (molstar / "LICENSE.molstar").read_text("utf-8"),
    }


def numbers(values: NDArray, decimals: int = 1) -> list[float]:
    return np.asarray(values, float).round(decimals).tolist()


def residue_names(structure: Structure) -> list[str]:
    labels = structure.labels
    return [f"{x}{code.strip()}" for x, code in zip(labels.numbers, labels.insertion_codes, strict=True)]


def selection(spans: Iterable[slice]) -> str:
    return ",".join(f"{span.start}-{span.stop - 1}" for span in spans)


def lane(name: str, spans: Iterable[tuple[slice, str, str]]) -> Data:
    """A row of stretches under the plot of residues, each with a colour and a text."""
    return {"name": name, "spans": [(int(x.start), int(x.stop) - 1, *rest) for x, *rest in spans]}


def secondary_lane(structure: Structure) -> Data:
    states = np.array(list(assign_dssp(structure)))
    kinds = (["H", "G", "I"], "#c9668f", "helix"), (["E"], "#3d9970", "strand")
    spans = [(x, colour, text) for letters, colour, text in kinds for x in runs(np.isin(states, letters))]
    return lane("Fold", spans)


def plddt_track(models: Sequence[NDArray], lanes: Sequence[Data] = ()) -> Data:
    line = {"name": "pLDDT", "colour": INK, "models": list(map(numbers, models))}
    return {"kind": "track", "axis": "pLDDT", "top": 100, "banded": True, "lines": [line], "lanes": lanes}


def colouring(name: str, keys: Sequence[tuple[str, str]], models: Sequence[NDArray]) -> Data:
    """`keys` are colours with their meanings, and each model has the index of one for each residue."""
    return {"name": name, "keys": keys, "models": [each.tolist() for each in models]}


def banded(name: str, bands: Sequence[tuple[float, str, str]], models: Sequence[NDArray]) -> Data:
    lowest = [band[0] for band in bands[:-1]]
    return colouring(name, [band[1:] for band in bands], [np.digitize(each, lowest) for each in models])


def table(title: str, rows: Sequence[Mapping[str, object]], selects: Sequence[str] = ()) -> Table:
    """Numbers come rounded, and None is a dash."""
    columns = [(name, any(isinstance(row[name], int | float) for row in rows)) for name in rows[0]]
    cells = [["–" if cell is None else str(cell) for cell in row.values()] for row in rows[:MOST_ROWS]]
    rest = f"The first {MOST_ROWS} of {len(rows):,} rows." if len(rows) > MOST_ROWS else ""
    return Table(title, columns, cells, rest, len(rows) <= 12, selects[:MOST_ROWS])


def restraint_section(bounds: Bounds | None, model: Structure) -> Section:
    if not bounds:
        return Section("Your restraints", [])
    (distances, met), names = bounds.measure(model), residue_names(model)
    order = np.argsort(met, kind="stable")[:MOST_ROWS].tolist()
    rows = [
        {
            "Residues": " – ".join(model.sequence[i] + names[i] for i in bounds.residues[k]),
            "Kind": Kind(bounds.kinds[k]).name.lower(),
            "Wanted, Å": f"{bounds.lower[k]:.1f} "
            + (f"to {bounds.upper[k]:.1f}" if np.isfinite(bounds.upper[k]) else "or more"),
            "Model 1, Å": round(float(distances[k]), 1),
            "Satisfied": "yes" if met[k] else "no",
        }
        for k in order
    ]
    selects = [selection(slice(i, i + 1) for i in bounds.residues[k]) for k in order]
    title = "Each restraint" if len(bounds) <= MOST_ROWS else f"{MOST_ROWS} of them"
    lead = f"The first model satisfies {met.sum():,} of your {len(bounds):,} restraints."
    return Section("Your restraints", [lead, table(f"{title}, the violated first", rows, selects)])


def run_section(summary: Mapping[str, Any]) -> Section:
    rows = [
        {"Part": part, "Name": name.replace("_", " "), "Value": None if value is None else str(value)}
        for part in ("options", "versions", "seconds")
        for name, value in summary[part].items()
    ]
    return Section("This run", [table("Options, versions and timings", rows)])


def _downloads(names: Sequence[str]) -> Data:
    others = {name: text for end, text in MEANINGS.items() for name in names if name.endswith(end)}
    models: dict[str, list[str]] = {}
    for name in names:
        if name not in others:
            models.setdefault(name.rpartition(".")[0], []).append(name)
    return {"models": list(models.values()), "others": others}


def _view(structure: Structure) -> Data:
    """The chain's box along its principal axes, the longest first."""
    axes = np.linalg.eigh((centred := structure.ca - structure.ca.mean(axis=0)).T @ centred)[1].T[::-1]
    low, high = np.sort(structure.ca @ axes.T, axis=0)[[0, -1]]
    centre, reach = (low + high) / 2 @ axes, (high - low) / 2
    return {"centre": numbers(centre), "axes": numbers(axes, 4), "reach": numbers(reach)}


def run_page(
    title: str,
    lead: str,
    verdict: Verdict,
    sections: Sequence[Section],
    structure: Structure,
    data: Data,
    beside: Sequence[str],
) -> str:
    """`data` is what `templates/run.js` describes. `beside` names the other files of the folder."""
    labels = {"chain": structure.labels.chain, "residues": residue_names(structure)}
    content = data | labels | {"sequence": structure.sequence, "bands": BANDS, "view": _view(structure)}
    return render(
        title,
        lead,
        sections,
        frame="run",
        verdict=verdict,
        data=_packed(json.dumps(content, separators=(",", ":")).encode(), 1),
        downloads=_downloads([*beside, "summary.json"]),
        **_scripts(),
    )
