"""The files that a user adds to the sequences of a prediction."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from funnelfold.errors import InputError
from funnelfold.evidence.homologues import search_database
from funnelfold.formats.database import read_database
from funnelfold.formats.files import UniqueNames
from funnelfold.formats.msa import read_msa
from funnelfold.formats.psipred import read_psipred
from funnelfold.formats.restraints import read_restraints
from funnelfold.library.library import Library
from funnelfold.parallel import Dispatcher
from funnelfold.prediction.query import Query
from funnelfold.progress import SILENT, Progress
from funnelfold.protein.msa import Msa
from funnelfold.protein.structure import SequenceRecord
from funnelfold.templates.given import read_given

Paths = dict[str, Path]  # by record name
TemplateFiles = Path | str | Sequence[Path | str] | None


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


def _files_by_name(folder: Path) -> dict[str, list[Path]]:
    """By the name, in lower case, that a record's results would have."""
    files: dict[str, list[Path]] = defaultdict(list)
    for file in sorted(file for file in folder.iterdir() if file.is_file() and not file.name.startswith(".")):
        stem = Path(file.name.removesuffix(".gz")).stem
        files[UniqueNames().claim(stem, "").lower()].append(file)
    return files


def _assign(option: str, path: Path, records: Sequence[SequenceRecord]) -> Paths:
    """A file belongs to the only record. A folder has a file for each, named as the record's results are."""
    if not path.is_dir():
        if len(records) > 1:
            raise InputError(
                f"--{option} names one file for {len(records)} sequences. Give a folder with one for each, "
                f"named like {records[0].name}{path.suffix}."
            )
        return {records[0].name: path}
    files = _files_by_name(path)
    for record in records:
        if len(found := files[record.name.lower()]) != 1:
            held = " and ".join(file.name for file in found) or "none"
            raise InputError(f"--{option} needs one file named {record.name}.* in {path}, which has {held}.")
    return {record.name: files[record.name.lower()][0] for record in records}


def _assign_templates(paths: Sequence[Path], records: Sequence[SequenceRecord]) -> dict[str, list[Path]]:
    """A file serves every record. A folder has one or more for each."""
    assigned: dict[str, list[Path]] = {record.name: [] for record in records}
    for path in dict.fromkeys(paths):
        files = _files_by_name(path) if path.is_dir() else None
        for name, own in assigned.items():
            own += [path] if files is None else files[name.lower()]
            if files is not None and not files[name.lower()]:
                raise InputError(f"--template needs a file named {name}.* in {path}, which has none.")
    return assigned


def _joint_digest(paths: Iterable[Path]) -> str:
    return hashlib.sha256(json.dumps([file_digest(path) for path in paths]).encode()).hexdigest()


@dataclass(frozen=True)
class Inputs:
    """The files are read once to check them and again when their record is due, so a batch stays small."""

    files: dict[str, Paths]  # by option: msa, restraints, secondary
    database: Path | None = None
    first_residue: int = 1
    templates: dict[str, list[Path]] = field(default_factory=dict)  # by record name
    library: Library | None = None

    @classmethod
    def check(
        cls,
        records: Sequence[SequenceRecord],
        given: dict[str, Path | str | None],
        database: Path | str | None,
        first_residue: int,
    ) -> Inputs:
        if database is not None and given["msa"] is not None:
            raise InputError("Give either an alignment (--msa) or a --database to build one from.")
        files = {name: _assign(name, Path(path), records) for name, path in given.items() if path is not None}
        inputs = cls(files, None if database is None else Path(database), first_residue)
        if inputs.database:
            next(read_database(inputs.database))
        for record in records:
            inputs._read(record, SILENT)
        return inputs

    def with_templates(
        self, records: Sequence[SequenceRecord], template: TemplateFiles, library: Library
    ) -> Inputs:
        """Structure files and results of HHsearch, whose hits are looked for in the library."""
        paths = [template] if isinstance(template, str | Path) else template or []
        if not paths:
            return self
        assigned = _assign_templates([Path(path) for path in paths], records)
        for record in records:
            read_given(assigned[record.name], record.sequence, library)
        return replace(self, templates=assigned, library=library)

    def _template_paths(self) -> list[Path]:
        return [path for paths in self.templates.values() for path in paths]

    def paths(self) -> list[Path]:
        return [path for paths in self.files.values() for path in paths.values()] + self._template_paths()

    def digests(self) -> dict[str, str | None]:
        """What a resumed run must agree on."""
        result: dict[str, str | None] = dict.fromkeys(("msa", "restraints", "secondary"))
        result |= {name: _joint_digest(paths.values()) for name, paths in self.files.items()}
        result["template"] = _joint_digest(self._template_paths()) if self.templates else None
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
        if self.library is not None:
            query = replace(
                query, templates=read_given(self.templates[record.name], record.sequence, self.library)
            )
        if self.database is None:
            return query
        return replace(query, msa=search_database(record.sequence, self.database, dispatcher))


NO_INPUTS = Inputs({})
