"""Telling the inputs of `assess` apart: folders of targets, manifests, and tables of scores."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from funnelfold.assessment.options import AssessOptions
from funnelfold.errors import InputError
from funnelfold.formats.round_files import list_folder, manifests_in, read_manifest, visible_files
from funnelfold.formats.round_sheet import RoundSheet
from funnelfold.formats.score_sheet import read_scores
from funnelfold.formats.submissions import OF_GROUPS, Listed, ScoreRow
from funnelfold.progress import Progress


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return ""  # reading it as a model will say what is wrong


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()


@dataclass(eq=False)
class RoundInputs:
    """What some inputs hold, before anything is scored."""

    progress: Progress
    rows: list[ScoreRow] = field(default_factory=list)
    files: list[Listed] = field(default_factory=list)
    sheets: list[Path] = field(default_factory=list)
    _unnamed: list[Path] = field(default_factory=list)

    @classmethod
    def read(cls, paths: Sequence[Path], progress: Progress) -> RoundInputs:
        inputs = cls(progress)
        for path in paths:
            if path.is_dir():
                inputs._add_folder(path)
            elif not inputs._add_sheet(path):
                raise InputError(
                    f"{path}: not a table of scores or a manifest. Its header should name columns such as "
                    "target, group, model and gdt_ha, or path; for models, give the folder of targets."
                )
        # A file that is reached twice, as by a folder and by a manifest, counts once.
        once = {(each.identity, each.path.resolve()): each for each in inputs.files}
        inputs.files, known = list(once.values()), {path for _, path in once}
        if others := [path for path in inputs._unnamed if path.resolve() not in known]:
            progress.note(
                f"{len(others)} structures are passed over, first {others[0]}: they have no CASP name, such "
                "as T0001TS123_1, and no manifest lists them."
            )
        return inputs

    def _add_sheet(self, path: Path) -> bool:
        if any(path.resolve() == each.resolve() for each in self.sheets):
            return True
        if not (sheet := RoundSheet.find(path)):
            return False
        self.sheets.append(path)
        if sheet.is_manifest:
            self.files += read_manifest(sheet)
        else:
            self.rows += read_scores(sheet, self.progress)
        return True

    def _add_folder(self, folder: Path) -> None:
        listed, unnamed = list_folder(folder)
        self.files += listed
        self._unnamed += unnamed
        manifests = manifests_in(folder)
        candidates = manifests if listed or manifests else list(filter(_may_be_table, visible_files(folder)))
        others = [file for file in candidates if not self._add_sheet(file)]
        if not listed and len(others) == len(candidates):
            raise InputError(
                f"{folder}: holds no table of scores, no manifest.tsv, and no target: a folder with a "
                "native.pdb and models named as T0001TS123_1."
            )
        if others:
            self.progress.note(
                f"{folder}: {len(others)} passed over as not tables, first {others[0].name!r}."
            )

    def names(self, column: str) -> set[str]:
        """Of the targets or the groups."""
        return {str(row[column]) for row in self.rows} | {getattr(x.identity, column) for x in self.files}

    def targets(self, options: AssessOptions) -> dict[str, list[Listed]]:
        """The files of each target that the options ask for."""
        targets: dict[str, list[Listed]] = {}
        for each in self.files:
            target, role, group, _ = each.identity
            is_wanted = role not in OF_GROUPS or not options.only_groups or group in options.only_groups
            if is_wanted and target not in options.skip_targets:
                targets.setdefault(target, []).append(each)
        return targets

    @cached_property
    def digests(self) -> dict[Path, str]:
        return {path: file_digest(path) for path in {*self.sheets, *(each.path for each in self.files)}}

    def fingerprint(self, files: Iterable[Listed]) -> str:
        return digest(sorted((repr(each.identity), self.digests[each.path]) for each in files))

    @property
    def whole_fingerprint(self) -> str:
        return digest(self.fingerprint(self.files), sorted(self.digests[path] for path in self.sheets))


def _may_be_table(file: Path) -> bool:
    return Path(file.name.lower().removesuffix(".gz")).suffix in (".txt", ".csv", ".tsv", ".tab", ".dat")
