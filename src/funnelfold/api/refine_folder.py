"""The output folder of `refine`."""

from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from funnelfold import __version__
from funnelfold.api.record_files import DEPENDENCIES, SUMMARY
from funnelfold.api.resumable import claim, read_json, write_json
from funnelfold.api.run_folder import TABLE
from funnelfold.api.run_report import refinement_report, report_names
from funnelfold.api.starts import Start
from funnelfold.formats.casp import casp_ts_text
from funnelfold.formats.files import write_atomic
from funnelfold.formats.pdb import ensemble_text
from funnelfold.formats.restraints import satisfaction_text
from funnelfold.formats.tables import Row, tsv_text
from funnelfold.protein.bounds import Bounds
from funnelfold.protein.structure import Structure
from funnelfold.refinement.options import RefineOptions
from funnelfold.refinement.pipeline import RefinedModel, Refinement
from funnelfold.refinement.reference import MODELS, VERSION
from funnelfold.refinement.surroundings import displaced_waters
from funnelfold.selection.quality import Estimate

COLUMNS = "name", "length", "strategy", "start_gdt_ha", "gdt_ha", "plddt", "moved", "seconds"


@dataclass(frozen=True)
class RefineResult:
    """The row of `summary.tsv`, with the models' files. The `reference` strategy makes no estimates."""

    name: str
    length: int
    strategy: str
    start_gdt_ha: float | None  # estimated
    gdt_ha: float | None  # estimated; this and the next two are of the first model
    plddt: float | None
    moved: float  # Å, the median distance of a CA atom from its start
    seconds: float
    models: tuple[Path, ...]  # best first; PDB files, or mmCIF where that format cannot hold the labels


def _estimates(estimate: Estimate | None) -> dict[str, float | None]:
    if estimate is None:
        return {"gdt_ha": None, "plddt": None}
    return {"gdt_ha": round(estimate.gdt_ha, 1), "plddt": round(float(estimate.plddt.mean()), 1)}


def _moves(model: Structure, start: Structure) -> np.ndarray:
    return np.linalg.norm(model.ca - start.ca, axis=1).astype(float)


@dataclass(frozen=True, eq=False)
class RefineFolder:
    path: Path
    start: Start
    options: RefineOptions

    def _file(self, ending: str) -> Path:
        return self.path / self.start.name / f"{self.start.name}{ending}"

    @property
    def _summary(self) -> Path:
        return self.path / self.start.name / SUMMARY

    @property
    def _models(self) -> list[Path]:
        suffix = ".pdb" if self.start.entry.fits_pdb else ".cif"
        return [self._file(f"_rank{rank}{suffix}") for rank in range(1, MODELS + 1)]

    @property
    def _results(self) -> list[Path]:
        """All that a run can write before its report."""
        endings = ".ts", "_confidence.tsv", "_satisfied.tsv", "_decoys.pdb", "_decoys.tsv"
        models = [model.with_suffix(suffix) for model in self._models for suffix in (".pdb", ".cif")]
        return [*map(self._file, endings), *models]

    def claim(self, inputs: dict[str, str | None], paths: list[Path], overwrite: bool) -> None:
        """The summary, which marks the rest as whole, is removed first."""
        files = [self._summary, self.path / TABLE, *self._results]
        files += map(self._summary.with_name, report_names(self.start.name))
        files += map(self._file, ("_start.pdb", "_start.cif"))
        claim(self.path, {"name": self.start.name, **inputs, **asdict(self.options)}, files, overwrite, paths)

    def finished(self) -> RefineResult | None:
        summary = read_json(self._summary)
        if summary is None or not all(model.exists() for model in self._models):
            return None
        first = summary["models"][0]
        result = RefineResult(
            self.start.name,
            len(self.start.structure),
            self.options.strategy,
            summary["start"]["gdt_ha"],
            first["gdt_ha"],
            first["plddt"],
            first["moved"],
            summary["seconds"]["total"],
            tuple(self._models),
        )
        write_atomic(self.path / TABLE, tsv_text(COLUMNS, [vars(result)]))
        return result

    def _write_model(self, path: Path, rank: int, model: RefinedModel) -> int:
        """Returns how many waters gave way."""
        entry, title = self.start.entry, f"{self.start.name}, refined model {rank}"
        displaced = displaced_waters(entry, model.structure)
        for suffix, text in entry.texts(model.structure, path.stem, title, displaced).items():
            write_atomic(path.with_suffix(suffix), text)
        return len(displaced)

    def _write_confidence(self, refinement: Refinement, before: Estimate) -> None:
        start, rows = self.start.structure, list[Row]()
        for rank, model in enumerate(refinement.models, 1):
            assert model.estimate is not None
            columns = {
                "residue": [
                    f"{x}{code.strip()}" if code.strip() else x
                    for x, code in zip(
                        start.labels.numbers.tolist(), start.labels.insertion_codes, strict=True
                    )
                ],
                "amino_acid": start.sequence,
                "plddt": model.estimate.plddt.round(1).tolist(),
                "error": model.estimate.errors.round(2).tolist(),
                "start_error": before.errors.round(2).tolist(),
                "moved": _moves(model.structure, start).round(2).tolist(),
            }
            rows += [{"rank": rank} | {name: x[i] for name, x in columns.items()} for i in range(len(start))]
        write_atomic(self._file("_confidence.tsv"), tsv_text(list(rows[0]), rows))

    def _write_decoys(self, refinement: Refinement) -> None:
        decoys = [(model.recipe, model.structure) for model in refinement.models]
        decoys += [(origin, each) for origin, members in refinement.decoys.items() for each in members]
        rows: list[Row] = [
            {
                "model": number,
                "origin": origin,
                "moved": round(float(np.median(_moves(each, self.start.structure))), 2),
            }
            for number, (origin, each) in enumerate(decoys, 1)
        ]
        write_atomic(self._file("_decoys.pdb"), ensemble_text([each for _, each in decoys]))
        write_atomic(self._file("_decoys.tsv"), tsv_text(list(rows[0]), rows))

    def write(self, refinement: Refinement, bounds: Bounds | None, seconds: dict[str, float]) -> None:
        structures, rows = [model.structure for model in refinement.models], list[dict[str, Any]]()
        for rank, (path, model) in enumerate(zip(self._models, refinement.models, strict=True), 1):
            rows.append(
                {
                    "file": path.name,
                    "recipe": model.recipe,
                    **_estimates(model.estimate),
                    "moved": round(float(np.median(_moves(model.structure, self.start.structure))), 2),
                    "energy": round(float(model.energy), 2),
                    "waters_displaced": self._write_model(path, rank, model),
                }
                | ({"satisfied": int(bounds.measure(model.structure)[1].sum())} if bounds else {})
            )
        if self.start.entry.chain_fits_pdb:
            write_atomic(self._file(".ts"), casp_ts_text(self.start.name, structures))
        if refinement.start:
            self._write_confidence(refinement, refinement.start)
        if bounds:
            write_atomic(self._file("_satisfied.tsv"), satisfaction_text(bounds, structures))
        if self.options.keep_decoys:
            self._write_decoys(refinement)
        versions = {"funnelfold": __version__, "reference_protocol": VERSION}
        summary = {
            "name": self.start.name,
            "sequence": self.start.structure.sequence,
            "chain": self.start.structure.labels.chain,
            "options": asdict(self.options),
            "versions": versions | {name: version(name) for name in DEPENDENCIES},
            "start": _estimates(refinement.start),
            "models": rows,
            "seconds": {
                step: round(value, 2) for step, value in (seconds | {"total": sum(seconds.values())}).items()
            },
        }
        written = list(filter(Path.exists, self._results))
        for name, text in refinement_report(refinement, self.start, bounds, summary, written).items():
            write_atomic(self._summary.with_name(name), text)
        write_json(self._summary, summary)
