"""The output folder of `predict`: what it holds, and when it may be resumed or replaced."""

import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from funnelfold import __version__
from funnelfold.api import template_table
from funnelfold.errors import InputError
from funnelfold.formats.casp import casp_rr_text, casp_ts_text
from funnelfold.formats.confidence import pae_text, residue_confidence_text
from funnelfold.formats.files import write_atomic
from funnelfold.formats.model_cif import modelcif_text
from funnelfold.formats.msa import a3m_text
from funnelfold.formats.pdb import atom_records, pdb_text
from funnelfold.formats.restraints import satisfaction_text
from funnelfold.formats.tables import tsv_text
from funnelfold.prediction.modelling import MODELS
from funnelfold.prediction.options import PredictOptions
from funnelfold.prediction.pipeline import Prediction
from funnelfold.protein.msa import Msa
from funnelfold.protein.structure import SequenceRecord, Structure
from funnelfold.protein.superposition import superpose
from funnelfold.selection.confidence import LARGEST_ERROR

FORMAT_VERSION = 1
RUN, TABLE, SUMMARY = "run.json", "summary.tsv", "summary.json"
COLUMNS = "name", "length", "status", "plddt", "ptm", "verdict", "seconds", "error"
DEPENDENCIES = "numba", "numpy", "torch"  # those whose version can change a model


@dataclass(frozen=True)
class RecordResult:
    """One row of `summary.tsv`, with its models' PDB files. The figures are those of the first model."""

    name: str
    length: int
    status: str  # done, failed, or pending while the run lasts
    plddt: float | None = None
    ptm: float | None = None
    verdict: str | None = None
    seconds: float | None = None
    error: str | None = None
    models: tuple[Path, ...] = ()


def _write_json(path: Path, content: dict[str, Any]) -> None:
    write_atomic(path, json.dumps({"format": FORMAT_VERSION, **content}, indent=2) + "\n")


def _read_json(path: Path) -> dict[str, Any] | None:
    """None unless this is a file of ours, in the format that this version writes."""
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return None
    return content if isinstance(content, dict) and content.get("format") == FORMAT_VERSION else None


def _alignment_summary(msa: Msa) -> dict[str, float]:
    coverage = round(float(msa.coverage.mean()), 3)
    return {
        "rows": len(msa.rows),
        "left_out": msa.left_out,
        "depth": round(msa.depth, 1),
        "coverage": coverage,
    }


def _upgraded(run: dict[str, Any], options: PredictOptions) -> dict[str, Any]:
    """An earlier release's run, which the command that started it resumes.

    Before 0.3.0 there was one list of contacts, and one source, which was also the default. Before 0.4.0
    there were no templates.
    """
    if "contact_list" not in run:
        default = run.get("contacts") == "language-model" and options.contacts == "combined"
        run = run | {"contact_list": "weighted"} | ({"contacts": "combined"} if default else {})
    return {"templates": options.templates, "modelling": options.modelling, "identity_cap": 100} | run


@dataclass(frozen=True)
class RunFolder:
    path: Path
    options: PredictOptions
    library: str  # "packaged", or the SHA-256 of the user's
    inputs: dict[str, str | None] = field(default_factory=dict)  # digests of the user's other files

    def claim(self, records: Sequence[SequenceRecord], overwrite: bool, inputs: Sequence[Path] = ()) -> None:
        """Start or resume a run. Only files that the run would write can stand in its way, or be removed."""
        text = json.dumps([(record.name, record.sequence) for record in records])
        run = {
            "sequences": hashlib.sha256(text.encode()).hexdigest(),
            "library": self.library,
            **self.inputs,
            **asdict(self.options),
        }
        earlier = _read_json(self.path / RUN)
        if earlier:
            earlier = _upgraded(earlier, self.options)
        differences = [key for key in run if earlier and earlier.get(key) != run[key]]
        if earlier and not differences and not overwrite:
            return
        for folder in (self.path, *(self.path / record.name for record in records)):
            if folder.exists() and not folder.is_dir():
                raise InputError(
                    f"{folder} is a file, and the results need a folder there. Choose another -o."
                )
        ours = [
            self.path / RUN,
            self.path / TABLE,
            *(file for each in records for file in self._files(each.name)),
        ]
        present = [file for file in ours if file.exists()]
        if used := {file.resolve() for file in present} & {file.resolve() for file in inputs}:
            raise InputError(f"{min(used)} is an input, and the run would replace it. Choose another -o.")
        if present and not overwrite:
            cause = (
                f"holds a run that differs in {', '.join(differences)}"
                if earlier
                else f"already holds {present[0]}"
            )
            raise InputError(f"{self.path} {cause}. Choose another folder, or replace it with --overwrite.")
        for file in present:
            file.unlink()
        _write_json(self.path / RUN, run)

    def _models(self, name: str) -> list[Path]:
        return [self.path / name / f"{name}_rank{rank}.pdb" for rank in range(1, MODELS + 1)]

    def _files(self, name: str) -> list[Path]:
        """All that a record can have. The summary, which marks the rest as whole, is removed first."""
        endings = ".rr", ".ts", "_decoys.pdb", "_decoys.tsv", "_rank1_pae.json", "_confidence.tsv"
        others = (
            SUMMARY,
            *(name + ending for ending in (*endings, "_satisfied.tsv", "_found.a3m", "_templates.tsv")),
        )
        models = [model.with_suffix(suffix) for model in self._models(name) for suffix in (".pdb", ".cif")]
        return [self.path / name / file for file in others] + models

    def finished(self, record: SequenceRecord) -> RecordResult | None:
        summary, models = _read_json(self.path / record.name / SUMMARY), self._models(record.name)
        if summary is None or not all(model.exists() for model in models):
            return None
        first = summary["models"][0]
        figures = first["plddt"], first["ptm"], first["verdict"], summary["seconds"]["total"]
        return RecordResult(record.name, len(record.sequence), "done", *figures, models=tuple(models))

    def write(self, record: SequenceRecord, prediction: Prediction) -> None:
        name, folder = record.name, self.path / record.name
        structures = [model.structure for model in prediction.models]
        for rank, (path, model) in enumerate(zip(self._models(name), prediction.models, strict=True), 1):
            title = f"{name}, model {rank}"
            write_atomic(path, pdb_text(model.structure, title))
            write_atomic(
                path.with_suffix(".cif"),
                modelcif_text(model.structure, path.stem, title, model.confidence.ptm),
            )
        write_atomic(
            folder / f"{name}.ts", casp_ts_text(name, structures, template_table.casp_parents(prediction))
        )
        self._write_confidence(name, prediction)
        if (contacts := prediction.survey.evidence.contacts) is not None:
            write_atomic(
                folder / f"{name}.rr",
                casp_rr_text(name, record.sequence, contacts, structures[0].labels),
            )
        if bounds := prediction.query.bounds:
            write_atomic(folder / f"{name}_satisfied.tsv", satisfaction_text(bounds, structures))
        if self.inputs.get("database") and prediction.query.msa:
            write_atomic(folder / f"{name}_found.a3m", a3m_text(name, prediction.query.msa))
        if rows := template_table.template_rows(prediction, self.options.first_residue):
            write_atomic(folder / f"{name}_templates.tsv", tsv_text(template_table.COLUMNS, rows))
        if self.options.keep_decoys:
            self._write_decoys(name, prediction)
        _write_json(folder / SUMMARY, self._summary(record, prediction))

    def _write_confidence(self, name: str, prediction: Prediction) -> None:
        pae = prediction.models[0].confidence.pae
        assert pae is not None
        write_atomic(self.path / name / f"{name}_rank1_pae.json", pae_text(pae, LARGEST_ERROR))
        residues = [(x.structure, x.confidence.plddt, x.confidence.errors) for x in prediction.models]
        write_atomic(self.path / name / f"{name}_confidence.tsv", residue_confidence_text(residues))

    def _write_decoys(self, name: str, prediction: Prediction) -> None:
        ensemble, first = prediction.ensemble, prediction.models[0].structure
        models, rows = [], []
        for number, index in enumerate(ensemble.energies.argsort(kind="stable").tolist(), 1):
            decoy, refined = ensemble.structure(index), ensemble.refined.get(index)
            placed = Structure(
                decoy.sequence, superpose(decoy.ca, first.ca).apply(decoy.coordinates), first.labels
            )
            models.append("\n".join([f"MODEL     {number:4d}", *atom_records(placed), "ENDMDL\n"]))
            energies = {
                "coarse_energy": ensemble.decoys[index].energy,
                "energy": refined.energy if refined else math.nan,
            }
            rows.append({"model": number} | {key: round(value, 2) for key, value in energies.items()})
        write_atomic(self.path / name / f"{name}_decoys.pdb", "".join(models) + "END\n")
        write_atomic(self.path / name / f"{name}_decoys.tsv", tsv_text(list(rows[0]), rows))

    def _summary(self, record: SequenceRecord, prediction: Prediction) -> dict[str, Any]:
        msa, bounds = prediction.query.msa, prediction.query.bounds
        survey, first = prediction.survey, self.options.first_residue
        seconds = prediction.seconds | {"total": sum(prediction.seconds.values())}
        return {
            **asdict(record),
            "options": asdict(self.options),
            "versions": {"funnelfold": __version__} | {name: version(name) for name in DEPENDENCIES},
            "evidence": {
                "language_model": self.options.language_model,
                "contacts": survey.evidence.used,
                "alignment": msa and _alignment_summary(msa),
                **prediction.restraints,
                "library": self.library,
                "templates": [hit.template.name for hit in survey.used],
            },
            "domains": survey.domains.text(first),
            "regions": [region.text(first) for region in survey.regions],
            "decoys": len(prediction.ensemble.decoys),
            "models": [
                {
                    "file": path.name,
                    "plddt": round(float(model.confidence.plddt.mean()), 1),
                    "ptm": round(model.confidence.ptm, 3),
                    "verdict": model.confidence.verdict,
                    "energy": round(float(model.energy), 2),
                }
                | ({"satisfied": int(bounds.measure(model.structure)[1].sum())} if bounds else {})
                for path, model in zip(self._models(record.name), prediction.models, strict=True)
            ],
            "seconds": {step: round(value, 2) for step, value in seconds.items()},
        }

    def write_table(self, results: Sequence[RecordResult]) -> None:
        write_atomic(self.path / TABLE, tsv_text(COLUMNS, map(vars, results)))
