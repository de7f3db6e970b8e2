"""The report of one prediction."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from funnelfold.formats.tables import Row
from funnelfold.prediction.pipeline import Prediction
from funnelfold.protein.superposition import superpose
from funnelfold.report.citations import citation_section
from funnelfold.report.page import Block, Plots, Section
from funnelfold.report.run_maps import contact_map, error_map
from funnelfold.report.run_page import (
    BANDS,
    GREY,
    INK,
    PALETTE,
    Data,
    Verdict,
    banded,
    colouring,
    lane,
    plddt_track,
    restraint_section,
    run_page,
    run_section,
    secondary_lane,
    selection,
    table,
)
from funnelfold.search.funnels import find_funnels
from funnelfold.search.hybrid import FUNNELS
from funnelfold.selection.confidence import LARGEST_ERROR
from funnelfold.templates.choice import hits_in

TRUSTED_PLDDT = 70
READINGS: dict[str, Any] = {
    "confident": ("good", "The fold is probably right."),
    "uncertain": ("fair", "Parts are probably right. The colours and the aligned error say which."),
    "unreliable": ("poor", "The models are probably wrong. Do not build on them without other evidence."),
}
SOURCES = {"language-model": "the language model", "epc-map": "EPC-map"}
CAPTIONS = {
    "pae": "The first model's predicted aligned error. Dark blocks on the diagonal are parts that can be "
    "trusted on their own; where the block between two parts is pale, their arrangement is a guess.",
    "contacts": "Contacts. Above the diagonal is the predicted probability that two residues lie within "
    "8 Å, and below it are the first model's contacts. A good model mirrors the prediction.",
    "coarse": "The coarse energy of the search's last decoys, coloured by funnel. Rings are independent "
    "runs. If they and the low decoys gather on the left, the search keeps finding the same fold.",
    "fine": "The all-atom energy, with restraints, of the decoys that were given side chains. Numbers are "
    "the final models, which were relaxed further.",
}


def _maps(prediction: Prediction) -> Data:
    first, predicted = prediction.models[0], prediction.survey.evidence.contacts
    assert first.confidence.pae is not None
    return {
        "pae": error_map(first.confidence.pae, LARGEST_ERROR),
        "contacts": contact_map(first.structure, predicted, prediction.query.bounds),
    }


def _funnels(prediction: Prediction) -> Data:
    ensemble, first = prediction.ensemble, prediction.models[0].structure.ca

    def point(ca: NDArray, energy: float, colour: str, text: str, **more: Any) -> Data:
        place = {"x": round(superpose(ca, first).rmsd, 2), "y": round(float(energy), 1)}
        return place | {"colour": colour, "text": text, **more}

    coarse = [point(x.ca, x.energy, GREY, "Independent run", ring=True) for x in ensemble.independent]
    fine = []
    funnels = find_funnels(ensemble.ca, ensemble.energies, math.ceil(len(ensemble.decoys) / FUNNELS))
    for number, (members, colour) in enumerate(zip(funnels, cycle(PALETTE)), 1):
        for index in members.tolist():
            decoy, text = ensemble.decoys[index], f"Funnel {number}"
            coarse.append(point(decoy.ca, decoy.energy, colour, text))
            if refined := ensemble.refined.get(index):
                fine.append(point(refined.structure.ca, refined.energy, colour, text))
    for k, model in reversed(list(enumerate(prediction.models))):
        fine.append(point(model.structure.ca, model.energy, INK, f"Model {k + 1}", model=k))
    return {
        "coarse": {"kind": "cloud", "axis": "Coarse energy", "points": coarse},
        "fine": {"kind": "cloud", "axis": "All-atom energy", "points": fine},
    }


def _lanes(prediction: Prediction) -> list[Data]:
    survey = prediction.survey
    domains = [
        (span, colour, f"domain {k + 1}")
        for k, colour in zip(range(len(survey.domains)), cycle(PALETTE))
        for span in survey.domains.segments(k)
    ]
    leads = hits_in(survey.templates, "lead")
    return [
        secondary_lane(prediction.models[0].structure),
        lane("Domains", domains if len(survey.domains) > 1 else []),
        lane("Template", [(slice(x.query[0], x.query[-1] + 1), "#6b7785", x.template.name) for x in leads]),
        lane("Likely", [(slice(x.start, x.stop), "#8c6bb1", x.kind) for x in survey.regions]),
    ]


def _data(prediction: Prediction, files: Mapping[str, str]) -> Data:
    plddt, domains = [model.confidence.plddt for model in prediction.models], prediction.survey.domains
    colourings = [banded("pLDDT", BANDS, plddt)]
    if len(domains) > 1:
        keys = [(colour, f"Domain {k + 1}") for k, colour in zip(range(len(domains)), cycle(PALETTE))]
        colourings.append(colouring("Domain", keys, [domains.labels] * len(plddt)))
    track = plddt_track(plddt, _lanes(prediction))
    return {
        "models": [{"file": name, "text": text, "whole": True} for name, text in files.items()],
        "colourings": colourings,
        "plots": {"track": track, **_maps(prediction), **_funnels(prediction)},
    }


def _models(prediction: Prediction, summary: Mapping[str, Any]) -> list[Block]:
    first = prediction.models[0].structure.ca
    rows = [
        {"Model": rank, "Verdict": row["verdict"], "pLDDT": row["plddt"], "pTM": row["ptm"]}
        | {"RMSD to 1, Å": round(superpose(model.structure.ca, first).rmsd, 1), "Energy": row["energy"]}
        | ({"Restraints met": row["satisfied"]} if "satisfied" in row else {})
        for rank, (model, row) in enumerate(zip(prediction.models, summary["models"], strict=True), 1)
    ]
    return [Plots({name: CAPTIONS[name] for name in ("pae", "contacts")}), table("The models", rows)]


def _domains(prediction: Prediction, summary: Mapping[str, Any]) -> list[Block]:
    domains, plddt = prediction.survey.domains, prediction.models[0].confidence.plddt
    parts = [
        (f"Domain {k + 1}", text, domains.segments(k)) for k, text in enumerate(summary["domains"].split(";"))
    ]
    parts += [
        (f"Likely {x.kind}", text.split()[-1], [slice(x.start, x.stop)])
        for x, text in zip(prediction.survey.regions, summary["regions"], strict=True)
    ]
    rows = [
        {"Part": name, "Residues": text, "pLDDT": round(plddt[np.r_[*spans]].mean())}
        for name, text, spans in parts
    ]
    return [table("The parts of the chain", rows, [selection(part[2]) for part in parts])]


def _evidence(summary: Mapping[str, Any], templates: Sequence[Row]) -> list[Block]:
    evidence, first = summary["evidence"], summary["options"]["first_residue"]
    sources = " and ".join(SOURCES.get(name, name) for name in evidence["contacts"])
    sources = sources.replace(" and ", ", ", len(evidence["contacts"]) - 2)
    blocks: list[Block] = [f"Contacts came from {sources}." if sources else "No contacts were predicted."]
    if msa := evidence["alignment"]:
        blocks.append(
            f"The alignment has {msa['rows']:,} rows, a depth of {msa['depth']:.0f} effective sequences, "
            f"and a coverage of {msa['coverage']:.0%}."
        )
    for title, is_rejected in (("Templates used", False), ("Templates rejected", True)):
        chosen: list[Any] = [row for row in templates if (row["role"] == "rejected") == is_rejected]
        rows = [
            {"Template": x["template"], "Residues": f"{x['first']}-{x['last']}" if "first" in x else None}
            | {"Identity, %": x.get("identity"), "Estimated TM": x.get("estimated_tm")}
            | {"Role": x["role"], "Reason": x["reason"]}
            for x in chosen
        ]
        selects = [f"{x['first'] - first}-{x['last'] - first}" if "first" in x else "" for x in chosen]
        if rows:
            blocks.append(replace(table(title, rows, selects), is_open=not is_rejected))
        elif not is_rejected:
            blocks.append("No template was used.")
    return blocks


def predict_page(
    prediction: Prediction,
    summary: Mapping[str, Any],
    templates: Sequence[Row],
    models: Mapping[str, str],
    beside: Sequence[str],
) -> str:
    """`summary` and `templates` are as their files have them, and `models` are the PDB files by name."""
    first, row = prediction.models[0], summary["models"][0]
    figures = {
        "pLDDT": f"{row['plddt']:.0f}",
        "pTM": f"{row['ptm']:.2f}",
        f"over pLDDT {TRUSTED_PLDDT}": f"{np.mean(first.confidence.plddt > TRUSTED_PLDDT):.0%}",
        "residues": f"{len(first.structure):,}",
    }
    tone, meaning = READINGS[row["verdict"]]
    verdict = Verdict(row["verdict"].capitalize(), tone, " ".join([meaning, *summary["notes"]]), figures)
    with_model = () if summary["options"]["language_model"] == "none" else ("language model",)
    sections = [
        Section("Confidence", _models(prediction, summary)),
        Section("Domains", _domains(prediction, summary)),
        Section("Evidence", _evidence(summary, templates)),
        restraint_section(prediction.query.bounds, first.structure),
        Section("The search", [Plots({name: CAPTIONS[name] for name in ("coarse", "fine")})]),
        run_section(summary),
        citation_section("prediction", *with_model, "library"),
    ]
    lead = (
        summary["header"].removeprefix(summary["name"] + " ") if summary["header"] != summary["name"] else ""
    )
    data = _data(prediction, models)
    return run_page(
        summary["name"], lead or "A predicted structure", verdict, sections, first.structure, data, beside
    )
