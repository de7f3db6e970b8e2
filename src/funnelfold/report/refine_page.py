"""The report of one refinement."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from funnelfold.protein.bounds import Bounds
from funnelfold.protein.domains import runs
from funnelfold.protein.structure import Structure
from funnelfold.refinement.focus import in_focus, parse_focus
from funnelfold.refinement.pipeline import Refinement
from funnelfold.report.citations import citation_section
from funnelfold.report.page import Block, Plots, Section
from funnelfold.report.run_maps import contact_map
from funnelfold.report.run_page import (
    BANDS,
    INK,
    Data,
    Verdict,
    banded,
    lane,
    numbers,
    plddt_track,
    residue_names,
    restraint_section,
    run_page,
    run_section,
    secondary_lane,
    selection,
    table,
)

NOTABLE_GAIN = 1.0  # GDT-HA
FAR = 1.0  # Å
MOVES = (
    (2, "#b2182b", "Over 2 Å"),
    (1, "#ef8a62", "1 to 2"),
    (0.5, "#f6d7a8", "0.5 to 1"),
    (0, "#4a90c2", "Under 0.5"),
)
COLUMNS = {
    "recipe": "Recipe",
    "gdt_ha": "Estimated GDT-HA",
    "plddt": "pLDDT",
    "moved": "Moved, Å",
    "energy": "Energy",
    "satisfied": "Restraints met",
}
ESTIMATES = {
    "plddt": "The confidence in each residue. The grey lines are the other models.",
    "errors": "The estimated distance of each CA atom from the truth, before and after. Lower is better.",
}
CONTACTS = "Contacts within 8 Å. The start's are above the diagonal, and the first model's below it."


def _verdict(summary: Mapping[str, Any]) -> Verdict:
    first, before = summary["models"][0], summary["start"]["gdt_ha"]
    figures = {"median move": f"{first['moved']:.1f} Å", "residues": f"{len(summary['sequence']):,}"}
    if before is None:
        return Verdict("Relaxed", "plain", "The reference protocol makes no estimate of accuracy.", figures)
    figures = {
        "GDT-HA, estimated": f"{before:.0f} → {first['gdt_ha']:.0f}",
        "pLDDT": f"{first['plddt']:.0f}",
    } | figures
    gain, caution = first["gdt_ha"] - before, " This is our own estimate, made without the true structure."
    if summary["options"]["focus"] and gain < NOTABLE_GAIN:
        caution += " It may not see what you know to be wrong in the focus."
    if gain >= NOTABLE_GAIN:
        return Verdict("Gain expected", "good", "Model 1 should be closer to the truth." + caution, figures)
    if gain > -NOTABLE_GAIN:
        return Verdict(
            "Little change", "plain", "Model 1 seems about as good as the start." + caution, figures
        )
    return Verdict("Loss expected", "poor", "Model 1 seems worse than the start." + caution, figures)


def _data(refinement: Refinement, start: Structure, moves: Sequence[np.ndarray], focus: str | None) -> Data:
    marked = runs(in_focus(parse_focus(focus, start.labels), len(start)))
    lanes = [
        secondary_lane(refinement.models[0].structure),
        lane("Focus", [(x, "#8c6bb1", "focus") for x in marked]),
    ]
    moved = {"name": "moved", "colour": INK, "models": [numbers(each, 2) for each in moves]}
    plots = {"track": {"kind": "track", "axis": "Moved, Å", "lines": [moved], "lanes": lanes}}
    colourings = [banded("Movement", MOVES, moves)]
    if refinement.start:
        estimates = [model.estimate for model in refinement.models if model.estimate]
        colourings.insert(0, banded("pLDDT", BANDS, [each.plddt for each in estimates]))
        plots["plddt"] = plddt_track([each.plddt for each in estimates])
        lines = [
            {"name": "start", "colour": "#8a939d", "models": [numbers(refinement.start.errors, 2)]},
            {"name": "refined", "colour": "#0060b0", "models": [numbers(x.errors, 2) for x in estimates]},
        ]
        plots["errors"] = {"kind": "track", "axis": "Estimated error, Å", "lines": lines, "lanes": []}
    return {"colourings": colourings, "plots": plots}


def _changes(start: Structure, moves: np.ndarray) -> list[Block]:
    names, spans = residue_names(start), runs(moves > FAR)
    if not spans:
        return [f"No CA atom of the first model moved more than {FAR:g} Å."]
    rows = [
        {"From": names[x.start], "To": names[x.stop - 1], "Furthest, Å": round(float(moves[x].max()), 1)}
        for x in spans
    ]
    return [table(f"Stretches of model 1 that moved over {FAR:g} Å", rows, [selection([x]) for x in spans])]


def refine_page(
    refinement: Refinement,
    start: Structure,
    bounds: Bounds | None,
    summary: Mapping[str, Any],
    shown: Sequence[Data],
    beside: Sequence[str],
) -> str:
    """`shown` holds the file of each model for the viewer, and lastly that of the start."""
    strategy, first = summary["options"]["strategy"], refinement.models[0].structure
    moves = [np.linalg.norm(model.structure.ca - start.ca, axis=1) for model in refinement.models]
    rows = [
        {"Model": rank} | {title: row[name] for name, title in COLUMNS.items() if row.get(name) is not None}
        for rank, row in enumerate(summary["models"], 1)
    ]
    used = {"reference": (), "dynamics": ("language model", "dynamics")}.get(
        strategy, ("language model", "library")
    )
    estimates: list[Block] = [Plots(ESTIMATES)] if refinement.start else []
    sections = [
        Section("Models", [*estimates, table("The models", rows)]),
        Section("What moved", [*_changes(start, moves[0]), Plots({"contacts": CONTACTS})]),
        restraint_section(bounds, first),
        run_section(summary),
        citation_section("refinement", *used),
    ]
    data = _data(refinement, start, moves, summary["options"]["focus"])
    data["models"], data["start"] = shown[:-1], shown[-1]
    data["plots"]["contacts"] = contact_map(first, start, bounds)
    chain = f"Chain {summary['chain']}" if summary["chain"] else "The chain"
    lead = f"{chain}, refined by the strategy “{strategy}”"
    return run_page(summary["name"], lead, _verdict(summary), sections, first, data, beside)
