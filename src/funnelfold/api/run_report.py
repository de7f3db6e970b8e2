"""The texts of `report.html`, and of the scripts for ChimeraX and PyMOL, to go beside a run's other files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from funnelfold.api.template_table import template_rows
from funnelfold.formats.files import MEGABYTE
from funnelfold.formats.model_cif import modelcif_text
from funnelfold.formats.pdb import pdb_text
from funnelfold.prediction.pipeline import Prediction
from funnelfold.protein.bounds import Bounds
from funnelfold.protein.structure import Structure
from funnelfold.report.predict_page import predict_page
from funnelfold.report.viewer_scripts import Scene

if TYPE_CHECKING:
    from funnelfold.api.starts import Start
    from funnelfold.refinement.pipeline import Refinement

REPORT = "report.html"
LARGEST_SHOWN = 2 * MEGABYTE  # of a refined model's file; beyond it the viewer gets the chain alone


def report_names(name: str) -> list[str]:
    return [REPORT, f"{name}.cxc", f"{name}.pml"]


def _scripts(name: str, scene: Scene) -> dict[str, str]:
    return {f"{name}.cxc": scene.chimerax(), f"{name}.pml": scene.pymol()}


def prediction_report(
    prediction: Prediction, summary: Mapping[str, Any], files: Mapping[str, str]
) -> dict[str, str]:
    """`files` are the record's others, by name."""
    name, models = summary["name"], {row["file"]: files[row["file"]] for row in summary["models"]}
    scripts = _scripts(name, Scene(list(models), pae=f"{name}_rank1_pae.json"))
    templates = template_rows(prediction, summary["options"]["first_residue"])
    return scripts | {REPORT: predict_page(prediction, summary, templates, models, [*files, *scripts])}


def _alone(chain: Structure, stem: str, fits_pdb: bool) -> dict[str, Any]:
    if fits_pdb:
        return {"file": f"{stem}.pdb", "text": pdb_text(chain, stem, "The B column is the input's.")}
    return {"file": f"{stem}.cif", "text": modelcif_text(replace(chain, b_factors=None), stem, stem)}


def refinement_report(
    refinement: Refinement,
    start: Start,
    bounds: Bounds | None,
    summary: Mapping[str, Any],
    written: Sequence[Path],
) -> dict[str, str]:
    """With the start's chain, for the scripts to show."""
    from funnelfold.report.refine_page import refine_page

    fits, paths, shown = start.entry.chain_fits_pdb, {path.name: path for path in written}, []
    models = [row["file"] for row in summary["models"]]
    for name, model in zip(models, refinement.models, strict=True):
        if paths[name].stat().st_size > LARGEST_SHOWN:
            shown.append(_alone(model.structure, paths[name].stem, fits))
        else:
            shown.append({"file": name, "text": paths[name].read_text("utf-8"), "whole": True})
    before: dict[str, Any] = _alone(start.structure, f"{start.name}_start", fits) | {"whole": True}
    scene = Scene(models, bool(refinement.start), summary["chain"], start=before["file"])
    files = {before["file"]: before["text"], **_scripts(start.name, scene)}
    page = refine_page(refinement, start.structure, bounds, summary, [*shown, before], [*paths, *files])
    return files | {REPORT: page}
