"""The output folder of `predict`, and which of its results still hold. `record_files` makes them."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from funnelfold.api.inputs import NO_INPUTS, PER_RECORD, Inputs
from funnelfold.api.record_files import SUMMARY, Files, Origin, model_names, possible_names
from funnelfold.api.resumable import RUN, claim, read_json, write_json
from funnelfold.errors import InputError
from funnelfold.formats.files import write_atomic, write_folder
from funnelfold.formats.tables import tsv_text
from funnelfold.prediction.options import PredictOptions
from funnelfold.protein.structure import SequenceRecord

TABLE = "summary.tsv"
COLUMNS = "name", "length", "status", "plddt", "ptm", "verdict", "seconds", "error"
LISTED_RECORDS = 5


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
    """Every result of a record that run.json describes was made as run.json says."""

    path: Path
    options: PredictOptions
    library: str  # "packaged", or the SHA-256 of the user's
    inputs: Inputs = NO_INPUTS

    def origin(self, name: str | None = None) -> Origin:
        """Of one record's files, or of all."""
        return {"library": self.library, **self.inputs.digests(name)}

    def claim(self, records: Sequence[SequenceRecord], overwrite: bool) -> None:
        """Start or resume a run. Only files that the run would write can stand in its way, or be removed."""
        text = json.dumps([(record.name, record.sequence) for record in records])
        run = {
            "sequences": hashlib.sha256(text.encode()).hexdigest(),
            **self.origin(),
            **asdict(self.options),
        }
        earlier = read_json(self.path / RUN)
        if earlier and not overwrite:
            earlier = _upgraded(earlier, self.options)
            differences = {key for key in run if earlier.get(key) != run[key]}
            if not differences:
                return
            if differences <= {"sequences", *PER_RECORD} and self._is_edited_batch(records):
                write_json(self.path / RUN, run)
                return
        files = [self.path / TABLE, *(file for record in records for file in self._files(record.name))]
        claim(self.path, run, files, overwrite, self.inputs.paths(), earlier)

    def _is_edited_batch(self, records: Sequence[SequenceRecord]) -> bool:
        """Whether records were only added, dropped, moved or mended, so that every result still holds."""
        kept, changed = 0, {}
        for record in records:
            if summary := read_json(self.path / record.name / SUMMARY):
                if "inputs" not in summary:  # before 0.4.0, only run.json knew them
                    return False
                made = {"sequences": summary["sequence"], **summary["inputs"], **summary["options"]}
                now = {"sequences": record.sequence, **self.origin(record.name), **asdict(self.options)}
                if differences := [key for key in now if made.get(key) != now[key]]:
                    changed[record.name] = f"{record.name} differs in {', '.join(differences)}"
                kept += 1
            elif (self.path / record.name).is_file() or any(map(Path.exists, self._files(record.name))):
                return False
        if changed:
            listed = "; ".join(list(changed.values())[:LISTED_RECORDS])
            raise InputError(
                f"{self.path} holds results from other input for {len(changed)} of the records: {listed}. "
                "Remove their folders to predict only them again, choose another -o, or start afresh with "
                "--overwrite."
            )
        return kept > 0 or not any(self.path.glob(f"*/{SUMMARY}"))

    def _files(self, name: str) -> list[Path]:
        folder = self.path / name
        return [folder / file for file in possible_names(name)] if folder.exists() else []

    def finished(self, record: SequenceRecord) -> RecordResult | None:
        folder = self.path / record.name
        summary, models = (
            read_json(folder / SUMMARY),
            tuple(folder / name for name in model_names(record.name)),
        )
        if summary is None or summary.get("sequence") != record.sequence or not all(map(Path.exists, models)):
            return None
        first = summary["models"][0]
        figures = first["plddt"], first["ptm"], first["verdict"], summary["seconds"]["total"]
        return RecordResult(record.name, len(record.sequence), "done", *figures, models=models)

    def publish(self, record: SequenceRecord, files: Files) -> RecordResult:
        for leftover in self._files(record.name):
            leftover.unlink(missing_ok=True)
        write_folder(self.path / record.name, files, last=SUMMARY)
        result = self.finished(record)
        assert result is not None
        return result

    def write_table(self, results: Iterable[RecordResult]) -> None:
        write_atomic(self.path / TABLE, tsv_text(COLUMNS, map(vars, results)))
