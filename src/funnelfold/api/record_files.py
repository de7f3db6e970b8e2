"""The files of one predicted record. They are made in memory, since a worker may not see the folder."""

import math
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from funnelfold import __version__
from funnelfold.api import template_table
from funnelfold.api.resumable import json_text
from funnelfold.api.run_report import prediction_report, report_names
from funnelfold.formats.casp import casp_rr_text, casp_ts_text
from funnelfold.formats.confidence import pae_text, residue_confidence_text
from funnelfold.formats.model_cif import modelcif_text
from funnelfold.formats.msa import a3m_text
from funnelfold.formats.pdb import ensemble_text, pdb_text
from funnelfold.formats.restraints import satisfaction_text
from funnelfold.formats.tables import tsv_text
from funnelfold.prediction.modelling import MODELS
from funnelfold.prediction.options import PredictOptions
from funnelfold.prediction.pipeline import Prediction
from funnelfold.protein.msa import Msa
from funnelfold.protein.structure import SequenceRecord, Structure
from funnelfold.protein.superposition import superpose
from funnelfold.selection.confidence import LARGEST_ERROR

SUMMARY = "summary.json"
DEPENDENCIES = "numba", "numpy", "torch"  # those whose version can change a model

Files = dict[str, str]  # contents by name
Origin = dict[str, str | None]  # by option, the digest of the library and of each kind of file


def _stems(name: str) -> list[str]:
    return [f"{name}_rank{rank}" for rank in range(1, MODELS + 1)]


def model_names(name: str) -> list[str]:
    return [f"{stem}.pdb" for stem in _stems(name)]


def possible_names(name: str) -> list[str]:
    """All that a record can have. The summary, which marks the rest as whole, is first."""
    endings = ".rr", ".ts", "_decoys.pdb", "_decoys.tsv", "_rank1_pae.json", "_confidence.tsv"
    others = (name + ending for ending in (*endings, "_satisfied.tsv", "_found.a3m", "_templates.tsv"))
    models = (stem + suffix for stem in _stems(name) for suffix in (".pdb", ".cif"))
    return [SUMMARY, *others, *report_names(name), *models]


def record_files(
    record: SequenceRecord, prediction: Prediction, options: PredictOptions, origin: Origin
) -> Files:
    name, structures = record.name, [model.structure for model in prediction.models]
    files = _confidence_files(name, prediction)
    for rank, (stem, model) in enumerate(zip(_stems(name), prediction.models, strict=True), 1):
        title = f"{name}, model {rank}"
        files[f"{stem}.pdb"] = pdb_text(model.structure, title)
        files[f"{stem}.cif"] = modelcif_text(model.structure, stem, title, model.confidence.ptm)
    files[f"{name}.ts"] = casp_ts_text(name, structures, template_table.casp_parents(prediction))
    if (contacts := prediction.survey.evidence.contacts) is not None:
        files[f"{name}.rr"] = casp_rr_text(name, record.sequence, contacts, structures[0].labels)
    if bounds := prediction.query.bounds:
        files[f"{name}_satisfied.tsv"] = satisfaction_text(bounds, structures)
    if origin["database"] and prediction.query.msa:
        files[f"{name}_found.a3m"] = a3m_text(name, prediction.query.msa)
    if rows := template_table.template_rows(prediction, options.first_residue):
        files[f"{name}_templates.tsv"] = tsv_text(template_table.COLUMNS, rows)
    if options.keep_decoys:
        files |= _decoy_files(name, prediction)
    summary = _summary(record, prediction, options, origin)
    return files | prediction_report(prediction, summary, files) | {SUMMARY: json_text(summary)}


def _confidence_files(name: str, prediction: Prediction) -> Files:
    pae = prediction.models[0].confidence.pae
    assert pae is not None
    residues = [(x.structure, x.confidence.plddt, x.confidence.errors) for x in prediction.models]
    return {
        f"{name}_rank1_pae.json": pae_text(pae, LARGEST_ERROR),
        f"{name}_confidence.tsv": residue_confidence_text(residues),
    }


def _decoy_files(name: str, prediction: Prediction) -> Files:
    ensemble, first = prediction.ensemble, prediction.models[0].structure
    models, rows = [], []
    for number, index in enumerate(ensemble.energies.argsort(kind="stable").tolist(), 1):
        decoy, refined = ensemble.structure(index), ensemble.refined.get(index)
        placed = Structure(
            decoy.sequence, superpose(decoy.ca, first.ca).apply(decoy.coordinates), first.labels
        )
        models.append(placed)
        energies = {
            "coarse_energy": ensemble.decoys[index].energy,
            "energy": refined.energy if refined else math.nan,
        }
        rows.append({"model": number} | {key: round(value, 2) for key, value in energies.items()})
    return {
        f"{name}_decoys.pdb": ensemble_text(models),
        f"{name}_decoys.tsv": tsv_text(list(rows[0]), rows),
    }


def _alignment_summary(msa: Msa) -> dict[str, float]:
    coverage = round(float(msa.coverage.mean()), 3)
    return {
        "rows": len(msa.rows),
        "left_out": msa.left_out,
        "depth": round(msa.depth, 1),
        "coverage": coverage,
    }


def _summary(
    record: SequenceRecord, prediction: Prediction, options: PredictOptions, origin: Origin
) -> dict[str, Any]:
    msa, bounds = prediction.query.msa, prediction.query.bounds
    survey, first = prediction.survey, options.first_residue
    seconds = prediction.seconds | {"total": sum(prediction.seconds.values())}
    return {
        **asdict(record),
        "options": asdict(options),
        "inputs": origin,
        "versions": {"funnelfold": __version__} | {name: version(name) for name in DEPENDENCIES},
        "evidence": {
            "language_model": options.language_model,
            "contacts": survey.evidence.used,
            "alignment": msa and _alignment_summary(msa),
            **prediction.restraints,
            "library": origin["library"],
            "templates": [hit.template.name for hit in survey.used],
        },
        "domains": survey.domains.text(first),
        "regions": [region.text(first) for region in survey.regions],
        "decoys": len(prediction.ensemble.decoys),
        "models": [
            {
                "file": f"{stem}.pdb",
                "plddt": round(float(model.confidence.plddt.mean()), 1),
                "ptm": round(model.confidence.ptm, 3),
                "verdict": model.confidence.verdict,
                "energy": round(float(model.energy), 2),
            }
            | ({"satisfied": int(bounds.measure(model.structure)[1].sum())} if bounds else {})
            for stem, model in zip(_stems(record.name), prediction.models, strict=True)
        ],
        "seconds": {step: round(value, 2) for step, value in seconds.items()},
    }
