"""The files that a user adds to the sequences of a prediction."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from funnelfold.api.model_files import refuse_if_all_failed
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

PER_RECORD = "msa", "restraints", "secondary", "template"  # options

Paths = dict[str, Path]  # by record name
Faults = dict[str, str]  # by record name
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


def _assign(option: str, path: Path, records: Sequence[SequenceRecord]) -> tuple[Paths, Faults]:
    """A file belongs to the only record. A folder has a file for each, named as the record's results are."""
    if not path.is_dir():
        if len(records) > 1:
            raise InputError(
                f"--{option} names one file for {len(records)} sequences. Give a folder with one for each, "
                f"named like {records[0].name}{path.suffix}."
            )
        return {records[0].name: path}, {}
    files, paths, faults = _files_by_name(path), {}, {}
    for name in (record.name for record in records):
        if len(found := files[name.lower()]) == 1:
            paths[name] = found[0]
        else:
            held = " and ".join(file.name for file in found) or "none"
            faults[name] = f"--{option} needs one file named {name}.* in {path}, which has {held}."
    return paths, faults


@dataclass(frozen=True)
class Inputs:
    """A record's files are read when it is due, so a batch stays small."""

    files: dict[str, Paths]  # by option: msa, restraints, secondary
    database: Path | None = None
    first_residue: int = 1
    templates: dict[str, list[Path]] = field(default_factory=dict)  # by record name
    library: Library | None = None
    faults: Faults = field(default_factory=dict)  # of the records that lack a file
    _digests: dict[Path, str] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def assign(
        cls,
        records: Sequence[SequenceRecord],
        given: dict[str, Path | str | None],
        database: Path | str | None,
        first_residue: int,
    ) -> Inputs:
        """Find each record's files, without reading them."""
        if database is not None and given["msa"] is not None:
            raise InputError("Give either an alignment (--msa) or a --database to build one from.")
        files, faults = {}, Faults()
        for option, path in given.items():
            if path is not None:
                files[option], missing = _assign(option, Path(path), records)
                faults |= missing
        if database is not None:
            next(read_database(Path(database)))
        return cls(files, None if database is None else Path(database), first_residue, faults=faults)

    def assign_templates(
        self, records: Sequence[SequenceRecord], template: TemplateFiles, library: Library
    ) -> Inputs:
        """Structure files and results of HHsearch. A file serves every record; a folder has some for each."""
        paths = [template] if isinstance(template, str | Path) else template or []
        if not paths:
            return self
        assigned: dict[str, list[Path]] = {record.name: [] for record in records}
        faults = dict(self.faults)
        for path in dict.fromkeys(map(Path, paths)):
            files = _files_by_name(path) if path.is_dir() else None
            for name, own in assigned.items():
                own += [path] if files is None else files[name.lower()]
                if files is not None and not files[name.lower()]:
                    faults[name] = f"--template needs a file named {name}.* in {path}, which has none."
        return replace(self, templates=assigned, library=library, faults=faults)

    @classmethod
    def check(
        cls,
        records: Sequence[SequenceRecord],
        given: dict[str, Path | str | None],
        database: Path | str | None,
        first_residue: int,
    ) -> Inputs:
        """`assign`, and refuse any bad file."""
        return cls.assign(records, given, database, first_residue)._checked(records)

    def with_templates(
        self, records: Sequence[SequenceRecord], template: TemplateFiles, library: Library
    ) -> Inputs:
        """`assign_templates`, and refuse any bad file."""
        inputs = self.assign_templates(records, template, library)
        replace(inputs, files={})._checked(records)
        return inputs

    def _checked(self, records: Sequence[SequenceRecord]) -> Inputs:
        for record in records:
            self.read(record, SILENT)
        return self

    def check_any(self, records: Sequence[SequenceRecord]) -> None:
        """Refuse the whole unless some record's files can be used."""
        errors = []
        for record in records:
            try:
                self.read(record, SILENT)
                return
            except InputError as error:
                errors.append(str(error))
        refuse_if_all_failed(errors, "records")

    def _paths_by_option(self, name: str | None) -> dict[str, list[Path]]:
        """Of one record, or of all."""
        if name is None:
            found = {option: list(paths.values()) for option, paths in self.files.items()}
            return found | {"template": [path for paths in self.templates.values() for path in paths]}
        found = {option: [paths[name]] for option, paths in self.files.items() if name in paths}
        return found | {"template": self.templates.get(name, [])}

    def paths(self, name: str | None = None) -> list[Path]:
        return [path for paths in self._paths_by_option(name).values() for path in paths]

    def digest(self, path: Path) -> str:
        """As the file was when first asked. One that cannot be read fails only its record, when it is due."""
        if path not in self._digests:
            try:
                self._digests[path] = file_digest(path)
            except InputError:
                self._digests[path] = ""
        return self._digests[path]

    def digests(self, name: str | None = None) -> dict[str, str | None]:
        """What a resumed run, or one of its records, must agree on."""
        result: dict[str, str | None] = dict.fromkeys(PER_RECORD)
        for option, paths in self._paths_by_option(name).items():
            if paths:
                result[option] = hashlib.sha256(json.dumps([*map(self.digest, paths)]).encode()).hexdigest()
        return result | {"database": self.digest(self.database) if self.database else None}

    def check_unchanged(self, name: str) -> None:
        for path in self.paths(name):
            if file_digest(path) != self.digest(path):
                raise InputError(f"{path} changed after the run began. Run the command again.")

    def read(self, record: SequenceRecord, progress: Progress) -> Query:
        """All but what the database has to say."""
        if record.name in self.faults:
            raise InputError(self.faults[record.name])
        sequence, own = record.sequence, {name: paths[record.name] for name, paths in self.files.items()}
        query = Query(
            sequence,
            read_msa(own["msa"], sequence) if "msa" in own else None,
            read_restraints(own["restraints"], sequence, self.first_residue, progress)
            if "restraints" in own
            else None,
            read_psipred(own["secondary"], sequence) if "secondary" in own else None,
        )
        if self.library is None:
            return query
        return replace(query, templates=read_given(self.templates[record.name], sequence, self.library))

    def query(self, record: SequenceRecord, dispatcher: Dispatcher) -> Query:
        query = self.read(record, dispatcher.progress)
        if self.database is None:
            return query
        return replace(query, msa=search_database(record.sequence, self.database, dispatcher))


NO_INPUTS = Inputs({})
