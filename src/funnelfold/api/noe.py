"""Judge models by how far they violate NOE restraints."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from funnelfold.api.model_files import Paths, Unreadable, listed, model_files, models_of, refuse_if_all_failed
from funnelfold.errors import InputError
from funnelfold.experiment.noe import effective_distances, intensities
from funnelfold.formats.noe_files import read_noes
from funnelfold.formats.structures import Model
from funnelfold.parallel import Dispatcher
from funnelfold.progress import SILENT, Progress
from funnelfold.protein.noe_matching import MatchedNoes, causes, check_most_matched, match_noes
from funnelfold.protein.noes import Noe
from funnelfold.protein.vectors import Array

THRESHOLDS = 0.1, 0.3, 0.5  # Å
WORST = 5  # violations that a result lists unless all are asked for
REMEMBERED = 8  # matchings; most runs have one protein
ALL_FILES = Path("ensemble")


class Violation(NamedTuple):
    """A restraint that is violated, or one that is unmatched and then has only a cause."""

    restraint: str
    line: int  # in a NEF or NMR-STAR file, its id
    upper: float | None  # Å, as are the next two
    distance: float | None
    violation: float | None
    cause: str | None


@dataclass(frozen=True)
class NoeResult:
    """Of a model or an ensemble. If it failed, `error` says why and the fields after it are empty."""

    model: Path
    number: int | None  # its place in the file, from 1; None for an ensemble, or if the file itself failed
    error: str | None = None
    models: int | None = None  # how many are averaged
    mean_violation: float | None = None  # Å, over the matched restraints
    max_violation: float | None = None
    restraints: int | None = None  # all, the unmatched included
    unmatched: int | None = None
    over_0_1: int | None = None
    over_0_3: int | None = None
    over_0_5: int | None = None
    violations: tuple[Violation, ...] = ()  # the worst first; with `details` all, and then the unmatched
    notes: tuple[str, ...] = ()

    @property
    def worst(self) -> str | None:
        return next((each.restraint for each in self.violations if each.violation), None)


@dataclass(frozen=True, eq=False)
class _Measured:
    sums: Array  # of r⁻⁶, for each restraint, added up over the models
    unmatched: dict[int, str]
    notes: tuple[str, ...]
    models: int = 1

    def __add__(self, other: _Measured) -> _Measured:
        return _Measured(
            self.sums + other.sums, other.unmatched | self.unmatched, (), self.models + other.models
        )


@dataclass(frozen=True, eq=False)
class _Judge:
    lists: list[list[Noe]]  # one for each file, since each may have its own numbering
    details: bool
    matchings: dict[tuple, list[MatchedNoes]] = field(default_factory=dict)

    def _matched(self, model: Model) -> list[MatchedNoes]:
        key = tuple(
            (
                each.sequence,
                each.labels.chain,
                each.labels.numbers.tobytes(),
                each.labels.insertion_codes,
                each.bonded_to_next.tobytes(),
            )
            for each in model.chains
        )
        if not (found := self.matchings.get(key)):
            if len(self.matchings) >= REMEMBERED:
                self.matchings.clear()
            found = self.matchings[key] = [match_noes(noes, model.chains) for noes in self.lists]
        return found

    def measure(self, model: Model | Unreadable) -> tuple[NoeResult, _Measured | None]:
        if isinstance(model, Unreadable):
            return NoeResult(*model), None
        parts, unmatched, notes = [np.empty(0)], dict[int, str](), list(model.notes)
        for noes, matched in zip(self.lists, self._matched(model), strict=True):
            before, sums = sum(map(len, parts)), intensities(matched, model.chains, len(noes))
            absent = np.flatnonzero(np.isnan(sums)).tolist()
            unmatched |= {
                before + k: matched.unmatched.get(k, "the model lacks one of its atoms") for k in absent
            }
            parts.append(sums)
            notes += matched.notes
        measured = _Measured(np.concatenate(parts), unmatched, tuple(notes))
        result = self.result(model.path, model.number, measured)
        return result, None if result.error else measured

    def result(self, path: Path, number: int | None, measured: _Measured) -> NoeResult:
        noes, unmatched = [noe for each in self.lists for noe in each], measured.unmatched
        try:
            check_most_matched(unmatched, len(noes))
        except InputError as error:
            return NoeResult(path, number, f"{path}: {error}")
        distances = effective_distances(measured.sums / measured.models)
        excess = (distances - [noe.upper for noe in noes]).clip(0)
        worst = np.argsort(-excess, kind="stable")[: np.count_nonzero(excess > 0)][
            : None if self.details else WORST
        ]
        rows = [
            Violation(str(noes[k]), noes[k].line, noes[k].upper, float(distances[k]), float(excess[k]), None)
            for k in worst
        ]
        if self.details:
            rows += [
                Violation(str(noes[k]), noes[k].line, None, None, None, why)
                for k, why in sorted(unmatched.items())
            ]
        note = [f"{len(unmatched)} unmatched: {causes(unmatched)}."] if unmatched else []
        counts = [int(np.count_nonzero(excess > threshold)) for threshold in THRESHOLDS]
        figures = float(np.nanmean(excess)), float(np.nanmax(excess)), len(noes), len(unmatched)
        return NoeResult(
            path,
            number,
            None,
            measured.models,
            *figures,
            counts[0],
            counts[1],
            counts[2],
            tuple(rows),
            (*measured.notes, *note),
        )

    def averaged(
        self, path: Path, found: Iterable[tuple[NoeResult, _Measured | None]]
    ) -> Iterator[NoeResult]:
        """Each model's result, and then, if there are several, their ensemble's."""
        total = None
        for result, measured in found:
            yield result
            total = total + measured if total and measured else total or measured
        if total and total.models > 1:
            yield self.result(path, None, total)


def noe(
    models: Paths,
    restraints: Paths,
    *,
    ensemble: bool = False,
    details: bool = False,
    threads: int | None = None,
    progress: Progress = SILENT,
) -> list[NoeResult]:
    """The upper-bound violations of every model, and after those of each file the r⁻⁶ average over them.

    With `ensemble`, the average is over all files instead. With `details`, results list every violated and
    every unmatched restraint. A model that fails has its `error` set; if all fail, InputError is raised.
    """
    dispatcher, files = Dispatcher.create(threads, progress), model_files(models, progress)
    judge = _Judge([read_noes(path, progress) for path in listed(restraints)], details)
    if not judge.lists:
        raise InputError("Give at least one file of restraints.")
    measure, results = partial(dispatcher.stream, judge.measure), list[NoeResult]()
    for name, paths in [(ALL_FILES, files)] if ensemble else [(path, [path]) for path in files]:
        results += judge.averaged(name, measure(model for path in paths for model in models_of(path)))
    refuse_if_all_failed([each.error for each in results])
    return results
