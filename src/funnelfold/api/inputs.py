"""The files that a user adds to the sequences of a prediction."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from funnelfold.errors import InputError
from funnelfold.evidence.homologues import search_database
from funnelfold.formats.database import read_database
from funnelfold.formats.files import UniqueNames
from funnelfold.formats.msa import read_msa
from funnelfold.formats.psipred import read_psipred
from funnelfold.formats.restraints import read_restraints
from funnelfold.parallel import Dispatcher
from funnelfold.prediction.query import Query
from funnelfold.progress import SILENT, Progress
from funnelfold.protein.msa import Msa
from funnelfold.protein.structure import SequenceRecord

Paths = dict[str, Path]  # by record name


def file_digest(path: Path | str) -> str:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None


def describe_alignment(msa: Msa) -> list[str]:
    thinned = f" (of {len(msa.rows) + msa.left_out})" if msa.left_out else ""
    return [
        *msa.notes,
        f"The alignment has {len(msa.rows)} rows{thinned}, a depth of {msa.depth:.0f} effective sequences, "
        f"and a coverage of {msa.coverage.mean():.0%}.",
    ]


def _assign(option: str, path: Path, records: Sequence[SequenceRecord]) -> Paths:
    """A file belongs to the only record. A folder has a file for each, named as the record's results are."""
    if not path.is_dir():
        if len(records) > 1:
            raise InputError(
                f"--{option} names one file for {len(records)} sequences. Give a folder with one for each, "
                f"named like {records[0].name}{path.suffix}."
            )
        return {records[0].name: path}
    files: dict[str, list[Path]] = {}
    for file in sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith(".")):
        stem = Path(file.name.removesuffix(".gz")).stem
        files.setdefault(UniqueNames().claim(stem, "").lower(), []).append(file)
    for record in records:
        if len(found := files.get(record.name.lower(), [])) != 1:
            held = " and ".join(file.name for file in found) or "none"
            raise InputError(f"--{option} needs one file named {record.name}.* in {path}, which has {held}.")
    return {record.name: files[record.name.lower()][0] for record in records}


@dataclass(frozen=True)
class Inputs:
    """The files are read once to check them and again when their record is due, so a batch stays small."""

    files: dict[str, Paths]  # by option: msa, restraints, secondary
    database: Path | None = None
    first_residue: int = 1

    @classmethod
    def check(
        cls,
        records: Sequence[SequenceRecord],
        given: dict[str, Path | str | None],
        database: Path | str | None,
        first_residue: int,
    ) -> "Inputs":
        if database is not None and given["msa"] is not None:
            raise InputError("Give either an alignment (--msa) or a --database to build one from.")
        files = {name: _assign(name, Path(path), records) for name, path in given.items() if path is not None}
        inputs = cls(files, None if database is None else Path(database), first_residue)
        if inputs.database:
            next(read_database(inputs.database))
        for record in records:
            inputs._read(record, SILENT)
        return inputs

    def paths(self) -> list[Path]:
        return [path for paths in self.files.values() for path in paths.values()]

    def digests(self) -> dict[str, str | None]:
        """What a resumed run must agree on."""
        result: dict[str, str | None] = dict.fromkeys(("msa", "restraints", "secondary"))
        for name, paths in self.files.items():
            text = json.dumps([file_digest(path) for path in paths.values()])
            result[name] = hashlib.sha256(text.encode()).hexdigest()
        return result | {"database": file_digest(self.database) if self.database else None}

    def _read(self, record: SequenceRecord, progress: Progress) -> Query:
        sequence, own = record.sequence, {name: paths[record.name] for name, paths in self.files.items()}
        return Query(
            sequence,
            read_msa(own["msa"], sequence) if "msa" in own else None,
            read_restraints(own["restraints"], sequence, self.first_residue, progress)
            if "restraints" in own
            else None,
            read_psipred(own["secondary"], sequence) if "secondary" in own else None,
        )

    def query(self, record: SequenceRecord, dispatcher: Dispatcher) -> Query:
        query = self._read(record, dispatcher.progress)
        if self.database is None:
            return query
        return replace(query, msa=search_database(record.sequence, self.database, dispatcher))


NO_INPUTS = Inputs({})
