"""From the files of one target to its rows of scores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from funnelfold.api.score import ModelScores, ScoreOptions, Scorer
from funnelfold.api.score_files import rounded
from funnelfold.assessment.options import WEIGHTS, AssessOptions
from funnelfold.errors import InputError
from funnelfold.formats.submissions import OF_GROUPS, Identity, Listed, Role, ScoreRow
from funnelfold.parallel import Dispatcher
from funnelfold.progress import SILENT, Progress
from funnelfold.protein.residues import CA
from funnelfold.protein.structure import Structure
from funnelfold.scores.catalogue import SCORES
from funnelfold.scores.comparison import compare

DECIMALS = 4  # of the measures that `score` does not have
Place = tuple[Path, int | None]  # a file, and a model's place in it


class _Notes(Progress):
    def __init__(self) -> None:
        self.said: list[str] = []

    def note(self, message: str) -> None:
        self.said.append(message)


def _against_start(model: Structure, starts: Sequence[Structure]) -> ScoreRow:
    """What the model lacks of the start that it has most of, and its GDT-HA to the nearest."""
    comparisons = [compare(model, start) for start in starts]
    lacks = []
    for start, comparison in zip(starts, comparisons, strict=True):
        lost = np.isnan(comparison.pairing.coordinates[..., 0]) & ~np.isnan(start.coordinates[..., 0])
        lacks.append((int(lost.sum()), int(lost[:, CA].sum())))
    atoms, residues = min(lacks)
    nearness = round(max(each.gdt_ha for each in comparisons), SCORES["gdt_ha"].decimals)
    return {"missing_residues": residues, "missing_atoms": atoms, "gdt_ha_to_start": nearness}


@dataclass(eq=False)
class TargetScorer:
    name: str
    files: Sequence[Listed]
    dispatcher: Dispatcher
    notes: _Notes = field(default_factory=_Notes)
    _rows: list[tuple[Place, ScoreRow]] = field(default_factory=list)
    _starts: list[Structure] = field(default_factory=list)

    def _of(self, *roles: Role) -> list[Listed]:
        return [each for each in self.files if each.identity.role in roles]

    def _fail(self, files: Iterable[Listed], error: str) -> None:
        self._rows += [((path, None), who.row(str(path)) | {"error": error}) for who, path in files]

    def rows(self, is_refinement: bool, options: AssessOptions) -> list[ScoreRow]:
        """Whatever cannot be scored has a row with the error."""
        if not self._of(*OF_GROUPS):
            self.notes.note("No group has a model of it.")
            return []
        try:
            if not self._of(Role.REFERENCE):
                raise InputError(f"Target {self.name} has no reference; put a native.pdb in its folder.")
            reference = self._of(Role.REFERENCE)[0].path
            names = ("gdt_ts", *WEIGHTS) if is_refinement else ("gdt_ts",)
            scorer = Scorer.prepare(
                reference, None, names, ScoreOptions(superposed=is_refinement), self.notes
            )
        except InputError as error:
            self._fail(self._of(*OF_GROUPS), str(error))
        else:
            if is_refinement:
                self._refinement(scorer, options)
            else:
                self._prediction(scorer, reference)
        return [row for _, row in self._rows]

    def _refinement(self, scorer: Scorer, options: AssessOptions) -> None:
        self._score(scorer, self._of(Role.START))
        self._score(scorer, self._of(Role.SUBMISSION))
        self._score(replace(scorer, names=("gdt_ts", "gdt_ha")), self._of(Role.ENSEMBLE))
        if options.experiments and self._of(Role.NOE):
            self._noe()
        if options.experiments and self._of(Role.DIFFRACTION):
            self._mr(options.seed)

    def _prediction(self, scorer: Scorer, reference: Path) -> None:
        self._score(scorer, self._of(Role.SUBMISSION))
        self._rows += [((path, None), who.row(str(path))) for who, path in self._of(Role.ENSEMBLE)]
        for listed in self._of(Role.CONTACTS):
            try:
                self._rows += [((listed.path, 1), row) for row in _contact_rows(listed, reference)]
            except InputError as error:
                self._fail([listed], str(error))

    def _score(self, scorer: Scorer, files: list[Listed]) -> None:
        owners: dict[Path, list[Identity]] = {}
        for identity, path in files:
            owners.setdefault(path, []).append(identity)
        try:
            for result in scorer.stream(list(owners), self.dispatcher) if files else ():
                for identity in owners[result.model]:
                    self._add(identity, result)
        except InputError as error:  # every one failed
            self._fail(files, str(error))

    def _add(self, identity: Identity, result: ModelScores) -> None:
        place = result.number or 1
        if identity.model and place > 1:
            self.notes.note(f"{result.model} is model {identity.model}, so only its first structure is read.")
            return
        source = f"{result.model}, model {place}" if place > 1 else str(result.model)
        row = identity._replace(model=identity.model or place).row(source) | {"error": result.error}
        row |= {name: rounded(value, SCORES[name].decimals) for name, value in result.scores.items()}
        if result.superposed and identity.role == Role.START:
            self._starts.append(result.superposed)
        elif result.superposed and self._starts:
            try:
                row |= _against_start(result.superposed, self._starts)
            except InputError:
                row["error"] = f"{result.model}: it has no part of its sequence in common with the start."
        self._rows.append(((result.model, result.number), row))

    def _measure(
        self, data: list[Listed], judge: Callable[[list[Path]], Sequence[Any]], **columns: str
    ) -> None:
        """Give the starts and submissions `columns`, each from an attribute of the judge's results."""
        rows = [
            (place, row) for place, row in self._rows if row["role"] != Role.ENSEMBLE and not row["error"]
        ]
        try:
            results = {
                (x.model, x.number): x for x in judge(list(dict.fromkeys(path for (path, _), _ in rows)))
            }
        except InputError as error:
            self._fail(data, str(error))
            return
        for place, row in rows:
            if results[place].error:  # the model keeps its other scores
                self._fail(data[:1], results[place].error)
            else:
                row |= {
                    name: rounded(getattr(results[place], key), DECIMALS) for name, key in columns.items()
                }

    def _noe(self) -> None:
        from funnelfold.api.noe import noe

        data, threads = self._of(Role.NOE), self.dispatcher.threads
        # A deposition holds the same restraints in several formats, and they must not count twice.
        whole = [x for x in data if {".nef", ".str", ".mr"} & set(map(str.lower, x.path.suffixes))]
        if len(whole) > 1:
            data = [min(whole, key=lambda each: ".nef" not in each.path.suffixes)]
            self.notes.note(f"Of its {len(whole)} depositions of restraints, {data[0].path} is used.")
        paths = [each.path for each in data]
        self._measure(
            data, lambda models: noe(models, paths, threads=threads), noe_violation="mean_violation"
        )

    def _mr(self, seed: int) -> None:
        from funnelfold.api.mr import MrOptions, mr

        data, (control, reference) = self._of(Role.DIFFRACTION), self._of(Role.REFERENCE)[0]
        if len(data) > 1:
            self.notes.note(f"Of its {len(data)} files of diffraction data, {data[0].path} is used.")
        self._rows.append(((reference, 1), control.row(str(reference)) | {"error": None}))

        def place(models: list[Path]) -> Sequence[Any]:
            options, threads = MrOptions(seed=seed), self.dispatcher.threads
            return mr(
                models, data[0].path, None, options, reference=reference, threads=threads, progress=self.notes
            )

        self._measure(data[:1], place, mr_z="z_score", mr_llg="llg", mr_pack="pack")


def _contact_rows(listed: Listed, reference: Path) -> Iterator[ScoreRow]:
    """The top L/5. Places that a short list leaves empty count as wrong, or a single sure pair would win."""
    from funnelfold.api.contacts import contacts
    from funnelfold.formats.rr import is_rr

    if not is_rr(listed.path):  # a sequence would be predicted from
        raise InputError(f"{listed.path}: not a list of contacts in CASP's RR format.")
    who = listed.identity._replace(model=listed.identity.model or 1).row(str(listed.path))
    for each in contacts(listed.path, reference=reference, threads=1, progress=SILENT).scores:
        if each.top == "L/5" and each.range != "medium":
            filled = each.pairs / each.wanted
            scores = {"acc": each.acc, "xd": each.xd}
            yield (
                who
                | {"range": each.range}
                | {k: round((x or 0) * filled, DECIMALS) for k, x in scores.items()}
            )
